"""The way to one board, and the right to use it: simulator or labgrid, locks, login and power."""

import importlib.util
import logging
import re
import secrets
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from filelock import Timeout

from harness.board.connection import BoardBusyError, BoardConnection, CommandResult, describe_holder
from harness.board.console import SerialConsole, serial_port
from harness.board.labgrid_place import LabgridPlace
from harness.board.model import read_model
from harness.board.ssh.address import Address, resolve_address
from harness.board.ssh.host_keys import ExpectedKeys, HostKeyError
from harness.board.ssh.login import UnreachableError
from harness.config.instrument import Outlet
from harness.config.lab import LabConfig
from harness.config.recording import read_recording
from harness.errors import RigError, UsageError
from harness.hidden import fully_masked
from harness.hostlock import host_lock
from harness.instruments.equipment import check_equipment, open_instrument, simulated_instruments
from harness.sim.process import SimulatedBoard

_OFF_S = 3.0  # for the board's capacitors
_SWITCH_PATIENCE_S = 60
_BOOT_POLL_S = 0.5
# Only a command that does nothing else, since one that merely names a reboot would excuse a freeze.
_REBOOT = re.compile(
    r"(sync *(;|&&) *)?(sudo +)?(systemctl +|/\S*/)?(reboot|shutdown +-r)( +(-f|now))*"
)

_log = logging.getLogger(__name__)


def check_access(lab: LabConfig, name: str) -> None:
    """All that can be told without touching anything."""
    board = lab.board(name)
    if board.host:
        ExpectedKeys(resolve_address(name, board))
    if board.console:
        serial_port(board.console)
    if board.labgrid and not importlib.util.find_spec("labgrid"):
        raise UsageError(
            f"boards.{name} names a labgrid coordinator, and labgrid is not installed.",
            'In the checkout, run: pip install ".[labgrid]"',
        )
    if board.rail_map:
        read_model(board.rail_map)
    if board.simulator.recording:
        read_recording(board.simulator.recording)
    check_equipment(lab, name)


