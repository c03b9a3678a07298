"""The agent's requests. Each is a method of `Agent`, whose result makes the `done` message."""

from __future__ import annotations

import contextlib
import errno
import importlib
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, Iterator

from . import buffers, dma_mark, flashing, inventory, own_flashes, sensors, system, uploads
from .clocks import DesignClocks
from .drivers.base import Driver
from .hooks import blaming_user, load_hook
from .images import ImageStore
from .link import Link
from .lock import BoardLock
from .protocol import AgentError
from .streaming import HangError, Order, Stream, idle
from .worker import Worker

_RESTING_S = 2.0


class Agent:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._lock: BoardLock | None = None
        self._driver: Driver | None = None
        self._driver_of_the_fpga: Driver | None = None
        """Its buffers outlive its design, whose DMA may be writing to them until the next flash."""
        self._has_run = False
        self._worker = Worker()
        self._cut_short: type[Exception] | None = None
        """What ended the last stream, if its DMA has yet to be brought to rest."""
        self._sampler: sensors.Sampler | None = None
        self._traces: dict[str, Any] = {}
        self._clocks: DesignClocks | None = None
        link.last_act = self._restore_clocks
        self._payload, self._images = b"", ImageStore()

    def serve(self) -> None:
        for request, images in self._link.requests():
            self._payload, self._images = request.payload, images
            try:
                result = getattr(self, f"on_{request.op}")(**request.fields)
            except Exception as error:
                op, fields = "error", _explained(error, request.op).fields
                fields["traceback"] = traceback.format_exc()
            else:
                op, fields = "done", result or {}
            # A request that our own end cut short is neither done nor the design's failure.
            if not self._link.closed.is_set():
                self._link.send(op, **fields)
        try:
            self._bring_to_rest()
        finally:
            self._restore_clocks()

    def on_identify(self) -> dict[str, Any]:
        return system.identity()

    def on_clock(self) -> dict[str, float]:
        return {"time": time.monotonic()}

    def on_read_file(self, path: str) -> dict[str, Any]:
        return {"text": system.read_text(path)}

    def on_lock(self, holder: str, token: str) -> dict[str, Any]:
        self._lock = self._lock or BoardLock()
        return {"held_by": self._lock.try_take(holder, token)}

    def on_offer(self, key: str, hashes: dict[str, str]) -> dict[str, Any]:
        return {"missing": uploads.missing_files(key, hashes)}

    def on_store(self, key: str, name: str, sha256: str) -> None:
        uploads.store(key, name, sha256, self._payload)

    def on_flash(self, key: str, plan: dict[str, Any]) -> dict[str, Any]:
        self._bring_to_rest()
        self._restore_clocks()
        dma_mark.require_no_mark()
        self._driver = None
        self._worker.close()  # the old design's code may be stuck in it
        self._worker = Worker()
        folder = uploads.folder_of(key)
        os.chdir(folder)  # some versions of pynq drop a file into the working directory
        own_flashes.watch()
        overlay = None
        if plan["bitstream"]:
            overlay = flashing.load_overlay(folder / plan["bitstream"], plan["addresses"])
            self._driver_of_the_fpga = None
            buffers.start_afresh()
        clocks = self._clocks = DesignClocks(plan["clocks_mhz"], plan["asked_mhz"])
        clocks.set()
        own_flashes.take()
        if plan["id_register"]:
            _require_id(**plan["id_register"])
        if plan["setup"]:
            setup = load_hook(folder, *plan["setup"])
            with blaming_user("{}:{}".format(*plan["setup"]), folder):
                setup(overlay)
            _accept_reload(folder, plan, clocks)
        driver = _driver(plan["driver"], folder, overlay)
        if _accept_reload(folder, plan, clocks) and plan["setup"]:
            raise AgentError(
                "design",
                "The driver loaded the overlay again, which undid what `setup` had done.",
                "Let the driver do that work after it has loaded the overlay, and remove `setup`.",
            )
        clocks_mhz = clocks.read_back()
        self._driver, self._has_run = driver, False
        if plan["bitstream"]:
            self._driver_of_the_fpga = driver
        self._traces = flashing.flash_traces(list(clocks_mhz))
        # Linux would write the upload and pynq's copy to the SD card while idle power is measured.
        os.sync()
        return {
            "clocks_mhz": clocks_mhz,
            "makeable_mhz": clocks.makeable_mhz,
            "largest_batch": self._driver.largest_batch,
            "serves_each_image": not (self._driver.runs_alone or self._driver.blocks),
        }

    def on_run(self, **order: Any) -> dict[str, Any]:
        with self._flashed() as driver:
            stream = Stream(driver, self._images, Order(**order), self._link.send)
            dma_mark.set_mark()
            is_first_run, self._has_run = not self._has_run, True
            try:
                done = (
                    self._worker.do(stream.run, stream.require_in_time)
                    if driver.blocks
                    else stream.run()
                )
            except Exception as error:
                self._cut_short = type(error)
                if isinstance(error, HangError):
                    error.fields["is_first_image"] = is_first_run and order["total"] == 1
                raise
            if self._cut_short is None:
                dma_mark.clear_mark()
            return dict(done)

    def on_idle(self, seconds: float) -> dict[str, float]:
        with self._flashed() as driver:
            return idle(driver, seconds)

    def on_read_sensors(self, wanted: list[dict[str, Any]]) -> dict[str, Any]:
        return sensors.read_once(wanted)

    def on_inventory(self) -> dict[str, Any]:
        return inventory.take()

    def on_sample(self, wanted: list[dict[str, Any]]) -> None:
        """From now on sample just these sensors, which may be none."""
        if self._sampler:
            self._sampler.stop()
        self._sampler = sensors.Sampler(wanted, self._link.send) if wanted else None

    def _restore_clocks(self) -> None:
        clocks, self._clocks = self._clocks, None
        if clocks:
            clocks.restore()

    def _bring_to_rest(self) -> None:
        """Only before the next flash or the agent's end, so a debugger finds all as it was."""
        cut_short, self._cut_short = self._cut_short, None
        if cut_short is None or self._driver is None:
            return
        try:
            flashing.require_undisturbed(self._traces)
        except AgentError:  # those registers are gone, and a reboot would end the other's work
            dma_mark.clear_mark()
            return
        deadline = time.monotonic() + _RESTING_S
        while self._driver.is_moving_data():
            if time.monotonic() > deadline:
                return
            time.sleep(0.01)
        if cut_short is not HangError:  # a reset reaches the DMA, and not what it hung on
            dma_mark.clear_mark()

    @contextlib.contextmanager
    def _flashed(self) -> Iterator[Driver]:
        """Another's flash explains whatever went wrong, so its error replaces any other."""
        if self._driver is None:
            raise AgentError("rig", "No design is flashed.", "Flash one first.")
        flashing.require_undisturbed(self._traces)
        try:
            yield self._driver
        finally:
            if own_flashes.take():
                self._traces = flashing.flash_traces([])
                raise AgentError(
                    "design",
                    "The driver loaded a bitstream inside infer(), where that is timed, and "
                    "where neither the bitstream nor its clocks can be checked.",
                    "Load the overlay in the driver's __init__.",
                )
            flashing.require_undisturbed(self._traces)


