"""The chip beneath pynq: the FPGA manager, the register bus and DDR, served on a Unix socket.

It outlives each process on the board, as hardware does. `standin/simulated_board` is the other end.
"""

import json
import struct
import threading
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness.agent.protocol import SIMULATOR_FOLDER
from harness.config.board import BoardConfig
from harness.designs.bitstream import parse_bitstream, same_part
from harness.designs.handoff import PROCESSORS, parse_handoff
from harness.sim.board_clock import BoardClock
from harness.sim.clocks import ClockRegisters
from harness.sim.ddr import Ddr
from harness.sim.draw import BUSY_RISE_W, Draw
from harness.sim.fabric import FabricEvents, StillComputing
from harness.sim.loaded import BusError, LoadedDesign
from harness.sim.registers import Word
from harness.sim.rootfs import HARDWARE_SOCKET, KERNEL_LOG, replace_file
from harness.sim.spec import FabricSpec

_SLOW_CLOCK = 0.75
_HIGH_POWER_RISE_W = 3.0
_LONGEST_STEADY_S = 0.1  # another process may write
_LOOK_AGAIN_S = 0.2  # a flash or a reset may have ended the wait
_FPGA_STATE = "sys/class/fpga_manager/fpga0/state"
_PARTS_WITH_HIGH_MEMORY = ("xczu9eg", "xck26")  # the ZCU102 and the KV260 have 4 GiB
_OF_THE_CLOCK = ("time", "hold_clock", "advance_clock", "release_clock")


class _Process:
    """One of the board's. What it holds is freed when it ends."""

    def __init__(self) -> None:
        self.buffers: set[int] = set()


