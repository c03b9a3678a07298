"""The two locks of a board."""

import tempfile
from contextlib import closing

import pytest

from harness.board.connection import BoardBusyError
from harness.session.lease import BoardLease
from tests.library.labs import open_lab

pytestmark = pytest.mark.xdist_group("library")


@pytest.mark.parametrize("host", ["this host", "another host"])
def test_a_lease_keeps_others_out_until_it_is_closed(served, monkeypatch, host):
    config, holders = open_lab(served).config, []

    def lease(patience_s):
        return closing(BoardLease(config, "served", patience_s, holders.append))

    with lease(30) as first:
        first.connect()
        first.connect()  # a new login takes over from the agent of the old one
        assert first.is_ours and first.is_connected and first.freezes == 0
        if host == "another host":  # which has lock files of its own
            monkeypatch.setattr(tempfile, "tempdir", str(served.path))
        with lease(0) as second:
            with pytest.raises(BoardBusyError):
                second.connect()
            assert not second.is_ours
            assert second.is_connected == (host == "another host")
    with lease(30) as third:
        third.connect()
        assert third.is_ours
