import os
import shutil
import tarfile
from contextlib import contextmanager

from support.lab import PLUGINS
from support.processes import background, free_port, is_listening, run, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin") or "mosquitto"


class BrokerLab:
    """A lab as `labhand init` and `labhand enroll` make it, on real Mosquitto with TLS."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.relay_config = folder / "lab/relay.toml"
        done = run("labhand", "init", folder / "lab", "--port", self.port)
        assert done.returncode == 0, done.stderr

    @contextmanager
    def broker(self):
        log = self.folder / "mosquitto.log"
        with background(
            [MOSQUITTO, "-c", self.folder / "lab/broker/mosquitto.conf"], log
        ) as broker:
            wait_for(lambda: is_listening(self.port) or broker.poll() is not None, "Mosquitto")
            assert broker.poll() is None, log.read_text()
            yield broker

    def enroll(self, host, adb_address, config="", plugins=()):
        """The path of the unpacked bundle's config, with `config`'s tables added to it."""
        bundle = self.folder / f"{host}.tar.gz"
        done = run("labhand", "enroll", host, "--config", self.relay_config, "--output", bundle)
        assert done.returncode == 0, done.stderr
        with tarfile.open(bundle) as archive:
            archive.extractall(self.folder, filter="data")
        path = self.folder / host / "agent.toml"
        (path.parent / "plugins").mkdir()
        for plugin in plugins:
            shutil.copy(PLUGINS / f"{plugin}.py", path.parent / "plugins")
        adb = f'server = "{adb_address}"' if adb_address else "enabled = false"
        path.write_text(f'plugin_dir = "plugins"\n{path.read_text()}\n[adb]\n{adb}\n{config}\n')
        return path
