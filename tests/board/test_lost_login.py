"""A link that drops at any point of the login is the rig's trouble, not the user's mistake."""

import select
import socket
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import pytest

from harness.board.connection import BoardConnection
from harness.errors import RigError, SetupError


@contextmanager
def cut_after(simulator, turns):
    """An address that leads to the board until the host has spoken, and heard, so many times."""

    def relay(listener):
        spoken, last = 0, None
        with (
            suppress(OSError),
            listener.accept()[0] as host,
            socket.create_connection(("127.0.0.1", simulator.address.port)) as board,
        ):
            while True:
                source = select.select([host, board], [], [])[0][0]
                spoken, last = spoken + (source is host and last is not host), source
                if spoken > turns or not (data := source.recv(1 << 16)):
                    return
                (board if source is host else host).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        yield replace(simulator.address, port=listener.getsockname()[1])


def test_at_each_turn_of_the_conversation(simulator):
    errors = []
    for turns in range(50):
        with cut_after(simulator, turns) as address:
            try:
                with closing(BoardConnection("b", address)):
                    break
            except RigError as error:
                errors.append(error)
    else:
        pytest.fail("no login ever ended")
    assert [error for error in errors if isinstance(error, SetupError)] == []
    causes = [error.cause for error in errors]
    for stage in ("No SSH server", "during the login", "did not take a command", "closed the"):
        assert any(stage in cause for cause in causes), causes