def _accept_reload(folder: Path, plan: dict[str, Any], clocks: DesignClocks) -> bool:
    """Returns whether the user's code has loaded the overlay again, which it may do.

    It has to be the bitstream that the results name. pynq's load sets the clocks its own way, which
    can be faster than the design was built for, so they are set again.
    """
    loaded = [flash.bitstream for flash in own_flashes.take() if not flash.is_partial]
    if not loaded:
        return False
    if not plan["bitstream"]:
        raise AgentError(
            "design",
            f"The driver loaded {loaded[-1]}, and the design has `fpga = false`.",
            "Name that file as the design's `bitstream`, and remove `fpga`.",
        )
    flashing.require_same_bitstream(loaded[-1], folder / plan["bitstream"])
    clocks.set()
    return True


def _driver(spec: dict[str, Any], folder: Path, overlay: Any) -> Driver:
    module, name = spec["class"].split(":")
    driver_class = getattr(importlib.import_module(f".drivers.{module}", __package__), name)
    driver: Driver = driver_class(spec, folder, overlay)
    return driver


def _require_id(label: str, address: int, value: int) -> None:
    from pynq import MMIO

    actual = MMIO(address, 4).read(0)
    if actual != value:
        raise AgentError(
            "design",
            f"The ID register {label} reads {actual:#x}, and `id_register` expects {value:#x}.",
            "This is not the build that was meant: check the bitstream's path and the build job.",
        )


def _explained(error: Exception, op: str) -> AgentError:
    if isinstance(error, AgentError):
        return error
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"On the board, `{op}` raised {type(error).__name__}: {error}"
    if isinstance(error, ImportError):
        fix = (
            f"Root's login shell runs {sys.executable}. Use a PYNQ image, and let no profile "
            "put another Python before that of /etc/profile.d/pynq_venv.sh."
        )
    elif isinstance(error, OSError) and error.errno == errno.ENOSPC:
        fix = "Free some space on the board's SD card."
    elif "No Devices Found" in str(error):
        fix = "Check that /etc/profile.d/xrt_setup.sh on the board sets XILINX_XRT."
    elif "Root permissions" in str(error):
        fix = "Check that sudo on the board runs commands as root."
    elif isinstance(error, AttributeError) and "'device'" in str(error):
        fix = "pynq needs numpy below 2: undo the upgrade on the board, or write its image anew."
    else:
        cause += f" ({Path(place.filename).name}:{place.lineno})"
        return AgentError("rig", cause, "Look at the board's dmesg, which the run has saved.")
    return AgentError("setup", cause, fix)


def main() -> None:
    sys.setswitchinterval(0.0005)  # the thread that sees a batch end must not queue for the GIL
    threading.current_thread().name = "agent"
    link = Link()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: link.closed.set())
    try:
        Agent(link).serve()
    finally:
        os._exit(0)  # a hook's thread may never end, and must not keep the board locked
