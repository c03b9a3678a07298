"""The line to an instrument, which other boards and processes may be using too."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import Timeout

from harness.config.instrument import InstrumentConfig
from harness.errors import RigError
from harness.hostlock import host_lock
from harness.instruments.profile import Profile

_log = logging.getLogger(__name__)
_MOST_ERRORS = 32
_MOST_LATE_REPLIES = 4
_LONGEST_REPLY = 4096
# An identity begins with a maker's name. Readings and errors begin with a number, and states are
# short words.
_LIKE_AN_IDENTITY = re.compile(r"[A-Za-z].{7,}")


class Connection:
    """All talk happens within a `turn`, which opens the line if need be."""

    def __init__(
        self, name: str, resource: str, config: InstrumentConfig, profile: Profile, *, shared: bool
    ) -> None:
        """A `shared` one is hung up on after each turn, since instruments have few sockets."""
        self._it, self._profile = f"The instrument {name}", profile
        self._resource, self._config, self._shared = resource, config, shared
        # VISA spells one instrument in several ways; its host, where it has one, is the same.
        # On loopback, though, each port is a tunnel or a simulator of its own.
        parts = resource.lower().split("::")
        is_remote = parts[0].startswith("tcpip") and parts[1:2] not in (
            [],
            ["127.0.0.1"],
            ["localhost"],
        )
        self._lock = host_lock(f"instrument {parts[1] if is_remote else resource.lower()}")
        self._session: Any = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The selected channel is the instrument's state, so choosing and asking are one turn."""
        try:
            with self._lock.acquire(timeout=10 * self._config.timeout_s, poll_interval=0.002):
                try:
                    if self._session is None:
                        self._open()
                    yield
                except BaseException:
                    self.close()  # so that a late reply cannot answer the next query
                    raise
                if self._shared:
                    self.close()
        except Timeout:
            raise RigError(
                f"{self._it} is kept busy by another process.", "Let that one end."
            ) from None

    def tell(self, command: str) -> None:
        _log.debug("%s > %s", self._resource, command)
        with self._talking(f"did not take {command}"):
            self._session.write(command)
        time.sleep(self._profile.query_delay_s)

    def ask(self, query: str) -> str:
        self.tell(query)
        return self._reply(query)

    def take_errors(self) -> list[str]:
        """Empties the error queue. Only an entry's leading number has one form everywhere."""
        errors: list[str] = []
        while self._profile.errors and len(errors) < _MOST_ERRORS:
            reply = self.ask(self._profile.errors)
            if re.match(r"(:?[A-Z:]+ )?[-+]?0+\b", reply):
                break
            errors.append(reply)
        return errors

    def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            with suppress(Exception):
                session.close()

    def _open(self) -> None:
        import pyvisa

        config, milliseconds = self._config, round(self._config.timeout_s * 1000)
        serial: dict[str, Any] = {"baud_rate": config.baud_rate} if config.is_serial else {}
        with self._talking("could not be opened"):
            self._session = pyvisa.ResourceManager(config.backend).open_resource(
                self._resource,
                open_timeout=milliseconds,
                timeout=milliseconds,
                read_termination=self._profile.read_termination,
                write_termination=self._profile.write_termination,
                **serial,
            )
        if config.is_serial:
            self._skip_late_replies()

    def _skip_late_replies(self) -> None:
        """A serial line outlives a connection, and still delivers what an earlier one asked for."""
        self.tell("*IDN?")
        for _ in range(_MOST_LATE_REPLIES):
            if _LIKE_AN_IDENTITY.match(reply := self._reply("*IDN?")):
                return
        raise RigError(f"{self._it} answers *IDN? with {reply[:60]!r}.", self._advice)

    def _reply(self, query: str) -> str:
        with self._talking(f"did not answer {query}"):
            reply: bytes = self._session.read_bytes(_LONGEST_REPLY, break_on_termchar=True)
        _log.debug("%s < %r", self._resource, reply)
        return reply.decode("ascii", "replace").strip()

    @contextmanager
    def _talking(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # pyvisa-py raises plain Exception, among many others
            raise RigError(
                f"{self._it} at {self._resource} {what}: {error}", self._advice
            ) from None

    @property
    def _advice(self) -> str:
        if self._config.is_serial:
            return (
                "Check that it is on, that you may use its device, and that it is set to "
                f"{self._config.baud_rate} baud; `baud_rate` names another speed."
            )
        if self._resource.upper().startswith("USB"):
            return (
                "Check that it is on, that libusb 1.0 is installed, and that a udev rule lets "
                "you write to its device."
            )
        return "Check that it is on and reachable, and that no other program holds its sockets."
