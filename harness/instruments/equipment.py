"""A board's instruments and power sources, as its table lists them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from harness.config.board import BoardConfig
from harness.config.instrument import InstrumentConfig, Outlet
from harness.config.lab import LabConfig
from harness.errors import Problems, UsageError
from harness.instruments.profile import Profile, load_profile
from harness.instruments.scpi import Instrument


def check_equipment(lab: LabConfig, name: str) -> None:
    """All that can be told without touching anything."""
    problems, board = Problems(), lab.board(name)
    if board.labgrid and not board.labgrid.place and (board.outlets or board.power_cycle):
        problems.add(
            f"boards.{name} takes any labgrid place with its tags, and its instrument or "
            "`power_cycle` is wired to one board.",
            "Give its `labgrid` table that board's `place`.",
        )
    for outlet in board.outlets:
        with problems.gathering():
            config = lab.instrument(outlet.instrument)
            profile = load_profile(outlet.instrument, config)
            place = f"boards.{name} names the instrument {outlet.instrument}"
            if outlet.channel > profile.channels:
                problems.add(
                    f"{place} and its channel {outlet.channel}; the profile has "
                    f"{profile.channels}.",
                    "Correct `channel`, or the instrument's `profile`.",
                )
            if config.simulated and board.is_remote:
                problems.add(f"{place}, which is simulated.", "Name the one that feeds this board.")
            if outlet is board.power_cycle:
                _check_switch(lab, name, outlet, profile)
    problems.raise_any()


def _check_switch(lab: LabConfig, name: str, outlet: Outlet, profile: Profile) -> None:
    """No default decides what gets switched off."""
    config, table = lab.instrument(outlet.instrument), f"[instruments.{outlet.instrument}]"
    place = f"boards.{name} names the instrument {outlet.instrument} to cycle its power"
    if "profile" not in config.model_fields_set:
        raise UsageError(
            f"{place}, and that has no `profile`.",
            f'Set it in {table}. "generic" is only for a supply with a single channel.',
        )
    if not (profile.output_on or profile.output_off):
        raise UsageError(f"{place}, and that has no output to switch.", "Name a supply.")
    if lacking := profile.lacks_for_switching:
        raise UsageError(
            f"{place}, and its profile lacks {', '.join(f'`{key}`' for key in lacking)}.",
            "Add what is lacking, as docs/power.md describes, or use a shipped profile.",
        )
    if profile.channels > 1 and "channel" not in outlet.model_fields_set:
        raise UsageError(f"{place}, and none of its channels.", "Add `channel` to `power_cycle`.")
    for other, its_outlet in _outlets_on(lab, outlet.instrument):
        if (
            _whereabouts(lab, other) != _whereabouts(lab, name)
            and its_outlet.channel == outlet.channel
        ):
            raise UsageError(
                f"{place}, and its channel {outlet.channel} also feeds boards.{other}.",
                "Give each board a channel of its own, or remove `power_cycle`.",
            )


def _whereabouts(lab: LabConfig, name: str) -> object:
    """Two tables may describe one board. One that awaits a variable is taken for another."""
    try:
        board = lab.board(name)
    except UsageError:
        return name
    return board.host, board.port, board.jump, board.labgrid


def _outlets_on(lab: LabConfig, instrument: str) -> Iterator[tuple[str, Outlet]]:
    """Every board's, by whatever name. A simulated instrument is one board's alone."""
    resource = _canonical(lab.instrument(instrument).resource)
    for name in lab.board_names if resource else ():
        for outlet in lab.outlets(name):
            with suppress(UsageError):  # an instrument that awaits a variable cannot be compared
                if _canonical(lab.instrument(outlet.instrument).resource) == resource:
                    yield name, outlet


def _canonical(resource: str | None) -> str | None:
    """VISA lets parts of an address be left out, and ignores case."""
    if resource is None:
        return None
    from pyvisa import rname

    try:
        return rname.to_canonical_name(resource.upper())
    except rname.InvalidResourceName:  # an alias of the user's VISA library
        return resource.upper()


def simulated_instruments(lab: LabConfig, board: BoardConfig) -> dict[str, InstrumentConfig]:
    configs = {outlet.instrument: lab.instrument(outlet.instrument) for outlet in board.outlets}
    return {name: config for name, config in configs.items() if config.simulated}


def open_instrument(lab: LabConfig, name: str, simulated: Mapping[str, str]) -> Instrument:
    """`simulated` has the resources of those that were started with the board."""
    config = lab.instrument(name)
    resource, profile = config.resource or simulated[name], load_profile(name, config)
    # A board that only switches it needs the line too, and USB has just one.
    shared = lab.is_shared(name) or len({board for board, _ in _outlets_on(lab, name)}) > 1
    return Instrument(name, resource, config, profile, shared=shared)
