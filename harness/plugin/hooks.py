"""The plugin in a project that has a boards file. Without --board it only adds its options.

With one board, this process both runs tests and records. With several, xdist's workers run them,
one for each board, and this process records.
"""

from contextlib import suppress

import pytest

from harness.errors import HarnessError
from harness.plugin import fixtures
from harness.plugin.options import add_options, names_a_board, selection
from harness.plugin.targets import needs_a_board


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Before xdist reads its options."""
    option = config.option
    if not (names_a_board(config) and hasattr(option, "numprocesses")) or option.collectonly:
        return
    if hasattr(config, "workerinput"):
        option.loadgroup = True
        return
    if option.numprocesses is None and not option.tx and not option.usepdb:
        with suppress(HarnessError):  # it comes again in pytest_configure, which can record it
            boards = len(selection(config)[0])
            option.numprocesses = boards if boards > 1 else None
    if option.numprocesses or option.tx:
        # Any other mode would give one board to several workers. And a new worker in place of one
        # that crashed would run the crashing test again and again.
        option.dist, option.distload, option.maxworkerrestart = "loadgroup", False, "0"


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(fixtures, "harness-fixtures")
    if names_a_board(config) and not (config.option.help or config.option.version):
        from harness.plugin.roles import take_roles

        take_roles(config)


def pytest_collection_finish(session: pytest.Session) -> None:
    """Tests that need a board and get none would otherwise be skipped, and so look green."""
    if not names_a_board(session.config) and any(map(needs_a_board, session.items)):
        from harness.plugin.refusal import refusing

        with refusing():
            selection(session.config)
