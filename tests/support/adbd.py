"""A box's end of adb's transport, so that a real adb server has something to connect to.

It hands each stream on to one box of the fake adb server.
"""

import socket
import struct
import threading
from contextlib import suppress

HEADER = struct.Struct("<4sIIIII")
BANNER = b"device::ro.product.model=box;features=shell_v2,cmd"


def serve_box(port, fake_address, serial):
    listener = socket.create_server(("127.0.0.1", port))

    def accept():
        while True:
            _in_thread(_Transport(listener.accept()[0], fake_address, serial).run)

    _in_thread(accept)


def _in_thread(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class _Transport:
    def __init__(self, connection, fake_address, serial):
        self.connection, self.serial = connection, serial
        self.fake = ("127.0.0.1", int(fake_address.rpartition(":")[2]))
        self.sending = threading.Lock()
        self.acknowledged = {}

    def send(self, command, first, second, payload=b""):
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        with self.sending, suppress(OSError):
            header = HEADER.pack(command, first, second, len(payload), sum(payload), magic)
            self.connection.sendall(header + payload)

    def run(self):
        incoming = self.connection.makefile("rb")
        with suppress(OSError, struct.error):
            while True:
                command, stream, _, length, _, _ = HEADER.unpack(incoming.read(HEADER.size))
                payload = incoming.read(length)
                if command == b"CNXN":
                    self.send(b"CNXN", 0x01000000, 4096, BANNER)
                elif command == b"OPEN":
                    self.acknowledged[stream] = threading.Semaphore(0)
                    self.send(b"OKAY", stream, stream)
                    _in_thread(self.forward, stream, payload.rstrip(b"\0"))
                elif command == b"WRTE":
                    self.send(b"OKAY", stream, stream)
                elif command in (b"OKAY", b"CLSE"):
                    self.acknowledged[stream].release()

    def forward(self, stream, service):
        with socket.create_connection(self.fake) as fake:
            for request in (f"host:transport:{self.serial}".encode(), service):
                fake.sendall(b"%04x%b" % (len(request), request))
                assert fake.recv(4, socket.MSG_WAITALL) == b"OKAY"
            while output := fake.recv(4096):
                self.send(b"WRTE", stream, stream, output)
                self.acknowledged[stream].acquire()
        self.send(b"CLSE", stream, stream)
