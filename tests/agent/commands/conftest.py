import pytest

from support.lab import running_lab

GRANT_ALL = '[[grants]]\nactions = ["*"]\nwho = ["human:*"]\nunattended = true'


@pytest.fixture(scope="session")
def granted(tmp_path_factory):
    """The simulated lab with every write allowed. Its boxes remember what is done to them."""
    with running_lab(tmp_path_factory.mktemp("granted"), config=GRANT_ALL) as lab:
        yield lab


@pytest.fixture(scope="session")
def causes(tmp_path_factory):
    """Two boxes for each cause, `NAME-old` and `NAME-new`. Nothing may be written to them."""
    with running_lab(tmp_path_factory.mktemp("causes"), "causes") as lab:
        yield lab
