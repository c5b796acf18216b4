"""A simulated board on a pty: a bootloader, a kernel's boot, a login and a real shell."""

from labhand.tools.fake_board.board import FakeBoard

__all__ = ["FakeBoard"]
