"""One board's part in a run."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from harness.board.agent_link import HangError
from harness.board.connection import BoardConnection, CommandResult
from harness.board.flashed import FlashedDesign
from harness.data.room import fitting_in_memory
from harness.errors import SetupError, UsageError
from harness.judge.verdict import Verdict
from harness.measure.progress import Progress
from harness.record.board import BoardIdentity
from harness.record.result import Retry, Settings, is_above
from harness.record.run import Update
from harness.record.target import Target
from harness.session.golden import Golden
from harness.session.hangs import explain_hang, explain_overclocked_hang
from harness.session.lease import BoardLease
from harness.session.recovery import Recovery
from harness.session.runs import Run
from harness.sim.describe import describe, require_simulable

if TYPE_CHECKING:
    from harness.session.lab import Lab

_log = logging.getLogger(__name__)
_T = TypeVar("_T")


class BoardSession:
    """What `Board`, `Accelerator` and a measurement share: the lease, and what the FPGA holds.

    It connects and locks when the board is first needed, and keeps the lock until `close`. All
    work goes through `attempt`, which starts it afresh after trouble with the rig. So work asks
    for `flashed` each time, and that connects and flashes again where it has to.
    """

    def __init__(self, lab: "Lab", name: str, run: Run) -> None:
        self.lab, self.name, self.run_in_progress = lab, name, run
        self.lease = BoardLease(
            lab.config,
            name,
            lab.lock_timeout,
            lambda holder: self.show(Progress(f"waiting: held by {holder}", waits_for_a_lock=True)),
            run.logs.path / name / "console.log",
        )
        self._recovery = Recovery(
            self.lease, run.logs, self.show, self._note_retry, hands_off=lab.hold_on_failure
        )
        self.identity = BoardIdentity(simulated=lab.config.is_simulated(name))
        self.held_after: str | None = None
        """The test whose failure keeps the board untouched."""
        self.is_closed = False
        self.examines_hangs = True
        """A hang is then tried again with a single image, which costs a reboot."""
        self._target, self._stage = Target(name, None), ""
        self._flashed: FlashedDesign | None = None
        self._last_asked: tuple[Golden, Settings] | None = None

    def attempt(self, target: Target, work: Callable[[], _T]) -> _T:
        if self.is_closed:
            raise UsageError(
                f"{self.name} has been unlocked.", "Use it inside the `with` block of `connect`."
            )
        if self.held_after:
            raise SetupError(
                f"{self.name} is held untouched, since {self.held_after} failed.",
                "Run without --hold-on-failure to go on after a failure.",
            )
        self._target = target
        with self.run_in_progress.waiting(), fitting_in_memory(f"The work on {target}"):
            try:
                return self._recovery.attempt(target, work)
            except HangError as hang:
                assert self._last_asked is not None
                design = self._last_asked[0].design
                clock_mhz = self.clock_read_back(design.name, self._last_asked[1])
                if is_above(clock_mhz, design.built_for_mhz):
                    raise explain_overclocked_hang(hang, design, clock_mhz) from None
                if not self.examines_hangs:
                    raise
                trial = partial(self._recovery.attempt, target, self._send_one_image)
                raise explain_hang(
                    hang, design, None if self.lab.hold_on_failure else trial
                ) from None

    def connection(self) -> BoardConnection:
        return self.attempt(Target(self.name, None), self._connected)

    def flashed(self, golden: Golden, settings: Settings) -> FlashedDesign:
        """For work inside `attempt`: the design in the FPGA, flashed now unless it is there."""
        board, design, earlier = self._connected(), golden.design, self._flashed
        self._last_asked = golden, settings
        is_same = earlier and (earlier.design, earlier.asked_mhz) == (design, settings.clock_mhz)
        if earlier and is_same and earlier.board is board and not earlier.spoiled:
            return earlier
        board.require_suitable(design)
        self.show(Progress("flashing" if design.config.fpga else "loading the driver"))
        self.forget_flash()
        if design.config.fpga and (simulator := self.lease.simulator):
            config = self.lab.config.board(self.name)
            require_simulable(design, [config])
            simulator.teach(
                describe(design, lambda: (golden.pixels, golden.answers.result()), config)
            )
        known = earlier.calibrated if earlier and is_same else None
        self._flashed = FlashedDesign(board, design, known, clock_mhz=settings.clock_mhz)
        if not is_same:
            self.run_in_progress.add(Update(designs={design.name: design.build_record()}))
        return self._flashed

    def clock_read_back(self, design: str, settings: Settings) -> float | None:
        """Returns None unless the last flash was of this design, with these settings."""
        last = self._flashed
        if last and (last.design.name, last.asked_mhz) == (design, settings.clock_mhz):
            return last.clock_mhz
        return None

    def retries_of(self, design: str) -> list[Retry]:
        retries = self.run_in_progress.retries
        return [retry for retry in retries if (retry.board, retry.design) == (self.name, design)]

    def forget_flash(self) -> None:
        if self._flashed:
            self._flashed.spoiled = True

    def run(self, command: str, *, root: bool, timeout_s: float) -> CommandResult:
        """The user's command is never tried twice, since it may have had its effect."""
        self.connection()
        with self.run_in_progress.waiting():
            return self.lease.run(command, root=root, timeout_s=timeout_s)

    def reboot(self) -> None:
        self.connection()
        self.attempt(Target(self.name, None), self.lease.reboot)

    def show(self, progress: Progress) -> None:
        if progress.stage != self._stage:
            self._stage = progress.stage
            _log.info("%s: %s", self._target, progress.stage)
        self.run_in_progress.show(self._target, progress, simulated=self.identity.simulated)

    def close(self) -> None:
        self.is_closed = True
        self.lease.close()

    def _send_one_image(self) -> None:
        """After a hang the flash is refused, so the recovery reboots and calls this again."""
        assert self._last_asked is not None
        golden, settings = self._last_asked
        self.flashed(golden, settings).send_one(golden.pixels)

    def _connected(self) -> BoardConnection:
        if not (self.lease.is_connected and self.lease.is_ours):
            self.show(Progress("connecting"))
            self._recovery.connect(self._target)
        board = self.lease.board
        assert board is not None
        if board.identity != self.identity:
            self.identity = board.identity
            self.run_in_progress.add(Update(boards={self.name: board.identity}))
        self.lab.check_simulated(self.name, simulated=board.simulated)
        if self.lab.config.is_simulated(self.name) and not board.simulated:
            raise UsageError(
                f"{self.name} is marked as simulated, and {self.lease.address} is a real board.",
                f"Remove `simulated` from [boards.{self.name}].",
            )
        return board

    def _note_retry(self, retry: Retry) -> None:
        """A freeze is judged at once, because it may come in any test and leave no result."""
        if retry.froze and not retry.design and self._flashed:
            retry = retry.model_copy(update={"design": self._flashed.design.name})
        update = Update(retries=[retry])
        if retry.froze and retry.design:
            limit = self.lab.config.limits(self.name, retry.design)["max_freezes"]
            count = 1 + sum(each.froze for each in self.retries_of(retry.design))
            if not limit.is_met_by(count):
                target = Target(self.name, retry.design)
                miss = [f"{target}: {limit.describe_miss(count)}", retry.trouble, _ON_FREEZES]
                verdict = Verdict.of({limit.key: limit.judgement(count, miss)})
                update.tests.append(verdict.as_case(limit.key, target))
        self.run_in_progress.add(update)


_ON_FREEZES = (
    "Fix: Suspect an AXI transfer that never ends, or a supply that sags under load. The board's "
    "console.log may say which."
)
