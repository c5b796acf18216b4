import pytest

from faults.rig import Rig
from support.site import running_site


@pytest.fixture(scope="package")
def _shared_rig(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("rig")) as site:
        yield Rig(site)


@pytest.fixture
def rig(_shared_rig):
    """Every test ends with the lab answering again, with nobody's help."""
    yield _shared_rig
    _shared_rig.agent_link.silent = _shared_rig.relay_link.silent = False
    _shared_rig.recovered()
