import os
import socket
import struct
import subprocess
import time
from collections import namedtuple

import pytest

from labhand.tools.fake_adb import FakeAdb

Result = namedtuple("Result", "stdout stderr exit_code")


class Wire:
    """The adb protocol on a bare socket. Unlike a real client, it never starts a server."""

    def __init__(self, fake):
        self.fake = fake
        self.port = int(fake.address.rpartition(":")[2])

    def open(self, *requests):
        with socket.create_connection(("127.0.0.1", self.port), timeout=20) as connection:
            stream = connection.makefile("rwb")
        for request in requests:
            data = request.encode(errors="surrogateescape")
            stream.write(b"%04x%s" % (len(data), data))
            stream.flush()
            if stream.read(4) != b"OKAY":
                with stream:
                    raise ConnectionRefusedError(self.message(stream))
        return stream

    def message(self, stream):
        return stream.read(int(stream.read(4), 16)).decode()

    def ask(self, request):
        with self.open(request) as stream:
            return self.message(stream)

    def open_shell(self, serial, line):
        return self.open(f"host:transport:{serial}", f"shell,raw,v2:{line}")

    def frames(self, serial, line):
        with self.open_shell(serial, line) as stream:
            while header := stream.read(5):
                channel, length = struct.unpack("<BI", header)
                yield channel, stream.read(length)

    def shell(self, serial, line):
        got = {1: b"", 2: b"", 3: b""}
        for channel, data in self.frames(serial, line):
            got[channel] += data
        return Result(got[1].decode(), got[2].decode(), got[3][0] if got[3] else None)

    def plain(self, serial, line, service="shell"):
        with self.open(f"host:transport:{serial}", f"{service}:{line}") as stream:
            return stream.read()

    def argvs(self):
        return [call.argv for call in self.fake.calls]


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **options):
        started.append(FakeAdb(*arguments, **options).__enter__())
        return Wire(started[-1])

    yield start
    for fake in started:
        fake.__exit__()


@pytest.fixture
def lab(serve):
    return serve()


@pytest.fixture(params=[None, "mksh"])
def either(serve, request):
    return serve(shell=request.param)


@pytest.fixture
def scenario(tmp_path):
    def write(text):
        path = tmp_path / "scenario.toml"
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def adb(lab, tmp_path):
    """The real client, which may be used only while the fake is up: else it starts a server."""

    def run(*arguments):
        return subprocess.run(
            ["adb", "-H", "127.0.0.1", "-P", str(lab.port), *arguments],
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
        )

    assert lab.ask("host:version") == "0029"
    return run


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait
