"""Serve a scenario until interrupted, and print its address."""

import argparse
import signal
import sys

from . import FakeAdb, ScenarioError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m labhand.tools.fake_adb", description=__doc__)
    parser.add_argument("scenario", nargs="?", default="lab", help="a shipped name or a TOML file")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--latency-ms", type=float, default=0, help="a box's time to answer")
    options = parser.parse_args()
    if not 0 <= options.port <= 65535:
        parser.error("--port must be from 0 to 65535")

    # Blocked before the server's thread starts, so that only sigwait sees them.
    endings = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    try:
        with FakeAdb(
            options.scenario, port=options.port, latency_s=options.latency_ms / 1000
        ) as adb:
            print(adb.address, flush=True)
            signal.sigwait(endings)
    except ScenarioError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Cannot listen on port {options.port} ({error.strerror}): pick another --port.")


if __name__ == "__main__":
    main()
