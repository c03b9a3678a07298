"""One board's part in a run: connect, lock, flash, measure. Each is done once, on demand."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from harness.board.agent_link import IntruderError
from harness.board.connection import BoardConnection
from harness.board.flashed import FlashedDesign
from harness.config.selection import Target
from harness.diagnose.agreement import Bench
from harness.errors import HarnessError, SetupError, UsageError
from harness.instruments.equipment import meters_of
from harness.measure.agreement import Agreement
from harness.measure.figures import work_out
from harness.measure.measurement import Measurement
from harness.measure.phases import run_phases
from harness.measure.status import OnStatus, Status
from harness.record.board import BoardIdentity
from harness.record.folder import RunFolder
from harness.session.access import Access
from harness.session.explaining import explain
from harness.session.gallery import write_gallery
from harness.session.materials import Materials
from harness.session.plan import Plan
from harness.session.recovery import Recovery
from harness.session.tables import write_tables
from harness.sim.describe import describe

_T = TypeVar("_T")


class Rig:
    def __init__(
        self, name: str, plan: Plan, materials: Materials, folder: RunFolder, on_status: OnStatus
    ) -> None:
        self._name, self._plan, self._materials = name, plan, materials
        self._folder, self.on_status = folder, on_status
        self._access = Access(
            plan.lab,
            name,
            plan.options.lock_timeout_s,
            lambda holder: on_status(Status(f"waiting: held by {holder}")),
            folder.path / name / "console.log",
        )
        self._recovery = Recovery(
            self._access, folder, on_status, hands_off=plan.options.hold_on_failure
        )
        self._accelerator: FlashedDesign | None = None
        self._failures: dict[str, HarnessError] = {}
        self._has_connected = False
        self.measurements: dict[str, Measurement] = {}
        self.retries = self._recovery.retries
        self.identity = BoardIdentity(simulated=plan.lab.is_simulated(name))
        self.held_after: str | None = None
        """The test whose failure keeps the board untouched."""

    @property
    def reached_at(self) -> str | None:
        """While it is locked."""
        return str(self._access.address) if self._access.board and self._access.is_ours else None

    def board(self) -> BoardConnection:
        return self._step("connect", None, self._connected)

    def accelerator(self, design: str, *, reflash: bool = False) -> FlashedDesign:
        self._materials.golden(design)  # computed while the board works
        flash = partial(self._flashed, design, anew=reflash)
        return self._step(f"flash {design}", design, flash, also_failed=f"measure {design}")

    def use(self, design: str, work: Callable[[FlashedDesign], _T]) -> _T:
        """A test's own work, tried again after trouble with the rig. Its failure is its own."""
        self.accelerator(design)
        target = Target(self._name, design)
        return self._recovery.attempt(target, lambda: work(self._flashed(design)))

    def measurement(self, design: str) -> Measurement:
        if design not in self.measurements:
            self.accelerator(design)
            self.measurements[design] = self._measure(design)
        return self.measurements[design]

    def close(self) -> None:
        self._access.close()

    def _step(
        self, step: str, design: str | None, action: Callable[[], _T], also_failed: str = ""
    ) -> _T:
        """A step that failed fails again at once, so that each test reports it and none waits."""
        for earlier in ("connect", also_failed, step):
            if earlier in self._failures:
                raise self._failures[earlier]
        if self.held_after:
            raise SetupError(
                f"{self._name} is held untouched, since {self.held_after} failed.",
                "Run without --hold-on-failure to go on after a failure.",
            )
        try:
            return self._recovery.attempt(Target(self._name, design), action)
        except HarnessError as error:
            self._failures[step if self._has_connected else "connect"] = error
            raise

    def _connected(self) -> BoardConnection:
        board = self._access.board
        if board is None or board.agent.broken or not self._access.is_ours:
            self.on_status(Status("connecting"))
            board = self._access.connect()
        self.identity = board.identity
        self._plan.check_simulated(self._name, simulated=board.simulated)
        if self._plan.lab.is_simulated(self._name) and not board.simulated:
            raise UsageError(
                f"{self._name} is marked as simulated, and {self._access.address} is a real board.",
                f"Remove `simulated` from [boards.{self._name}].",
            )
        self._has_connected = True
        return board

    def _flashed(self, design: str, *, anew: bool = False) -> FlashedDesign:
        current, board = self._accelerator, self._connected()
        is_there = current and (current.board, current.design.name) == (board, design)
        if current and is_there and not (anew or current.spoiled):
            return current
        return self._flash(board, design)

    def _flash(self, board: BoardConnection, name: str) -> FlashedDesign:
        design, golden = self._materials.design(name), self._materials.golden(name)
        board.require_suitable(design)
        self.on_status(Status("flashing"))
        earlier, self._accelerator = self._accelerator, None
        known = earlier.calibrated if earlier and earlier.design is design else None
        if simulator := self._access.simulator:
            pixels = self._materials.pixels(name)
            config = self._plan.lab.board(self._name)
            simulator.teach(describe(design, lambda: (pixels, golden.answers.result()), config))
        self._accelerator = FlashedDesign(board, design, known)
        return self._accelerator

    def _measure(self, name: str) -> Measurement:
        """A retry starts anew, so that no window spans a fault. Wrong answers stay counted."""
        materials, golden = self._materials, self._materials.golden(name)
        dataset, pixels, seconds = (
            materials.dataset,
            materials.pixels(name),
            self._plan.options.seconds,
        )
        agreement = Agreement(materials.design(name), dataset, golden.answers)
        accelerator = self._accelerator

        def attempt() -> Measurement:
            nonlocal accelerator, agreement
            flashed, accelerator = accelerator or self._flash(self._connected(), name), None
            meters = meters_of(self._plan.lab, flashed.board, self._access.simulated_instruments)
            before = agreement.copy()
            try:
                phases = run_phases(flashed, pixels, seconds, agreement, meters, self.on_status)
            except IntruderError:
                agreement = before
                raise
            if not golden.answers.done():
                self.on_status(Status("waiting for the golden model"))
            measurement, readings = work_out(flashed, dataset, phases, agreement, meters)
            measurement.result.retries = [retry for retry in self.retries if retry.design == name]
            write_tables(
                self._folder, measurement, dataset, golden.answers.result(), readings, phases
            )
            write_gallery(self._folder, measurement, dataset)
            if measurement.mismatching:
                self.on_status(Status("looking for the cause"))
            bench = Bench(flashed, lambda: self._flash(flashed.board, name))
            hands_off = self._plan.options.hold_on_failure
            explain(
                measurement,
                self._plan,
                materials,
                self._folder,
                None if hands_off else bench,
            )
            return measurement

        return self._step(f"measure {name}", name, attempt)
