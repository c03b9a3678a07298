"""Where a board is and how to log in, from its table and the user's ssh_config."""

import getpass
import glob
import os
import re
import shlex
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import paramiko

from harness.config.board import BoardConfig
from harness.errors import UsageError

_PYNQ_USER = "xilinx"
_SYSTEM_FOLDER = Path("/etc/ssh")
_DEFAULT_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa")
_DEEPEST = 8  # of includes, and of jump hosts behind jump hosts
_HOP = re.compile(r"(?:ssh://)?(?:(?P<user>[^:]+)@)?(?P<host>\[[^]]+]|[^:]+)(?::(?P<port>\d+))?")
_BARE_IPV6 = re.compile(r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(%\w+)?")


class Secret(str):
    """A password. Tracebacks show locals by their repr, also in paramiko's frames."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "<secret>"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    user: str
    password: Secret | None = None
    """For login and for sudo. A jump host never gets it."""
    key_file: Path | None = None
    other_keys: tuple[Path, ...] = ()
    use_agent: bool = False
    pinned_key: str | None = None
    known_hosts: tuple[Path, ...] = ()
    key_alias: str | None = None
    jump: "Address | None" = None
    interface: str | None = None
    """The one of a labgrid exporter's that the board is wired to. `host` then ends in %NAME."""
    table: str | None = None
    """The board's table, for messages. None for a jump host."""

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port != 22 else self.host

    def open_through(self, jump: paramiko.Transport, timeout_s: float) -> paramiko.Channel:
        """A connection from the jump host to this address."""
        if not self.interface:
            target = (self.host, self.port)
            return jump.open_channel("direct-tcpip", target, ("", 0), timeout=timeout_s)
        # SSH's forwarding cannot bind to an interface, so labgrid has a helper on the exporter.
        helper = ["labgrid-bound-connect", self.interface, self.host.partition("%")[0]]
        watchdog = threading.Timer(timeout_s, jump.close)  # exec has no timeout of its own
        watchdog.start()
        try:
            channel = jump.open_session(timeout=timeout_s)
            channel.exec_command(shlex.join(["sudo", "--non-interactive", *helper, str(self.port)]))
        finally:
            watchdog.cancel()
        return channel


def resolve_address(name: str, board: BoardConfig) -> Address:
    """The table's keys count before ssh_config's."""
    assert board.host is not None
    password = None
    if board.password_env:
        if not os.environ.get(board.password_env):
            # The name is not repeated, in case the password itself was typed there.
            raise UsageError(
                f"The variable that boards.{name}.password_env names is not set.",
                "Export the board's password under that name.",
            )
        password = Secret(os.environ[board.password_env])
    if board.key_file and not board.key_file.is_file():
        raise UsageError(f"The key file {board.key_file} does not exist.", "Correct `key_file`.")
    resolver = _Resolver(board.key_file)
    host = resolver.resolve(board.host, board.user, board.port, board.jump, _PYNQ_USER)
    return replace(host, password=password, pinned_key=board.host_key, table=f"boards.{name}")


class _Resolver:
    def __init__(self, key_file: Path | None) -> None:
        self._key_file = key_file
        self._folder = Path.home() / ".ssh"
        self._resolved = 0
        files = (self._folder / "config", _SYSTEM_FOLDER / "ssh_config")
        lines = [line for file in files for line in ("Host *", *_with_includes(file, file.parent))]
        try:
            self._config = paramiko.SSHConfig.from_text("\n".join(lines))
        except (paramiko.SSHException, ValueError) as error:
            raise UsageError(f"{files[0]} cannot be read: {error}", "Correct that line.") from error

    def resolve(
        self, spec: str, user: str | None, port: int | None, jump: str | None, default_user: str
    ) -> Address:
        hop = _HOP.fullmatch(f"[{spec}]" if _BARE_IPV6.fullmatch(spec) else spec)
        self._resolved += 1
        if hop is None or self._resolved > _DEEPEST:
            raise UsageError(
                f"{spec!r} is no [user@]host[:port], or its jump hosts form a loop.",
                "Correct `host` or `jump`, or ProxyJump in ssh_config.",
            )
        options = self._config.lookup(hop["host"].strip("[]"))
        jump = jump or options.get("proxyjump")
        if options.get("proxycommand") and not jump:
            raise UsageError(
                f"ssh_config gives {spec} a ProxyCommand, whose waits can have no deadline.",
                "Use ProxyJump there, or `jump` in the board's table.",
            )
        keys = options.get("identityfile") or [str(self._folder / key) for key in _DEFAULT_KEYS]
        known = options.get("userknownhostsfile", "~/.ssh/known_hosts").split()
        known += options.get("globalknownhostsfile", f"{_SYSTEM_FOLDER}/ssh_known_hosts").split()
        return Address(
            host=options["hostname"],
            port=port or int(hop["port"] or options.get("port", 22)),
            user=user or hop["user"] or options.get("user", default_user),
            key_file=self._key_file,
            other_keys=tuple(Path(key).expanduser() for key in keys),
            use_agent=options.get("identitiesonly", "no").lower() != "yes",
            known_hosts=tuple(Path(file).expanduser() for file in known),
            key_alias=options.get("hostkeyalias"),
            jump=self._jump_host(jump),
        )

    def _jump_host(self, hops: str | None) -> Address | None:
        if not hops or hops.lower() == "none":
            return None
        earlier, _, last = hops.rpartition(",")
        return self.resolve(last.strip(), None, None, earlier, getpass.getuser())


def _with_includes(file: Path, folder: Path, depth: int = 0) -> list[str]:
    """paramiko ignores Include."""
    if depth > _DEEPEST or not os.access(file, os.R_OK) or not file.is_file():
        return []
    lines, section = [], "Host *"
    for line in file.read_text("utf-8-sig", errors="replace").splitlines():
        keyword, value = [*re.split(r"[\s=]+", line.strip(), maxsplit=1), ""][:2]
        if keyword.lower() in ("host", "match"):
            section = line
        if keyword.lower() != "include":
            lines.append(line)
            continue
        for pattern in shlex.split(value, comments=True):
            for included in sorted(glob.glob(str(folder / Path(pattern).expanduser()))):
                lines += [*_with_includes(Path(included), folder, depth + 1), section]
    return lines
