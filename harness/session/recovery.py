"""Trying again after trouble with the rig, with the mildest remedy that helps."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from harness.board.agent_link import IntruderError, RebootNeededError
from harness.board.ssh.process import LinkLostError
from harness.errors import DesignError, RigError, SetupError
from harness.measure.progress import OnProgress, Progress
from harness.record.folder import RunFolder
from harness.record.result import Retry
from harness.record.target import Target
from harness.record.text import printable
from harness.session.lease import BoardLease

_log = logging.getLogger(__name__)
_T = TypeVar("_T")
_Remedy = tuple[str, Callable[[], object]]


class Recovery:
    """The remedies are a ladder: flash again, reconnect, reboot, and cycle the power.

    A piece of work gets each of them once. When none is left the board is given up, and all
    further work fails at once. A design's failure is never tried again.
    """

    def __init__(
        self,
        lease: BoardLease,
        folder: RunFolder,
        on_progress: OnProgress,
        on_retry: Callable[[Retry], None],
        *,
        hands_off: bool,
    ) -> None:
        """With `hands_off` nothing is retried, so that a debugger finds the board as it failed."""
        self._lease, self._folder, self._hands_off = lease, folder, hands_off
        self._on_progress, self._on_retry = on_progress, on_retry
        self._logs_saved = 0
        self._given_up: RigError | None = None

    def attempt(self, target: Target, work: Callable[[], _T]) -> _T:
        """`work` starts afresh each time, and flashes again if it flashes at all."""
        if self._given_up:
            raise self._given_up
        remedies, tried = self._remedies(), list[str]()
        while True:
            try:
                return self._on_a_safe_board(target, work)
            except DesignError:
                self._save_kernel_log(target)
                raise
            except RigError as error:
                trouble = error
            if isinstance(trouble, LinkLostError):
                trouble = self._lease.with_last_words(trouble)
            if self._hands_off or isinstance(trouble, SetupError):
                raise trouble
            if isinstance(trouble, IntruderError) and tried:  # a reboot would end the other's work
                raise trouble
            self._climb(target, trouble, remedies, tried)

    def connect(self, target: Target) -> None:
        """A plain login is no retry, unless it shows that the board has rebooted by itself."""
        freezes = self._lease.freezes
        self._lease.connect()
        if self._lease.freezes > freezes:
            self._note(target, "reconnect", "The board has rebooted by itself.", froze=True)

    def _on_a_safe_board(self, target: Target, work: Callable[[], _T]) -> _T:
        """This reboot is no rung of the ladder: it is what any flash after a hang needs first."""
        try:
            return work()
        except RebootNeededError as need:
            self._apply(target, ("reboot", self._lease.reboot), need)
        return work()

    def _apply(self, target: Target, remedy: _Remedy, trouble: RigError) -> None:
        (name, apply), freezes = remedy, self._lease.freezes
        self._on_progress(Progress(f"trying a {name}: {trouble.cause}"))
        try:
            apply()
        finally:
            self._note(target, name, trouble.cause, froze=self._lease.freezes > freezes)

    def _note(self, target: Target, remedy: str, trouble: str, *, froze: bool) -> None:
        board, design, _ = target
        self._on_retry(
            Retry(
                board=board, design=design, trouble=printable(trouble), remedy=remedy, froze=froze
            )
        )

    def _climb(
        self, target: Target, first: RigError, remedies: Iterator[_Remedy], tried: list[str]
    ) -> None:
        trouble, is_log_saved = first, self._save_kernel_log(target)
        for remedy in remedies:
            tried.append(remedy[0])
            try:
                self._apply(target, remedy, trouble)
            except SetupError as error:
                self._given_up = error
                raise
            except RigError as error:
                trouble = error
            else:
                if not is_log_saved and remedy[0] == "reconnect":
                    self._save_kernel_log(target)
                return
        last, more = "" if trouble is first else f" Then: {trouble.cause}", ""
        if not self._lease.is_ours:
            more = " It was never locked by this run, so it was not switched off."
        elif not self._lease.can_cycle_power:
            more = " With `power_cycle`, a run can switch it off and on."
        self._given_up = RigError(
            f"{target.board} was given up after: {', '.join(tried)}. {first.cause}{last}",
            first.fix + more,
        )
        _log.info("%s", self._given_up.cause)
        raise self._given_up

    def _remedies(self) -> Iterator[_Remedy]:
        """Each rung is chosen when its turn comes, by what still works then."""
        lease = self._lease
        if lease.is_connected:
            yield "reflash", lambda: None
        yield "reconnect", lease.connect
        if lease.is_ours and lease.is_connected:
            yield "reboot", lease.reboot
        if lease.is_ours and lease.can_cycle_power:
            yield "power cycle", lease.cycle_power

    def _save_kernel_log(self, target: Target) -> bool:
        if self._lease.board and self._lease.is_connected:
            with suppress(RigError):
                log = self._lease.board.run("dmesg | tail -n 500", root=True, timeout_s=5).stdout
                self._logs_saved += 1
                self._folder.write(f"{target}/dmesg-{self._logs_saved}.txt", log.encode())
                return True
        return False
