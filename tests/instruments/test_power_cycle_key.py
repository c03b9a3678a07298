"""What a boards file has to say before a supply is switched, and recovery on a supply."""

from contextlib import closing

import pytest

from harness.config.lab import LabConfig
from harness.errors import SetupError, UsageError
from harness.session.lease import BoardLease, check_access
from harness.sim.supply import SimulatedSupply
from tests.instruments.test_scpi import Lamp

HMP = 'profile = "rs-hmp"'
ON_CHANNEL_1 = 'power_cycle = { instrument = "psu", channel = 1 }'


def lab_with(folder, board, instrument, resource="TCPIP::psu.example::5025::SOCKET"):
    if "labgrid" not in board:
        board = f'host = "a.example"\n{board}'
    (folder / "boards.toml").write_text(
        f'[boards.a]\n{board}\n[instruments.psu]\nresource = "{resource}"\n{instrument}\n'
    )
    return LabConfig(folder / "boards.toml")


@pytest.mark.parametrize(
    ("board", "instrument", "refusal"),
    [
        (ON_CHANNEL_1, "", "that has no `profile`"),
        ('power_cycle = { instrument = "psu" }', HMP, "none of its channels"),
        (ON_CHANNEL_1, 'profile = "yokogawa-wt310"', "no output to switch"),
        (
            ON_CHANNEL_1,
            HMP + '\noverride = { selected = "", independent = "" }',
            "lacks `selected`, `independent`",
        ),
        (
            ON_CHANNEL_1 + '\n[boards.b]\nhost = "b.example"\npower = [{ instrument = "psu" }]',
            HMP,
            "channel 1 also feeds boards.b",
        ),
        (
            ON_CHANNEL_1 + '\n[boards.b]\nhost = "${NOT_SET}"\npower = [{ instrument = "psu" }]',
            HMP,
            "channel 1 also feeds boards.b",
        ),
        (
            ON_CHANNEL_1 + '\n[boards.b]\nhost = "b.example"\npower = [{ instrument = "twin" }]',
            HMP + '\n[instruments.twin]\nresource = "TCPIP0::PSU.example::5025::SOCKET"',
            "channel 1 also feeds boards.b",
        ),
        (
            ON_CHANNEL_1 + '\nlabgrid = { coordinator = "c.example", tags = { board = "x" } }',
            HMP,
            "wired to one board",
        ),
    ],
)
def test_what_is_refused_before_anything_is_touched(tmp_path, board, instrument, refusal):
    with pytest.raises(UsageError, match=refusal):
        check_access(lab_with(tmp_path, board, instrument), "a")


@pytest.mark.parametrize(
    ("board", "instrument"),
    [
        ('power = [{ instrument = "psu" }]', ""),
        ('power_cycle = { instrument = "psu" }', 'profile = "generic"'),
        (f'{ON_CHANNEL_1}\n[boards.same]\nhost = "a.example"\n{ON_CHANNEL_1}', HMP),
        (f'{ON_CHANNEL_1}\n[boards.b]\nhost = "b.example"\n{ON_CHANNEL_1.replace("1", "2")}', HMP),
        (f'{ON_CHANNEL_1}\n[boards.b]\nhost = "${{NOT_SET_ANYWHERE}}"', HMP),
    ],
)
def test_what_is_accepted(tmp_path, board, instrument):
    assert check_access(lab_with(tmp_path, board, instrument), "a") is None


def test_recovery_leaves_a_bench_off_that_someone_switched_off(tmp_path):
    lamps = {1: Lamp(12.0), 2: Lamp(24.0)}
    with closing(SimulatedSupply("rs-hmp", lamps)) as supply:
        supply.set_master(False)
        lab = lab_with(tmp_path, ON_CHANNEL_1, HMP, supply.resource)
        with closing(BoardLease(lab, "a", 0, print)) as access:
            access.connect = lambda **_: pytest.fail("the supply was switched")
            with pytest.raises(SetupError, match="master switch off"):
                access.cycle_power()
    assert [lamp.is_powered for lamp in lamps.values()] == [False, False]
