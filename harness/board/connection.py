"""A board that we are logged in to, with the agent running on it."""

import getpass
import logging
import os
import shlex
import socket
from contextlib import ExitStack
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from harness.agent.protocol import GREETING, SIMULATOR_FOLDER
from harness.board.agent_link import AgentLink
from harness.board.model import BoardModel, read_model, shipped_models
from harness.board.ssh.address import Address
from harness.board.ssh.login import log_in
from harness.board.ssh.process import RemoteProcess
from harness.config.board import BoardConfig
from harness.config.instrument import InstrumentSource
from harness.designs.build import check_board
from harness.designs.design import Design
from harness.designs.stand_in import ZCU104_PART
from harness.errors import Problems, RigError, SetupError
from harness.record.board import BoardIdentity

_log = logging.getLogger(__name__)
_MOST_OUTPUT = 64 << 20


class BoardBusyError(SetupError):
    @classmethod
    def after(cls, board: str, holder: str, waited_s: float) -> "BoardBusyError":
        return cls(
            f"{board} is held by {holder}; waited {waited_s:g} s.",
            "Let that run end, or wait longer with --lock-timeout.",
        )


def describe_holder() -> str:
    who = f"{getpass.getuser()}@{socket.gethostname()} (process {os.getpid()})"
    return f"{who} since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"


class CommandResult(NamedTuple):
    returncode: int
    stdout: str
    stderr: str


class SensorReadings(NamedTuple):
    values: dict[str, float]
    troubles: dict[str, str]
    """Why each of the other sensors has no value."""


class BoardConnection:
    def __init__(self, name: str, address: Address, config: BoardConfig | None = None) -> None:
        self._config = config or BoardConfig(simulated=True)
        self.name, self._address = name, address
        with ExitStack() as cleanup:
            self._transport = log_in(address, cleanup)
            self.agent = AgentLink(self._transport, address)
            cleanup.callback(self.agent.close)
            simulated = self.read_file(f"{SIMULATOR_FOLDER}/fabric") is not None
            self.identity = BoardIdentity(simulated=simulated, **self.agent.request("identify"))
            self.model = self._find_model()
            self._cleanup = cleanup.pop_all()

    def __repr__(self) -> str:
        return f"<BoardConnection {self.name}>"

    @property
    def simulated(self) -> bool:
        """The board's own word, whatever the boards file says."""
        return self.identity.simulated

    @property
    def part(self) -> str | None:
        if self._config.simulator.recording:  # a recording leaves the simulated chip as it is
            return self._config.part or ZCU104_PART
        return self._config.part or (self.model.part if self.model else None)

    @property
    def power_sources(self) -> tuple[str | InstrumentSource, ...]:
        """A simulated board with another part than the ZCU104's has no sensors to default to."""
        config = self._config
        has_no_sensors = config.simulated and not (self.model or config.simulator.recording)
        return () if has_no_sensors and "power" not in config.model_fields_set else config.power

    def try_lock(self, token: str) -> str | None:
        """None once it is ours, until the agent loses its host. Else who holds it.

        An agent with the same `token` is ours from before a lost link: it is ended, and "" says so.
        """
        holder: str | None = self.agent.request("lock", holder=describe_holder(), token=token)[
            "held_by"
        ]
        return holder

    def run(self, command: str, *, root: bool = False, timeout_s: float = 60) -> CommandResult:
        """Run a shell command. With `root` it has PYNQ's environment too."""
        _log.info("%s: %s %s", self.name, "#" if root else "$", command)
        greeting = "".join(f"\\{byte:03o}" for byte in GREETING)
        line = f"printf {shlex.quote(greeting)}; {command}"
        process = RemoteProcess(self._transport, self._address, line, as_root=root)
        try:
            status, stdout = process.finish(timeout_s, _MOST_OUTPUT)
        finally:
            process.close()
        _log.debug("%s: exit status %d", self.name, status)
        return CommandResult(
            status, *(text.decode(errors="replace") for text in (stdout, process.stderr))
        )

    def read_file(self, path: str) -> str | None:
        """The text of a file on the board, or None."""
        text: str | None = self.agent.request("read_file", path=path)["text"]
        return text

    def read_sensors(self) -> SensorReadings:
        self.require_model()
        readings = SensorReadings(**self.agent.request("read_sensors", wanted=self.wanted_sensors))
        self.require_main_sensor(readings.troubles)
        return readings

    @property
    def wanted_sensors(self) -> list[dict[str, Any]]:
        model, ignored = self.model, self._config.ignore_sensors
        return [
            sensor
            for sensor in (model.sensors() if model else [])
            if (model and sensor["name"] == model.main.rail)
            or not any(fnmatchcase(sensor["name"], pattern) for pattern in ignored)
        ]

    def require_main_sensor(self, troubles: dict[str, str]) -> None:
        model = self.require_model()
        if model.main.rail in troubles:
            raise RigError(
                f"The power source onboard has no reading of {model.main.rail}: "
                f"{troubles[model.main.rail]}.",
                "Use an image whose kernel has the sensor's driver, or set `power = []` "
                "for the board.",
            )

    def require_suitable(self, design: Design) -> None:
        if design.bitstream is None:
            return
        problems, part = Problems(), self.part
        check_board(design.bitstream, self.name, part, simulated=self.simulated, problems=problems)
        problems.raise_any(f"Design {design.name}: ")

    def require_model(self) -> BoardModel:
        if self.model is None:
            raise RigError(
                f"The power source onboard has no map of the rails of a {self.identity.board}.",
                f"In [boards.{self.name}], name one with `rail_map`, or set `power = []`.",
            )
        return self.model

    def close(self) -> None:
        self._cleanup.close()

    def _find_model(self) -> BoardModel | None:
        if self._config.rail_map:
            return read_model(self._config.rail_map)
        models = shipped_models(self.identity.board)
        for model in models[:-1]:
            found = self.agent.request("read_sensors", wanted=model.sensors())["values"]
            if model.main.rail in found:
                return model
        return models[-1] if models else None
