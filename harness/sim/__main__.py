"""The simulated board's process. It lives until its parent closes its standard input, or dies."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from harness.sim.machine import Machine
from harness.sim.process import Served, Start
from harness.sim.root_folder import root_folder
from harness.sim.supply import SimulatedSupply


def _obey_signals(actions: dict[int, Callable[[], None]]) -> None:
    """In a thread, since a signal that another thread catches does not wake the main one."""
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    for number in actions:
        signal.signal(number, lambda *_: None)

    def obey() -> None:
        while True:
            if action := actions.get(os.read(heard, 1)[0]):
                action()

    threading.Thread(target=obey, daemon=True).start()


def _serve(root: Path, start: Start, orders: IO[bytes], replies: IO[bytes]) -> None:
    def reply(value: Any) -> None:
        pickle.dump(value, replies)
        replies.flush()

    machine = Machine(root, start.board, start.password, sudo_asks=start.sudo_asks, port=start.port)
    # The board's `reboot` and its `cycle-power` switch are scripts that send these.
    _obey_signals({signal.SIGUSR1: machine.reboot, signal.SIGUSR2: machine.cycle_power})
    resources = {}
    for name, config in start.instruments.items():
        loads = {
            outlet.channel: machine for outlet in start.board.outlets if outlet.instrument == name
        }
        resources[name] = SimulatedSupply(str(config.profile), loads, config.faults).resource
    try:
        server, console = machine.server, machine.console.url
        reply(Served(server.port, server.host_key.fingerprint, root, console, resources))
        with suppress(EOFError):
            while True:
                spec = pickle.load(orders)
                machine.hardware.specs[spec.bitstream_sha256] = spec
                reply(None)
    finally:
        machine.server.go_down()


def main() -> None:
    sys.setswitchinterval(0.0002)  # a register read must not queue behind SSH for the GIL
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    orders, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the user's hooks may print
    endings = (SystemExit, BrokenPipeError, EOFError, pickle.UnpicklingError)
    with suppress(*endings), root_folder() as root:
        _serve(root, pickle.load(orders), orders, replies)
    os._exit(0)


if __name__ == "__main__":
    main()
