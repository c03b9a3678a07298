"""Debian's OpenSSH server and real sudo, with the simulated chip beneath the agent."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.board.connection import BoardConnection
from harness.board.ssh.address import resolve_address
from harness.board.ssh.host_keys import HostKeyError
from harness.board.ssh.login import LoginError, UnreachableError
from harness.board.ssh.process import SudoError
from harness.config.board import BoardConfig
from tests.conformance.openssh import PASSWORD, openssh_server
from tests.support.labs import LabFolder
from tests.support.processes import free_port, wait_until


@pytest.fixture(scope="module")
def served_lab(tmp_path_factory):
    return LabFolder(tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="module")
def server(served_lab, tmp_path_factory):
    with served_lab.served() as entry:
        root = Path(entry.split('key_file = "')[1].split('"')[0]).parent
        with openssh_server(tmp_path_factory.mktemp("sshd"), root) as server:
            yield server


@pytest.fixture
def home(server, tmp_path, monkeypatch):
    """With hashed known_hosts, and an alias that goes through the jump host."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BOARD_PASSWORD", PASSWORD)
    (tmp_path / ".ssh").mkdir()
    scans = (
        ["ssh-keyscan", "-H", "-t", "ecdsa", "-p", str(port), "127.0.0.1"]
        for port in (server.port, server.gate_port)
    )
    (tmp_path / ".ssh/known_hosts").write_bytes(b"".join(map(subprocess.check_output, scans)))
    (tmp_path / ".ssh/config").write_text("Include lab.conf\n")
    (tmp_path / ".ssh/lab.conf").write_text(
        f"Host gate\n HostName 127.0.0.1\n Port {server.gate_port}\n User gate\n IdentityFile "
        f"{server.folder}/user\n"
        f"Host behind\n HostName 127.0.0.1\n Port {server.port}\n ProxyJump gate\n"
    )
    return tmp_path


@pytest.fixture
def log_in(server, home):
    def log_in(**keys):
        address = resolve_address(
            "b", BoardConfig(**{"host": "127.0.0.1", "port": server.port} | keys)
        )
        with closing(BoardConnection("b", address)) as board:
            return board.run("id -un").stdout.strip(), board.run("id -u", root=True).stdout.strip()

    return log_in


@pytest.mark.parametrize("through_jump_host", [False, True])
def test_the_suites_pass_as_an_unprivileged_user(served_lab, server, home, through_jump_host):
    keys = ["host=behind"] if through_jump_host else ["host=127.0.0.1", f"port={server.port}"]
    keys += [
        "password_env=BOARD_PASSWORD",
        "limits={min_accuracy=0, min_fps=1000, max_p90_ms=50, max_watts=16}",
    ]
    before = len(server.log)
    run = served_lab.pytest(
        "suites/", "--board", "b", "--seconds", "1", *(f"--set=boards.b.{key}" for key in keys)
    )
    assert run.status == 0
    for design in ("dma", "finn"):
        judged = ("agreement", "fps", "latency_p90", "power")
        assert {run.outcomes[f"test_{test}[b/{design}]"] for test in judged} == {"passed"}
        assert run.result(design)["simulated"]
    assert "Accepted password for xilinx" in server.log[before:]
    assert ("Accepted publickey for gate" in server.log[before:]) == through_jump_host


def test_sudo_with_and_without_a_password_and_root(server, log_in):
    key = server.folder / "user"
    assert log_in(password_env="BOARD_PASSWORD") == ("xilinx", "0")
    assert log_in(user="trusted", key_file=key) == ("trusted", "0")
    assert log_in(user="root", key_file=key) == ("root", "0")
    with pytest.raises(SudoError, match="asks for a password"):
        log_in(key_file=key)
    with pytest.raises(SudoError, match="refused the password"):
        log_in(key_file=key, password_env="HOME")
    with pytest.raises(LoginError, match="it has a passphrase"):
        log_in(key_file=server.folder / "locked")


def test_a_key_in_ssh_agent(server, log_in, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    with subprocess.Popen(["ssh-agent", "-D", "-a", tmp_path / "agent"]) as agent:
        try:
            wait_until((tmp_path / "agent").exists)
            subprocess.run(["ssh-add", server.folder / "user"], check=True)
            assert log_in(user="trusted") == ("trusted", "0")
        finally:
            agent.terminate()


def test_host_keys(server, log_in, home):
    (home / ".ssh/known_hosts").unlink()
    for key in ("ed25519", "ecdsa"):
        assert log_in(password_env="BOARD_PASSWORD", host_key=server.fingerprint(key))[1] == "0"
    before = len(server.log)
    with pytest.raises(HostKeyError, match="is unknown") as refused:
        log_in(password_env="BOARD_PASSWORD")
    assert server.fingerprint("ed25519") in refused.value.fix
    with pytest.raises(HostKeyError, match="has changed"):
        log_in(password_env="BOARD_PASSWORD", host_key=server.fingerprint("user"))
    assert "password" not in server.log[before:]


def test_a_board_that_the_jump_host_cannot_reach(log_in):
    with pytest.raises(UnreachableError, match=r"through 127\.0\.0\.1"):
        log_in(host="behind", port=free_port())
