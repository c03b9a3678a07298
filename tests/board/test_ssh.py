"""Logging in, against the simulated board's SSH server. conformance/ does it against OpenSSH."""

import base64
import hmac
import re
import socket
import threading
from contextlib import closing
from dataclasses import replace

import paramiko
import pytest

from harness.board.connection import BoardConnection
from harness.board.ssh import login
from harness.board.ssh.address import Secret, resolve_address
from harness.board.ssh.host_keys import HostKeyError
from harness.board.ssh.login import LoginError, UnreachableError
from harness.board.ssh.process import SudoError
from harness.config.board import BoardConfig
from harness.errors import UsageError
from tests.support.processes import wait_until

OTHER_KEY = paramiko.ECDSAKey.generate()


def connect(address):
    with closing(BoardConnection("b", address)) as board:
        return board.run("whoami", root=True).stdout


@pytest.fixture(scope="module")
def host_key(simulator):
    with paramiko.Transport(("127.0.0.1", simulator.address.port)) as transport:
        transport.start_client(timeout=5)
        return transport.get_remote_server_key()


@pytest.fixture
def ssh_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh/conf.d").mkdir(parents=True)
    return tmp_path / ".ssh"


@pytest.fixture
def known(simulator, ssh_folder):
    def address(*lines):
        (ssh_folder / "known_hosts").write_text("\n".join(lines))
        return replace(
            simulator.address, pinned_key=None, known_hosts=(ssh_folder / "known_hosts",)
        )

    return address


def public(key):
    return f"{key.get_name()} {key.get_base64()}"


def test_known_hosts_in_its_forms(simulator, host_key, known):
    name = f"[127.0.0.1]:{simulator.address.port}"
    hashed = "|1|" + "|".join(
        base64.b64encode(part).decode()
        for part in (b"salt", hmac.digest(b"salt", name.encode(), "sha1"))
    )
    clutter = ("# a comment", f"@cert-authority * {public(OTHER_KEY)}", "damaged line", "")
    for hosts in (name, f"other.example,{name}", "[127.0.0.?]:*", hashed):
        assert connect(known(*clutter, f"{hosts} {public(host_key)} comment")) == "root\n"
    assert connect(replace(simulator.address, pinned_key=public(host_key))) == "root\n"


def test_an_unknown_key_gives_the_fingerprint_and_the_step(host_key, known):
    for lines in ((), (f"*,![127.0.0.1]:* {public(host_key)}",)):
        with pytest.raises(HostKeyError, match="is unknown") as refused:
            connect(known(*lines))
        assert f'host_key = "{host_key.fingerprint}" in [boards.sim]' in refused.value.fix


def test_a_revoked_key_is_refused(host_key, known):
    with pytest.raises(HostKeyError, match="is revoked"):
        connect(known(f"* {public(host_key)}", f"@revoked * {public(host_key)}"))


def test_a_changed_key_stops_the_login_before_any_password(simulator, host_key, known):
    attempts = []

    class Impostor(paramiko.ServerInterface):
        def get_allowed_auths(self, username):
            attempts.append(username)
            return "password"

    def serve():
        for _ in range(3):
            transport = paramiko.Transport(listener.accept()[0])
            transport.add_server_key(OTHER_KEY)
            transport.start_server(threading.Event(), Impostor())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        for address in (simulator.address, known(f"* {public(host_key)}")):
            with pytest.raises(HostKeyError, match=r"has changed.*No password was sent"):
                connect(replace(address, port=listener.getsockname()[1]))
        server.join(5)
    assert attempts == []


def test_keys_passwords_and_root(simulator):
    by_key = replace(simulator.address, key_file=simulator.key_file)
    assert connect(replace(by_key, user="root", password=None)) == "root\n"
    with pytest.raises(SudoError, match=r"asks for a password.\n.*password_env"):
        connect(replace(by_key, password=None))
    with pytest.raises(SudoError, match="refused the password"):
        connect(replace(by_key, password=Secret("wrong")))
    with pytest.raises(LoginError, match="refused the login of xilinx; tried: the password"):
        connect(replace(simulator.address, password=Secret("wrong")))


def test_a_server_that_says_nothing_has_a_deadline(simulator, monkeypatch):
    monkeypatch.setattr(login, "STEP_TIMEOUT_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UnreachableError):
        connect(replace(simulator.address, port=mute.getsockname()[1]))


def test_ssh_config_with_include_and_jump_hosts(ssh_folder):
    (ssh_folder / "config").write_text(
        "Include conf.d/*\nHost gate\n  HostName gate.example\n  User me\nHost *\n  Port 2200\n"
    )
    (ssh_folder / "conf.d/lab").write_text(
        "Host rack-?\n  HostName %h.lab.example\n  ProxyJump gate,you@inner.example:23\n  "
        "IdentityFile ~/.ssh/lab\n"
    )
    address = resolve_address("b", BoardConfig(host="rack-1"))
    assert (address.host, address.port, address.user) == ("rack-1.lab.example", 2200, "xilinx")
    assert address.other_keys == (ssh_folder / "lab",)
    assert (address.jump.user, str(address.jump)) == ("you", "inner.example:23")
    assert (address.jump.jump.user, str(address.jump.jump), address.jump.jump.jump) == (
        "me",
        "gate.example:2200",
        None,
    )
    explicit = resolve_address("b", BoardConfig(host="rack-1", port=22, user="root", jump="none"))
    assert (str(explicit), explicit.user, explicit.jump) == ("rack-1.lab.example", "root", None)


def test_a_password_typed_in_place_of_its_variable_is_not_repeated():
    with pytest.raises(UsageError) as refused:
        resolve_address("b", BoardConfig(host="b.example", password_env="hunter2"))
    assert "hunter2" not in str(refused.value)


def test_the_lock_names_its_holder_and_ends_with_it(simulator):
    with (
        closing(BoardConnection("first", simulator.address)) as first,
        closing(BoardConnection("second", simulator.address)) as second,
    ):
        assert first.try_lock("one") is None
        assert re.search(r"\(process \d+\) since 2", second.try_lock("two"))
        first.close()
        wait_until(lambda: second.try_lock("two") is None)


def test_a_proxy_command_is_refused_since_it_could_hang_for_ever(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").write_text("Host *.example\n ProxyCommand nc %h %p\n")
    with pytest.raises(UsageError, match="Use ProxyJump"):
        resolve_address("b", BoardConfig(host="board.example"))
