"""A board from a labgrid coordinator, which gives its reservation, address and power switch."""

import getpass
import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.board.connection import BoardBusyError
from harness.board.labgrid_resources import jump_hosts
from harness.board.ssh.address import Address, Secret, resolve_address
from harness.config.board import BoardConfig, LabgridConfig
from harness.errors import RigError, SetupError

_SILENCE_S = 30
_CYCLE_PATIENCE_S = 130
_RELEASE_PATIENCE_S = 3


class LabgridError(SetupError):
    pass


class LabgridPlace:
    def __init__(self, config: LabgridConfig, patience_s: float, on_wait: Callable[[str], None]):
        self._coordinator = config.coordinator
        wanted = config.tags | ({"name": config.place} if config.place else {})
        # To labgrid, two jobs of one account are one user, and could release each other's places.
        user = f"{os.environ.get('LG_USERNAME') or getpass.getuser()}-{os.getpid()}"
        order = json.dumps([config.coordinator, wanted, patience_s])
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.board.labgrid_keeper", order],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"LG_USERNAME": user},
            start_new_session=True,
        )
        self._replies: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            while "waiting" in (reply := self._reply(_SILENCE_S)):
                if reply["is_over"]:
                    raise BoardBusyError.after(f"labgrid's {wanted}", reply["waiting"], patience_s)
                on_wait(reply["waiting"])
        except BaseException:
            self.release()
            raise
        self.name: str = reply["place"]
        self.has_power: bool = reply["has_power"]
        self._service: dict[str, Any] = reply["service"]
        self._proxy: str | None = reply["proxy"]
        self.console: tuple[str | None, int | None] = tuple(reply["console"])
        """Its pyserial URL and its baud rate."""

    def address(self, name: str, board: BoardConfig) -> Address:
        """By the way that labgrid takes: dialled directly, the address could be another board's."""
        service = self._service
        given = {
            "host": service["address"],
            "port": board.port or service.get("port"),
            "user": board.user or service.get("username"),
            "jump": jump_hosts(board.jump, self._proxy),
        }
        address = resolve_address(name, board.model_copy(update=given))
        password = Secret(service["password"]) if service.get("password") else None
        return replace(
            address,
            password=address.password or password,
            interface=service["address"].partition("%")[2] or None,
        )

    def cycle_power(self) -> None:
        with suppress(BrokenPipeError):
            print("cycle", file=self._keeper.stdin, flush=True)
        self._reply(_CYCLE_PATIENCE_S, RigError)

    def release(self) -> None:
        """If that takes longer than we can wait, the keeper finishes it after we have gone."""
        assert self._keeper.stdin is not None
        with suppress(BrokenPipeError, subprocess.TimeoutExpired):
            self._keeper.stdin.close()
            self._keeper.wait(_RELEASE_PATIENCE_S)

    def _listen(self) -> None:
        assert self._keeper.stdout is not None
        with self._keeper.stdout as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put('{"error": "its client has ended"}')

    def _reply(self, patience_s: float, trouble: type[RigError] = LabgridError) -> dict[str, Any]:
        try:
            reply: dict[str, Any] = json.loads(self._replies.get(timeout=patience_s))
        except queue.Empty:
            self._keeper.terminate()
            reply = {"error": f"no answer in {patience_s:g} s"}
        if "error" in reply:
            raise trouble(
                f"The labgrid coordinator at {self._coordinator} failed us: {reply['error']}.",
                "Check the board's `labgrid` table against `labgrid-client places` "
                "and `resources`.",
            )
        return reply