class Hardware:
    def __init__(
        self, root: Path, board: BoardConfig, part: str, in_mid_stream: Callable[[], None]
    ) -> None:
        self._in_mid_stream = in_mid_stream
        self._root, self._faults, self._part = root, board.faults, part
        self._status = root / SIMULATOR_FOLDER[1:]
        self.clock = BoardClock()
        self._ddr = Ddr(
            board.simulator.cma_address,
            board.simulator.cma_mib << 20,
            has_high_memory=any(same_part(part, other) for other in _PARTS_WITH_HIGH_MEMORY),
        )
        self._most_cma_free = (board.simulator.cma_free_mib or board.simulator.cma_mib) << 20
        self._clocks = ClockRegisters()
        self._design: LoadedDesign | None = None
        self._bus = threading.Lock()
        self._listener = Listener(str(root / HARDWARE_SOCKET), "AF_UNIX", backlog=8)
        self.draw = Draw(has_bursts="power-bursts" in board.faults)
        self.specs: dict[str, FabricSpec] = {}
        self._write_meminfo()

    def serve(self) -> None:
        while True:
            threading.Thread(
                target=self._serve, args=[self._listener.accept()], daemon=True
            ).start()

    def reset(self) -> None:
        with self._bus:
            self._unload()
            self._clocks = ClockRegisters()
            replace_file(self._root / _FPGA_STATE, "unknown\n")

    def _serve(self, connection: Connection) -> None:
        """Writes are posted, as on AXI: they get no reply, and an error waits for the next one."""
        process, trouble = _Process(), None
        with connection, suppress(EOFError, OSError):
            while True:
                head, _, payload = connection.recv_bytes().partition(b"\n")
                op, wants_reply, arguments = json.loads(head)
                result = None
                try:
                    result = self._obey(op, process, payload, arguments)
                except Exception as error:
                    trouble = trouble or f"simulated board: {error}"
                if wants_reply:
                    value, data = (None, result) if isinstance(result, bytes) else (result, b"")
                    # Any thread may ask the time, and an error is for the one that uses the chip.
                    told, trouble = (None, trouble) if op in _OF_THE_CLOCK else (trouble, None)
                    connection.send_bytes(json.dumps([told, value]).encode() + b"\n" + data)
        self.clock.release(process)
        with self._bus, suppress(OSError):
            for address in list(process.buffers):
                self._on_free(process, b"", address)

    def _obey(self, op: str, process: _Process, payload: bytes, arguments: list[Any]) -> Any:
        obey = getattr(self, f"_on_{op}")
        if op in _OF_THE_CLOCK:
            return obey(process, *arguments)
        while True:
            try:
                with self._bus:
                    return obey(process, payload, *arguments)
            except StillComputing as delay:
                wait([delay.answers], _LOOK_AGAIN_S)

    def _on_time(self, _process: _Process) -> float:
        return self.clock.now()

    def _on_hold_clock(self, process: _Process) -> float:
        return self.clock.hold(process)

    def _on_advance_clock(self, _process: _Process, to: float) -> None:
        self.clock.advance(to)

    def _on_release_clock(self, process: _Process, at: float) -> None:
        self.clock.advance(at)
        self.clock.release(process)

    def _on_read(self, _process: _Process, _payload: bytes, address: int, when: float) -> Word:
        """`when` is the time of the thread that asks, as it is for a write."""
        if self._clocks.covers(address):
            return Word(self._clocks.read(address), when)
        value, steady_until = self._loaded().read(address, when)
        return Word(value, min(steady_until, when + _LONGEST_STEADY_S))

    def _on_write(self, _process: _Process, payload: bytes, address: int, when: float) -> None:
        words = list(struct.unpack(f"<{len(payload) // 4}I", payload))
        if self._clocks.covers(address):
            self._clocks.write(address, words[0])
        else:
            self._loaded().write(address, words, when)

    def _on_allocate(self, process: _Process, _payload: bytes, size: int) -> int | None:
        if (address := self._ddr.allocate(size)) is not None:
            process.buffers.add(address)
            self._write_meminfo()
        return address

    def _on_free(self, process: _Process, _payload: bytes, address: int) -> None:
        process.buffers.discard(address)
        self._ddr.free(address)
        self._write_meminfo()

    def _on_flush(self, _process: _Process, payload: bytes, address: int) -> None:
        self._memory(address, len(payload))[:] = payload

    def _on_invalidate(self, _process: _Process, _payload: bytes, address: int, size: int) -> bytes:
        return bytes(self._memory(address, size))

    def _on_metadata(self, _process: _Process, payload: bytes) -> dict[str, Any]:
        """The .hwh as pynq presents it. The stand-in has no parser of its own."""
        handoff = parse_handoff("The .hwh", payload)
        # Since 3.0, pynq keeps only the last of a core's register interfaces.
        ips = {
            ip.name: {
                "phys_addr": window.base,
                "addr_range": window.size,
                "type": ip.type,
                "parameters": ip.parameters,
            }
            for ip in handoff.ips.values()
            for window in ip.windows.values()
        }
        processors = {
            module.attrib["INSTANCE"]: module.get("FULLNAME", "")
            for module in ElementTree.fromstring(payload).iter("MODULE")
            if module.get("MODTYPE") in PROCESSORS
        }
        return {"ip_dict": ips, "clocks_mhz": handoff.clocks_mhz, "processors": processors}

    def _on_download(self, _process: _Process, payload: bytes) -> None:
        state = self._root / _FPGA_STATE
        managers = self._design.shutdown_managers if self._design else {}
        were_shut_down = {name: manager.is_shut_down for name, manager in managers.items()}
        replace_file(self._status / "shut_down_before_flash", json.dumps(were_shut_down))
        self._unload()
        replace_file(state, "write error\n")
        self.log("fpga_manager fpga0: writing a bitstream to Xilinx ZynqMP FPGA Manager")
        if "flash-failure" in self._faults:
            self.log("fpga_manager fpga0: Error while writing image data to FPGA")
            raise BusError("the FPGA did not take the bitstream")
        bitstream = parse_bitstream("The bitstream", payload)
        if not same_part(bitstream.part, self._part):
            raise BusError(f"the bitstream is for {bitstream.part}, not {self._part}")
        if spec := self.specs.get(bitstream.sha256):  # any other gives a fabric with nothing in it
            self._design = self._load(spec)
        logic = self._design.logic if self._design else None
        replace_file(self._status / "fabric", f"{logic.description if logic else 'empty'}\n")
        replace_file(self._status / "fabric_kind", f"{logic.kind if logic else 'empty'}\n")
        cycles = spec.timing.interval if spec and spec.keeps_its_timing and spec.timing else ""
        replace_file(self._status / "cycles_per_image", f"{cycles}\n")
        model = "none" if spec and not spec.has_register_model else ""
        replace_file(self._status / "register_model", f"{model}\n")
        replace_file(self._status / "driver_replaced", "\n")
        replace_file(state, "operating\n")

    def _on_replace_driver(self, _process: _Process, _payload: bytes, reason: str) -> None:
        replace_file(self._status / "driver_replaced", f"{reason}\n")

    def _on_answer(self, _process: _Process, payload: bytes) -> bytes:
        """In place of a user's driver that needs what the simulator has no model of."""
        return self._loaded().answer(payload)

    def _unload(self) -> None:
        if self._design:
            self._design.fabric.stop()
            self._design.logic.stop()
        self._design = None
        self.draw.stop_loads(self.clock.now())

    def log(self, line: str) -> None:
        with (self._root / KERNEL_LOG).open("a") as log:
            log.write(f"[{self.clock.now():12.6f}] {line}\n")

    def _load(self, spec: FabricSpec) -> LoadedDesign:
        index, factor = spec.clock
        if "slow-clock" in self._faults:
            built_for_hz = spec.handoff.clocks_mhz.get(f"fclk{index}", 100) * 1e6
            self._clocks.ceilings_hz = {index: built_for_hz * _SLOW_CLOCK}
        rise_w = _HIGH_POWER_RISE_W if "high-power" in self._faults else BUSY_RISE_W

        def clock_hz() -> float:
            return self._clocks.hertz(index) * factor

        def on_busy(start: float, end: float) -> None:
            self.draw.add_load(start, end, rise_w * clock_hz() / 100e6)

        def in_mid_stream() -> None:
            if "dma-hang" in self._faults:
                self._loaded().fabric.hang()
            if "throttling" in self._faults:
                self._loaded().fabric.throttle()
            self._in_mid_stream()

        events = FabricEvents(clock_hz, on_busy, in_mid_stream, self.log)
        return LoadedDesign(spec, self._faults, self._ddr, events)

    def _loaded(self) -> LoadedDesign:
        if self._design is None:
            raise BusError("the FPGA holds no design that the simulator was started with")
        return self._design

    def _memory(self, address: int, size: int) -> memoryview:
        if (view := self._ddr.view(address, size)) is None:
            raise BusError(f"the buffer at {address:#x} has been freed")
        return view

    def _write_meminfo(self) -> None:
        # What the page cache has borrowed is not shown as free, and still can be allocated.
        free = min(self._ddr.free_bytes, self._most_cma_free)
        sizes = {"MemTotal": 2 << 30, "CmaTotal": self._ddr.size, "CmaFree": free}
        lines = (f"{name}: {size >> 10:>14} kB\n" for name, size in sizes.items())
        replace_file(self._root / "proc/meminfo", "".join(lines))
