"""The demo's handover scene, and what `--serve` keeps from a model."""

from support.mcp_client import mcp_client, stdio
from support.processes import run


def test_the_demos_person_gets_their_line_back():
    scene = "import asyncio, labhand.clients.demo as demo; asyncio.run(demo.handover())"
    done = run("python", "-c", scene)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Exit code 0 on com0" in done.stdout
    assert "│ flashing slot b" in done.stdout.partition("Your keys are held")[2]


def test_the_served_demo_offers_no_console_and_so_no_shell():
    with mcp_client(stdio("demo", "--serve")) as demo:
        assert "device_info" in demo.tools()
        assert not [name for name in demo.tools() if name.startswith("console_")]
