import pytest

from harness.config.board import BoardConfig
from harness.sim.serving import boards_file_entry, served_board
from tests.library.labs import open_lab, plain_lab


@pytest.fixture
def plain(tmp_path):
    return plain_lab(tmp_path)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A board that outlasts each `connect`, as a real one does, and its entry in a boards file."""
    lab, config = (
        open_lab(plain_lab(tmp_path_factory.mktemp("served"))),
        BoardConfig(simulated=True),
    )
    serving = served_board(
        lab.config, "served", config, lab.dataset, port=0, password=None, on_left_out=print
    )
    with serving as (board, designs):
        yield board, boards_file_entry("served", board, config, designs, None) + "\npower = []\n"


@pytest.fixture
def served(plain, server):
    plain.add(server[1])
    return plain
