"""Gives each test its boards and designs, and puts them in the order in which they are flashed."""

from collections.abc import Generator

import pytest

from harness.plugin.targets import DESIGN, TARGET, target_of
from harness.record.target import Target


class Collecting:
    def __init__(self, boards: list[str], targets: list[Target]) -> None:
        self._boards, self._targets = [Target(board, None) for board in boards], targets
        self._order = sorted(self._boards + self._targets, key=lambda t: boards.index(t.board))

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if TARGET in metafunc.fixturenames:
            targets = self._targets if DESIGN in metafunc.fixturenames else self._boards
            metafunc.parametrize(TARGET, targets, indirect=True, ids=str, scope="session")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        """After any other plugin's ordering, so that each design is flashed once."""
        yield
        items.sort(key=lambda item: self._order.index(t) if (t := target_of(item)) else -1)
        # xdist joins a test's groups into one name, so each test of a board gets them all.
        on_boards = [(item, t.board) for item in items if (t := target_of(item))]
        groups = {board: {board} for _, board in on_boards}
        for item, board in on_boards:
            marks = item.iter_markers("xdist_group")
            groups[board] |= {
                str(m.args[0] if m.args else m.kwargs.get("name", "default")) for m in marks
            }
        for item, board in on_boards if hasattr(config, "workerinput") else ():
            for name in groups[board]:
                item.add_marker(pytest.mark.xdist_group(name))