class BoardLease:
    """It finds the board's address, takes the host's lock, logs in, and takes the board's lock.

    The host's lock keeps the board ours while it reboots. `close` gives all of it back, and stops
    a simulated board that was started for it.
    """

    def __init__(
        self,
        lab: LabConfig,
        name: str,
        patience_s: float,
        on_wait: Callable[[str], None],
        console_log: Path | None = None,
    ) -> None:
        """`patience_s` is for a board that another run holds; `on_wait` hears who that is.

        Without a `console_log`, the board's console is left to whoever works on it by hand.
        """
        self._console_log = console_log
        self._console: SerialConsole | None = None
        self._lab, self._name, self._config = lab, name, lab.board(name)
        self._patience_s, self._on_wait = patience_s, on_wait
        self._cleanup = ExitStack()
        self._token = secrets.token_hex(8)
        self._address: Address | None = None
        self._place: LabgridPlace | None = None
        self._host_locked = self._board_locked = False
        self._boot_id: str | None = None
        self._is_restarting = False
        self.freezes = 0
        """How often the board stopped answering or rebooted, when nobody here had told it to."""
        self.simulator: SimulatedBoard | None = None
        self.board: BoardConnection | None = None
        """While we are logged in."""

    @property
    def address(self) -> Address:
        if self._address is None:
            self._address = self._find_address()
        return self._address

    @property
    def is_ours(self) -> bool:
        """Only then may it be rebooted or switched off: another's run might be using it."""
        return self._board_locked or self._place is not None

    @property
    def is_connected(self) -> bool:
        return self.board is not None and not self.board.agent.broken

    @property
    def can_cycle_power(self) -> bool:
        return bool(self._config.power_cycle or (self._place and self._place.has_power))

    @property
    def simulated_instruments(self) -> dict[str, str]:
        return self.simulator.instruments if self.simulator else {}

    def log_in(self) -> BoardConnection:
        """Logs in anew, and takes no lock."""
        self.log_out()
        _log.info("%s: logging in to %s", self._name, self.address)
        self.board = BoardConnection(self._name, self.address, self._config)
        return self.board

    def connect(self, *, after_boot: bool = False) -> BoardConnection:
        """Logs in anew, and waits for the locks."""
        deadline = time.monotonic() + self._patience_s
        if not self._host_locked:
            self._take_host_lock(deadline)
        try:
            board = self._await_boot() if after_boot else self.log_in()
        except UnreachableError as error:
            self._listen_to_console()
            raise self.with_last_words(error) from None
        announced = None
        while (holder := board.try_lock(self._token)) is not None:
            if holder:  # else it is our own earlier agent, which is on its way out
                self._board_locked = False
                if time.monotonic() >= deadline:
                    raise BoardBusyError.after(self._name, holder, self._patience_s)
                if holder != announced:
                    self._on_wait(announced := holder)
            elif time.monotonic() > deadline + _SWITCH_PATIENCE_S:
                raise RigError(f"Our earlier agent on {self._name} cannot be ended.", "Reboot it.")
            time.sleep(0.2 if holder else 0.02)
        if self._boot_id not in (None, board.identity.boot_id):
            self.freezes += not self._is_restarting
            self._is_restarting = False
        self._board_locked, self._boot_id = True, board.identity.boot_id
        _log.info("%s is locked: %s", self._name, board.identity.model_dump(exclude_none=True))
        self._listen_to_console()  # only now, since two listeners would each get half of it
        return board

    def with_last_words(self, error: RigError) -> RigError:
        """For a board that has fallen silent, whose console may say why."""
        if self._console is None:
            return error
        return type(error)(f"{error.cause} {self._console.last_words()}", error.fix)

    def keep(self) -> None:
        """For a hold by hand: takes the board's lock again once the board is back from a reboot."""
        with suppress(RigError):
            if self.board and self.is_connected:
                self.board.agent.request("clock")
            else:
                self.connect()

    def run(self, command: str, *, root: bool, timeout_s: float) -> CommandResult:
        """A reboot that the command itself asks for is no freeze."""
        assert self.board is not None
        was_restarting = self._is_restarting
        self._is_restarting |= bool(_REBOOT.fullmatch(command.strip()))
        done = self.board.run(command, root=root, timeout_s=timeout_s)
        if 0 < done.returncode < 128:  # it was refused, and not ended by the shutdown
            self._is_restarting = was_restarting
        return done

    def reboot(self) -> BoardConnection:
        with suppress(RigError):  # the link may go before the command has ended
            self.run("reboot", root=True, timeout_s=10)
        return self.connect(after_boot=True)

    def cycle_power(self) -> BoardConnection:
        self.freezes += not (self._is_restarting or self._answers())
        self._is_restarting = True
        self.log_out()
        _log.info("%s is switched off and on.", self._name)
        switch = self._config.power_cycle
        if isinstance(switch, Outlet):
            with closing(
                open_instrument(self._lab, switch.instrument, self.simulated_instruments)
            ) as supply:
                supply.cycle(switch.channel, _OFF_S)
        elif switch:
            _run_switch_command(switch.command, self._lab.path.parent)
        elif self._place:
            self._place.cycle_power()
        return self.connect(after_boot=True)

    def log_out(self) -> None:
        board, self.board = self.board, None
        if board:
            board.close()

    def close(self) -> None:
        with self._cleanup:
            self.log_out()

    def _answers(self) -> bool:
        """Where the last login failed, there is no need to wait for another to."""
        with suppress(RigError):
            if self.board and not self.is_connected:
                return self.log_in().identity.boot_id == self._boot_id
        return self.is_connected

    def _find_address(self) -> Address:
        lab, name, config = self._lab, self._name, self._config
        if config.labgrid:
            place = self._place = LabgridPlace(config.labgrid, self._patience_s, self._on_wait)
            self._cleanup.callback(place.release)
            return place.address(name, config)
        if config.host:
            return resolve_address(name, config)
        self.simulator = SimulatedBoard(
            name, config, instruments=simulated_instruments(lab, config)
        )
        self._cleanup.callback(self.simulator.stop)
        return self.simulator.address

    def _listen_to_console(self) -> None:
        url, baud_rate = self._config.console, None
        if self.simulator:
            url = self.simulator.console
        elif self._place and not url:
            url, baud_rate = self._place.console
        if url and self._console_log and not self._console:
            self._console = SerialConsole(url, self._console_log, baud_rate)
            self._cleanup.callback(self._console.close)

    def _take_host_lock(self, deadline: float) -> None:
        # Every PYNQ image has the same static address, so the way there is part of the name.
        address = self.address
        lock = host_lock(f"board {address} behind {address.jump}")
        note, announced = Path(lock.lock_file).with_suffix(".holder"), None
        while not self.simulator:
            try:
                lock.acquire(timeout=0.2)
                break
            except Timeout:
                holder = "another run of this host"
                with suppress(OSError):
                    holder = note.read_text()
            if time.monotonic() >= deadline:
                raise BoardBusyError.after(self._name, holder, self._patience_s)
            if holder != announced:
                self._on_wait(announced := holder)
        if lock.is_locked:
            self._cleanup.callback(lock.release)
            note.unlink(missing_ok=True)  # it may be another user's, or a link
            with note.open("x") as file:
                file.write(describe_holder())
        self._host_locked = True

    def _await_boot(self) -> BoardConnection:
        """The old sshd may still answer, so only a new boot id proves a boot."""
        deadline, trouble = (
            time.monotonic() + self._config.boot_timeout_s,
            "its boot id is the old one",
        )
        while time.monotonic() < deadline:
            try:
                if (board := self.log_in()).identity.boot_id != self._boot_id:
                    return board
            except RigError as error:
                # While it boots, logins are refused. A changed host key, though, is final.
                if isinstance(error, HostKeyError):
                    raise
                trouble = error.cause
            time.sleep(_BOOT_POLL_S)
        raise UnreachableError(
            f"{self._name} has not booted anew in {self._config.boot_timeout_s:g} s: {trouble}",
            "Read its console.log, or name its `console` to get one. If it is just slow, raise "
            "its `boot_timeout_s`.",
        )


def _run_switch_command(command: tuple[str, ...], folder: Path) -> None:
    fix = "Correct the board's `power_cycle`."
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SWITCH_PATIENCE_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        # Only the program is named: its arguments may hold a password.
        raise RigError(
            f"{command[0]} could not run or did not end ({type(error).__name__}).", fix
        ) from None
    if done.returncode:
        said = fully_masked(done.stderr.decode(errors="replace")).strip()[-300:]
        raise RigError(f"{command[0]} ended with the status {done.returncode}. {said}", fix)
