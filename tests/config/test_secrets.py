"""What the boards file holds in variables, or as a password, shows in no message."""

import json
import random
import shlex
import string
import subprocess

import pytest

from harness import hidden
from harness.config.lab import LabConfig
from harness.record.provenance import gather_provenance
from harness.record.text import printable

WORD = "tr0ub4dor"


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(hidden, "_hidden", {})
    monkeypatch.setattr(hidden, "_names", set(hidden._names))
    yield
    hidden._pattern.cache_clear()


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a boards file that uses these variables."""

    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        command = json.dumps(["pdu", *(f"${{{name}}}" for name in variables)])
        path = tmp_path / "boards.toml"
        path.write_text(f"[boards.rack-17]\nsimulated = true\npower_cycle.command = {command}\n")
        LabConfig(path)

    return read


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("power_cycle", '{ command = "pdu admin:${X}" }', "cannot be text"),
        ("power_cycle", f'{{ command = "pdu admin {WORD}" }}', "a list in [ ]"),
        ("power_cycle", f'["pdu", "{WORD}"]', "should be a table"),
        ("power_cycle", f'{{ command = ["pdu", {WORD}] }}', "TOML"),
        ("password", f'"{WORD}"', "`password_env`"),
        ("pasword", f'"{WORD}"', "`password_env`"),
        ("password_env", f'"{WORD}"', "is not set"),
        ("user", f'{{ password = "{WORD}" }}', "cannot be this table"),
        ("port", '"${X}"', "the value of '${X}'"),
        ("port", f'"root:{WORD}@rack"', "root:***@rack"),
        ("key_file", '"keys/${X}"', "keys/${X}"),
        ("designs", '["${X}"]', "unknown design '${X}'"),
        ("console", f'"telnet://root:{WORD}@127.0.0.1:1"', "console"),
        ("jump", f'"ssh://root:{WORD}@[127.0.0.1]:no"', "root:***@"),
    ],
)
@pytest.mark.parametrize("by_option", [False, True], ids=["file", "set"])
def test_a_refusal_does_not_repeat_a_secret(
    tmp_path, harness, monkeypatch, key, value, shown, by_option
):
    monkeypatch.setenv("X", WORD)
    line = "" if by_option else f"{key} = {value}"
    (path := tmp_path / "boards.toml").write_text(f'[boards.b]\nhost = "127.0.0.1"\n{line}')
    options = [f"--set=boards.b.{key}={value}"] if by_option else []
    printed = harness("reserve", "--board=b", "--boards-file", path, *options)
    assert (printed.status, shown in printed.err) == (4, True), printed.err
    assert WORD not in printed.out + printed.err


@pytest.mark.parametrize(
    "words",
    [
        [f"--set=boards.b.anything={WORD}"],
        ["--set", f"boards.b.anything={WORD}"],
        ["--set", f"boards.b.password:{WORD}"],
        ["--set", "boards.b.password", WORD],
        ["--label", f"job={WORD}"],
    ],
)
def test_the_command_of_a_refused_run_has_no_values(tmp_path, words):
    command = gather_provenance(tmp_path, ["pytest", "suites", *words, "--board", "b"]).command
    assert WORD not in str(command)
    assert command[:2] + command[-2:] == ["pytest", "suites", "--board", "b"]


def test_ordinary_values_garble_nothing(read):
    read(
        PORT="22", OUTLET="1", CYCLES="500000", OUT="output", FAULT="swapped-channels",
        RACK="rack-17", COMMIT="0a1b2c3d4e", BOARD_PASSWORD="xilinx", PDU_PIN="123456",
    )  # fmt: skip
    text = (
        "test_fps[rack-17/finn] 1 of 22 images, 500000 cycles, 0.123456 W, the output DMA, "
        "Cause: swapped-channels, commit 0a1b2c3d4e, /home/xilinx"
    )
    assert printable(text) == text
    assert hidden.fully_masked("no outlet 1 at 122") == "no outlet ${OUTLET} at 122"


def test_any_password_is_masked_however_it_is_quoted_or_cut(read):
    draw = random.Random(0)
    alphabet = string.ascii_letters + string.digits + string.punctuation + " é"
    for number in range(50):
        password = "".join(draw.choices(alphabet, k=draw.randint(8, 30))).strip() + "x"
        read(**{f"PASSWORD_{number}": password})
        for spelled in (password, repr(password), json.dumps(password), shlex.quote(password)):
            shown = printable(f"-p{spelled}.")
            assert shown.replace("'", "").replace('"', "") == f"-p${{PASSWORD_{number}}}."
            assert printable(shown) == shown
    assert password[:6] not in printable("." * 24_994 + password + "." * 50_000)


def test_an_offered_command_works_when_it_is_pasted(read):
    read(DATA="/data/it's here", OUT="/builds/7")
    words = ["--dataset=/data/it's here/a b.npz", "/builds/7", "--set=x=${OUT}/a b", "$${OUT}"]
    line = hidden.shell_line(["printf", r"%s\n", *words])
    assert "/data" not in line and "/builds" not in line and printable(line) == line
    pasted = subprocess.run(line, shell=True, capture_output=True, text=True, check=True)
    assert pasted.stdout.splitlines() == words
