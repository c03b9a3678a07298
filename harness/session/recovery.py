"""Trying again after trouble with the rig, with the mildest remedy that helps."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from harness.board.agent_link import IntruderError, RebootNeededError
from harness.board.ssh.process import LinkLostError
from harness.config.selection import Target
from harness.errors import DesignError, RigError, SetupError
from harness.measure.status import OnStatus, Status
from harness.record.folder import RunFolder
from harness.record.result import Retry
from harness.record.text import printable
from harness.session.access import Access

_T = TypeVar("_T")


class Recovery:
    def __init__(self, access: Access, folder: RunFolder, on_status: OnStatus, *, hands_off: bool):
        """With `hands_off` nothing is retried, so that a debugger finds the board as it failed."""
        self._access, self._folder, self._on_status = access, folder, on_status
        self._hands_off = hands_off
        self._logs_saved = 0
        self.retries: list[Retry] = []
        self.given_up: RigError | None = None

    def attempt(self, target: Target, step: Callable[[], _T]) -> _T:
        """`step` starts afresh each time, and flashes again if it flashes at all."""
        if self.given_up:
            raise self.given_up
        remedies, tried = self._remedies(), list[str]()
        while True:
            try:
                return self._on_a_safe_board(target, step)
            except DesignError:
                self._save_kernel_log(target)
                raise
            except RigError as error:
                trouble = error
            if isinstance(trouble, LinkLostError):
                trouble = self._access.with_last_words(trouble)
            if self._hands_off or isinstance(trouble, SetupError):
                raise trouble
            if isinstance(trouble, IntruderError) and tried:  # a reboot would end the other's work
                raise trouble
            self._climb(target, trouble, remedies, tried)

    def _on_a_safe_board(self, target: Target, step: Callable[[], _T]) -> _T:
        """This reboot is no rung of the ladder: it is what any flash after a hang needs first."""
        try:
            return step()
        except RebootNeededError as need:
            self._announce(target, "reboot", need)
        self._access.reboot()
        return step()

    def _announce(self, target: Target, remedy: str, trouble: RigError) -> None:
        self._on_status(Status(f"trying a {remedy}: {trouble.cause}"))
        cause = printable(trouble.cause)
        self.retries.append(
            Retry(board=target.board, design=target.design, trouble=cause, remedy=remedy)
        )

    def _climb(
        self,
        target: Target,
        first: RigError,
        remedies: Iterator[tuple[str, Callable[[], object]]],
        tried: list[str],
    ) -> None:
        trouble, is_log_saved = first, self._save_kernel_log(target)
        for name, remedy in remedies:
            tried.append(name)
            self._announce(target, name, trouble)
            try:
                remedy()
            except SetupError as error:
                self.given_up = error
                raise
            except RigError as error:
                trouble = error
            else:
                if not is_log_saved and name == "reconnect":
                    self._save_kernel_log(target)
                return
        last = "" if trouble is first else f" Then: {trouble.cause}"
        if not self._access.is_ours:
            more = " It was never locked by this run, so it was not switched off."
        else:
            more = " With `power_cycle`, a run can switch it off and on." * (
                not self._access.can_cycle_power
            )
        self.given_up = RigError(
            f"{target.board} was given up after: {', '.join(tried)}. {first.cause}{last}",
            first.fix + more,
        )
        raise self.given_up

    def _remedies(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """Each rung is chosen when its turn comes, by what still works then."""
        access = self._access
        if self._is_connected():
            yield "reflash", lambda: None
        yield "reconnect", access.connect
        if access.is_ours and self._is_connected():
            yield "reboot", access.reboot
        if access.is_ours and access.can_cycle_power:
            yield "power cycle", access.cycle_power

    def _is_connected(self) -> bool:
        return self._access.board is not None and not self._access.board.agent.broken

    def _save_kernel_log(self, target: Target) -> bool:
        if self._access.board and self._is_connected():
            with suppress(RigError):
                log = self._access.board.run("dmesg | tail -n 500", root=True, timeout_s=5).stdout
                self._logs_saved += 1
                self._folder.write(f"{target}/dmesg-{self._logs_saved}.txt", log.encode())
                return True
        return False
