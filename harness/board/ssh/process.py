"""A command that runs on the board."""

import shlex
import threading
import time
from contextlib import suppress

import paramiko

from harness.agent.protocol import GREETING
from harness.board.ssh.address import Address
from harness.board.ssh.login import LINK_ERRORS, STEP_TIMEOUT_S
from harness.errors import RigError, SetupError

_SUDO_PROMPT = b"[harness-sudo-prompt]"
_START_TIMEOUT_S = 30
_POLL_S = 0.1
_PACKET = 32_000
_STDERR_KEPT = 1 << 20


class LinkLostError(RigError):
    pass


class SudoError(SetupError):
    pass


class RemoteProcess:
    """Its output begins after GREETING, which the command has to print first."""

    def __init__(
        self, transport: paramiko.Transport, address: Address, command: str, *, as_root: bool
    ) -> None:
        self._address = address
        self._stdout = bytearray()
        self.stderr, self._stderr_taken = bytearray(), 0
        if as_root:
            # PYNQ's Python and XILINX_XRT come from /etc/profile.d, which only a login shell reads.
            command = shlex.join(["bash", "-lc", command])
            if address.user != "root":
                command = f"sudo -S -p {shlex.quote(_SUDO_PROMPT.decode())} {command}"
        # exec has no timeout of its own.
        watchdog = threading.Timer(STEP_TIMEOUT_S, transport.close)
        watchdog.start()
        try:
            self._channel = transport.open_session(timeout=STEP_TIMEOUT_S)
            self._channel.exec_command(command)
        except LINK_ERRORS as error:
            raise self.lost(f"did not take a command ({error})") from None
        finally:
            watchdog.cancel()
        self._channel.settimeout(_POLL_S)
        try:
            self._await_greeting()
        except BaseException:
            self.close()
            raise

    def read(self, count: int, silence_s: float) -> bytes:
        heard = time.monotonic()
        while len(self._stdout) < count:
            received = self._receive()
            if received is None:
                raise self.lost("closed the connection")
            if received:
                heard = time.monotonic()
            elif time.monotonic() > heard + silence_s:
                raise self.lost(f"has been silent for {silence_s:g} s")
        data = bytes(self._stdout[:count])
        del self._stdout[:count]
        return data

    def write(self, data: bytes, silence_s: float) -> None:
        """In packets: paramiko's sendall copies all that remains for each one."""
        sent, moved = 0, time.monotonic()
        while sent < len(data):
            try:
                count = self._channel.send(data[sent : sent + _PACKET])
            except TimeoutError:
                if time.monotonic() > moved + silence_s:
                    raise self.lost(f"has taken no data for {silence_s:g} s") from None
                continue
            except LINK_ERRORS:
                count = 0
            if not count:
                raise self.lost("closed the connection")
            sent, moved = sent + count, time.monotonic()

    def finish(self, timeout_s: float, most_bytes: int) -> tuple[int, bytes]:
        """The exit status and all output."""
        deadline = time.monotonic() + timeout_s
        self._channel.shutdown_write()
        while self._receive() is not None or not self._channel.status_event.wait(_POLL_S):
            if time.monotonic() > deadline or len(self._stdout) > most_bytes:
                raise RigError(
                    f"A command on {self._address} did not end within {timeout_s:g} s "
                    f"and {most_bytes >> 20} MiB of output.",
                    "Give it a longer `timeout_s`, or have it print less.",
                )
        self._receive()
        if self._channel.exit_status < 0 and not self._channel.get_transport().is_active():
            raise self.lost("closed the connection")
        return self._channel.exit_status, bytes(self._stdout)

    def take_new_stderr(self) -> str:
        new, self._stderr_taken = self.stderr[self._stderr_taken :], len(self.stderr)
        return new.decode(errors="replace").strip()

    def close(self) -> None:
        with suppress(*LINK_ERRORS):
            self._channel.close()

    def lost(self, what: str) -> LinkLostError:
        return LinkLostError(
            f"{self._address} {what}.{self._last_words()}",
            "Check the board's power and network. If it happens under load or while flashing, "
            "suspect the power supply or a design that hangs the AXI bus.",
        )

    def _last_words(self) -> str:
        lines = self.stderr.replace(_SUDO_PROMPT, b"").decode(errors="replace").strip().splitlines()
        return f" Its last words: {' | '.join(lines[-3:])[-500:]}" if lines else ""

    def _receive(self) -> int | None:
        """Drains both streams, which share one window. None at the end of the output."""
        try:
            data: bytes | None = self._channel.recv(1 << 20) or None
        except TimeoutError:
            data = b""
        while self._channel.recv_stderr_ready():
            self.stderr += self._channel.recv_stderr(1 << 20)
            del self.stderr[:-_STDERR_KEPT]
        self._stdout += data or b""
        return None if data is None else len(data)

    def _require_alive(self) -> None:
        try:
            self._channel.get_transport().open_session(timeout=STEP_TIMEOUT_S).close()
        except LINK_ERRORS:
            raise self.lost(f"has been silent for {_START_TIMEOUT_S} s") from None

    def _await_greeting(self) -> None:
        """The password goes out only when sudo asks, so it never reaches anything else."""
        address, answered = self._address, 0
        deadline = time.monotonic() + _START_TIMEOUT_S
        while GREETING not in self._stdout:
            del self._stdout[: -len(GREETING)]
            if self._receive() is None:
                # Only a command that ended by itself was refused. A signal gives 128 or more.
                self._channel.status_event.wait(STEP_TIMEOUT_S)
                if not 0 <= self._channel.exit_status < 128:
                    raise self.lost("closed the connection")
                raise SudoError(
                    f"{address} could not start the command.{self._last_words()}",
                    f"{address.user} needs to be able to run `sudo bash -lc python3` on the board.",
                )
            if self.stderr.count(_SUDO_PROMPT) > answered:
                if answered or not address.password:
                    raise SudoError(
                        f"sudo on {address} "
                        f"{'refused the' if answered else 'asks for a'} password.",
                        f"Name a variable that holds it with `password_env` in [{address.table}].",
                    )
                self.write(address.password.encode() + b"\n", STEP_TIMEOUT_S)
                answered += 1
            if time.monotonic() > deadline:
                self._require_alive()
                raise SudoError(
                    f"{address} did not start the command in {_START_TIMEOUT_S} "
                    f"s.{self._last_words()}",
                    "Look for a shell profile on the board that waits for input.",
                )
        del self._stdout[: self._stdout.index(GREETING) + len(GREETING)]
        self.stderr = bytearray(self.stderr.rpartition(_SUDO_PROMPT)[2])
