"""The one owner of a serial port. It stays open, and comes back by itself after a replug."""

import asyncio
import errno
import os
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from labhand.agent.uart import linux
from labhand.agent.uart.adapters import PortError, WrongAdapter, find_device
from labhand.agent.uart.outbox import Outbox
from labhand.agent.uart.settings import ConsoleSettings

if TYPE_CHECKING:
    from serial import Serial

_MAX_UNSENT_BYTES = 256 * 1024
_BAUD_TOLERANCE = 0.03
_BREAK_S = 0.25
# An adapter that the board powers is back within moments, and its boot is what people want to see.
_QUICK_RETRIES, _QUICK_RETRY_S, _RETRY_S = 100, 0.1, 2.0
_REMEDIES = {
    errno.EACCES: "Add the agent's account to the port's group, usually dialout.",
    errno.EAGAIN: "Another program has it: close that, and use the console's attach pty instead.",
    errno.EBUSY: "Another program has it: close that, and use the console's attach pty instead.",
}


class Port:
    def __init__(
        self,
        settings: ConsoleSettings,
        on_data: Callable[[bytes], None],
        on_change: Callable[[], None],
    ) -> None:
        self.settings = settings
        self.trouble: str | None = "It has not been opened yet."
        self.released = False
        self.openings = 0
        self._on_data = on_data
        self._on_change = on_change
        self._open: tuple[Serial, Outbox] | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._failures = 0

    @property
    def state(self) -> str:
        return "ready" if self._open else "released" if self.released else "missing"

    def open(self) -> None:
        """Tries now, and if that fails, again and again."""
        self.released = False
        if self._open:
            return
        try:
            serial = open_serial(self.settings)
        except PortError as error:
            self._lose(str(error), retry=not isinstance(error, WrongAdapter))
            return
        self.close()
        self._open = serial, Outbox(serial.fileno(), _MAX_UNSENT_BYTES)
        self.trouble, self._failures = None, 0
        self.openings += 1
        asyncio.get_running_loop().add_reader(serial.fileno(), self._read, serial.fileno())
        self._on_change()

    def release(self, reason: str) -> None:
        self.close()
        self.released, self.trouble = True, reason
        self._on_change()

    def close(self) -> None:
        if self._retry:
            self._retry.cancel()
        if self._open:
            (serial, outbox), self._open = self._open, None
            asyncio.get_running_loop().remove_reader(serial.fileno())
            outbox.clear()
            # Closing would otherwise wait for output that flow control has stopped.
            with suppress(OSError, termios.error):
                serial.reset_output_buffer()
            serial.close()

    def write(self, data: bytes) -> bool:
        return self._open is not None and self._open[1].put(data)

    async def send_break(self) -> None:
        if self._open:
            serial = self._open[0]
            serial.break_condition = True
            try:
                await asyncio.sleep(_BREAK_S)
            finally:
                serial.break_condition = False

    def _read(self, fd: int) -> None:
        try:
            data = os.read(fd, 65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._on_data(data)
        else:
            self._lose(f"{self.settings.adapter} has gone. Plug the adapter in again.")

    def _lose(self, trouble: str, *, retry: bool = True) -> None:
        self.close()
        self._failures += 1
        if retry:
            delay_s = _QUICK_RETRY_S if self._failures <= _QUICK_RETRIES else _RETRY_S
            self._retry = asyncio.get_running_loop().call_later(delay_s, self.open)
        if trouble != self.trouble:
            self.trouble = trouble
            self._on_change()


def open_serial(settings: ConsoleSettings) -> "Serial":
    from serial import Serial

    size, parity, stop = list(settings.bits)
    serial = Serial(None, settings.baud, int(size), parity, int(stop), exclusive=True)
    serial.rtscts, serial.dtr, serial.rts = settings.rtscts, settings.dtr, settings.rts
    try:
        serial.port = find_device(settings)
        serial.open()
        modes = termios.tcgetattr(serial.fileno())
        modes[2] &= ~termios.HUPCL  # Dropping DTR on close resets some boards.
        modes[6][termios.VMIN] = 1  # So that an empty read means a hang-up and nothing else.
        termios.tcsetattr(serial.fileno(), termios.TCSANOW, modes)
        baud = linux.actual_baud(serial.fileno())
    except (OSError, ValueError, termios.error) as error:
        serial.close()
        number = getattr(error, "errno", None)
        reason = os.strerror(number) if number else str(error)
        remedy = _REMEDIES.get(number or 0, "Check that it is a serial port, and its settings.")
        raise PortError(f"Cannot open {settings.adapter}: {reason}. {remedy}") from error
    if abs(baud - settings.baud) > settings.baud * _BAUD_TOLERANCE:
        serial.close()
        raise WrongAdapter(
            f"{settings.adapter} cannot do {settings.baud} baud; it chose {baud}. "
            "Use another adapter."
        )
    return serial
