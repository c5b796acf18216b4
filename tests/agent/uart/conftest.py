from contextlib import ExitStack

import pytest

from support.consoles import bench_with_board, console_lab


@pytest.fixture(scope="session")
def consoles(tmp_path_factory):
    with console_lab(tmp_path_factory.mktemp("consoles")) as lab:
        yield lab


@pytest.fixture
def start_bench(consoles):
    """Starts a board and its console; takes the arguments of `bench_with_board`."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            bench_with_board(consoles, *arguments, **options)
        )


@pytest.fixture
def bench(start_bench):
    return start_bench()
