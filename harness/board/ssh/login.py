"""Logging in: reach the server, check its key, and only then prove who we are."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import paramiko

from harness.board.ssh.address import Address
from harness.board.ssh.host_keys import ExpectedKeys, HostKeyError
from harness.errors import RigError, SetupError

STEP_TIMEOUT_S = 10
LINK_ERRORS = (paramiko.SSHException, OSError, EOFError)

_FEWEST_TRIES_ALLOWED = 3  # sshd hangs up after 6 refusals, or 3 where it has been hardened
_FASTEST_CIPHER = "aes128-gcm@openssh.com"

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class UnreachableError(RigError):
    pass


class LoginError(SetupError):
    pass


def log_in(address: Address, cleanup: ExitStack) -> paramiko.Transport:
    """`cleanup` closes the transport, and those to the jump hosts before it."""
    expected = ExpectedKeys(address)
    through = log_in(address.jump, cleanup) if address.jump else None
    transport = _verified_transport(address, through, expected, cleanup)
    with ExitStack() as agents:
        tried = []
        for label, attempt in _credentials(address, transport, agents):
            tried.append(label)
            asked = time.monotonic()
            try:
                attempt()
            except EOFError:  # our write saw the link go before the transport's own thread did
                transport.close()
            except LINK_ERRORS:
                pass
            if transport.is_authenticated():
                return transport
            if not transport.is_active() and len(tried) >= _FEWEST_TRIES_ALLOWED:
                break
            if not transport.is_active() or time.monotonic() > asked + STEP_TIMEOUT_S:
                raise UnreachableError(
                    f"The link to {address} was lost during the login.",
                    "Check the board's power and network.",
                )
    raise LoginError(
        f"{address} refused the login of {address.user}; tried: {', '.join(tried) or 'nothing'}.",
        f"Check `user`, and `password_env` or `key_file`, in [{address.table}]. "
        "A key with a passphrase must be in ssh-agent."
        if address.table
        else "A jump host takes keys only: add yours to ssh-agent, or set IdentityFile for it.",
    )


def _verified_transport(
    address: Address, through: paramiko.Transport | None, expected: ExpectedKeys, cleanup: ExitStack
) -> paramiko.Transport:
    refusal: HostKeyError | None = None
    unwanted: list[str] = []
    while True:
        try:
            transport = cleanup.enter_context(_transport(address, through))
            options = transport.get_security_options()
            options.ciphers = sorted(options.ciphers, key=lambda name: name != _FASTEST_CIPHER)
            usable = [name for name in options.key_types if _key_type(name) not in unwanted]
            options.key_types = sorted(
                usable, key=lambda name: _key_type(name) not in expected.types
            )
            transport.start_client(timeout=STEP_TIMEOUT_S)
            key = transport.get_remote_server_key()
        except LINK_ERRORS as error:
            way = f" through {address.jump}" if address.jump else ""
            raise refusal or UnreachableError(
                f"No SSH server answers at {address}{way}: {error or type(error).__name__}.",
                "Check that it is switched on, has booted and is on the network, and its address.",
            ) from None
        if (found := expected.refusal(key)) is None:
            return transport
        # A pinned fingerprint does not tell its key's type, so it may be of another of the keys.
        refusal = refusal or found
        unwanted.append(key.get_name())
        transport.close()
        if None not in expected.types:
            raise refusal


def _key_type(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-") else algorithm.partition("-cert-")[0]


def _transport(address: Address, through: paramiko.Transport | None) -> paramiko.Transport:
    link: socket.socket | paramiko.Channel
    if through:
        link = address.open_through(through, STEP_TIMEOUT_S)
    else:
        link = socket.create_connection((address.host, address.port), STEP_TIMEOUT_S)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = paramiko.Transport(link)
    transport.banner_timeout = transport.auth_timeout = STEP_TIMEOUT_S
    return transport


def _credentials(
    address: Address, transport: paramiko.Transport, agents: ExitStack
) -> Iterator[tuple[str, Callable[[], object]]]:
    """What the table names comes first, since a server allows only a few tries."""

    def from_files(*files: Path | None) -> Iterator[tuple[str, Callable[[], object]]]:
        for file in filter(None, files):
            if file.is_file():
                try:
                    key = paramiko.PKey.from_path(file)
                except (*LINK_ERRORS, ValueError, TypeError, paramiko.pkey.UnknownKeyType):
                    yield f"{file} (it has a passphrase, or is no private key)", lambda: None
                else:
                    yield str(file), partial(transport.auth_publickey, address.user, key)

    yield from from_files(address.key_file)
    if password := address.password:
        yield "the password", lambda: transport.auth_password(address.user, password)
    if address.use_agent:
        with suppress(*LINK_ERRORS):
            for key in agents.enter_context(closing(paramiko.Agent())).get_keys():
                yield "a key of ssh-agent", partial(transport.auth_publickey, address.user, key)
    yield from from_files(*address.other_keys)
