from contextlib import contextmanager

import pytest

from support.lab import write_agent_config
from support.processes import agent_process, wait_for
from support.rack import BOXES, running_rack
from support.web import web_server

_LABELS = '[devices.den]\nlabels = { rack = "2" }\n'


@contextmanager
def _rack_and_agent(folder, tables):
    with running_rack(folder) as rack:
        config = write_agent_config(folder, rack.adb.address, _LABELS + tables)
        rack.aim = ["--agent-config", config]
        with agent_process(config):
            wait_for(lambda: rack.states() == dict.fromkeys(BOXES, "ready"))
            yield rack


@pytest.fixture(scope="session")
def _shared_rack(tmp_path_factory):
    with _rack_and_agent(tmp_path_factory.mktemp("rack"), "") as started:
        yield started


@pytest.fixture
def rack(_shared_rack):
    """Its agent takes no snapshots, so every box is asked live."""
    _shared_rack.reset()
    return _shared_rack


@pytest.fixture
def recorded_rack(tmp_path):
    with _rack_and_agent(tmp_path, "[snapshots]\nevery_minutes = 1440\n") as started:
        started.snapshot()
        yield started


@pytest.fixture
def hook():
    with web_server() as web:
        yield web
