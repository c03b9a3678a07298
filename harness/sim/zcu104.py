"""What the simulated board is without a user's recording: a stock ZCU104.

The volts, amperes and watts are those of the board in PYNQ's notebook zcu104_pmbus.ipynb. Which
files exist follows Linux's drivers/hwmon/pmbus, and the output of `sensors` on a real board
(linux-hwmon list, 2020-04-09). The regulators' input power and the temperatures are assumed.
"""

from typing import NamedTuple

from harness.config.board import BoardConfig
from harness.config.recording import Chip, Recording, Versions, read_recording
from harness.designs.bitstream import same_part
from harness.designs.stand_in import ZCU104_PART
from harness.sim.draw import IDLE_W

REGULATOR_EFFICIENCY = 0.85


class _Page(NamedTuple):
    volts: float
    amperes: float
    watts: float


# Outputs C and D of the chip at 0x43 are joined, and its fourth page does not answer.
_REGULATORS: dict[int, tuple[_Page | None, ...]] = {
    0x44: (
        _Page(3.304, 0.625, 2.0),
        _Page(1.125, 0.218, 0.21875),
        _Page(5.0, 0, 0),
        _Page(0.156, 10.187, 0.03125),
        _Page(0.835, 0.039, 0.03125),
    ),
    0x43: (
        _Page(0.851, 4.375, 3.5),
        _Page(1.804, 0.328, 0.5625),
        _Page(1.203, 0.234, 0.28125),
        None,
        _Page(0.898, 0.128, 0.109375),
    ),
}
_INPUT_VOLTS = 12.113
_PS_CELSIUS, _PL_CELSIUS = 41.0, 42.0
_AMS_OFFSET, _AMS_SCALE = -36058, 7.771514892


def recording_of(board: BoardConfig) -> Recording:
    """A board with another part has no sensors, since nothing is known of them."""
    config, versions = board.simulator, Versions(kernel="simulated", image="Simulated PYNQ image")
    if config.recording:
        return read_recording(config.recording)
    if board.part and not same_part(board.part, ZCU104_PART):
        return Recording(format=1, board=f"{board.part} board", versions=versions, hwmon=(), iio=())
    is_mainline = config.kernel == "mainline"
    regulators = [_irps5401(address, is_mainline=is_mainline) for address in _REGULATORS]
    return Recording(
        format=1,
        board="ZCU104",
        versions=versions,
        hwmon=(*regulators, _ina226(is_mainline=is_mainline)),
        iio=(_die_monitor(is_mainline=is_mainline),),
    )


def _irps5401(address: int, *, is_mainline: bool) -> Chip:
    """A label has its page's number. The files of a kind are numbered on, inputs first.

    The mainline driver declares five pages, each with an input, whether they answer or not. PYNQ's
    kernel has the generic driver, which asks each page, and takes an input from the first alone.
    """
    outputs = {str(number): page for number, page in enumerate(_REGULATORS[address], 1)}
    inputs = {number: _input_of(page) if page else None for number, page in outputs.items()}
    if not is_mainline:
        outputs = {number: page for number, page in outputs.items() if page}
        inputs = {"": inputs["1"]}
    labels: dict[str, str | None] = {}
    values: dict[str, float | None] = {}
    for kind, letter, quantity, scale in (
        ("in", "v", "volts", 1e3),
        ("curr", "i", "amperes", 1e3),
        ("power", "p", "watts", 1e6),
    ):
        channels = {f"{letter}in{number}": page for number, page in inputs.items()}
        channels |= {f"{letter}out{number}": page for number, page in outputs.items()}
        channels.pop("iin5", None)  # the fifth output is a linear regulator, which lacks it
        for index, (label, page) in enumerate(channels.items(), 1):
            labels[f"{kind}{index}_label"] = label
            values[f"{kind}{index}_input"] = (
                round(getattr(page, quantity) * scale) if page else None
            )
    return Chip(chip="irps5401", address=address, labels=labels, values=values)


def _input_of(output: _Page) -> _Page:
    watts = output.watts / REGULATOR_EFFICIENCY
    return _Page(_INPUT_VOLTS, watts / _INPUT_VOLTS, watts)


def _ina226(*, is_mainline: bool) -> Chip:
    """The vendor's kernel shows it through the IIO bridge: no address, and the shunt as in1."""
    bus_mv, milliamperes = round(1e3 * _INPUT_VOLTS), round(1e3 * IDLE_W / _INPUT_VOLTS)
    values = {"power1_input": round(1e6 * IDLE_W), "curr1_input": milliamperes}
    if not is_mainline:
        return Chip(chip="ina226", values={**values, "in1_input": 5, "in2_input": bus_mv})
    native = {"in0_input": 6, "in1_input": bus_mv, "update_interval": 35, "shunt_resistor": 5000}
    return Chip(chip="ina226", address=0x40, values={**values, **native})


def _die_monitor(*, is_mainline: bool) -> Chip:
    stems = ("in_temp7", "in_temp20") if is_mainline else ("in_temp0_ps_temp", "in_temp2_pl_temp")
    values: dict[str, float | None] = {}
    for stem, celsius in zip(stems, (_PS_CELSIUS, _PL_CELSIUS), strict=True):
        values[f"{stem}_raw"] = round(celsius * 1000 / _AMS_SCALE) - _AMS_OFFSET
        values[f"{stem}_offset"], values[f"{stem}_scale"] = _AMS_OFFSET, _AMS_SCALE
    return Chip(chip="xilinx-ams" if is_mainline else "ams", values=values)
