"""A design in the FPGA: its address map, with DMAs and plain memory behind it."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.config.board import Fault
from harness.designs.handoff import AddressRange, Ip
from harness.designs.kinds.axi_dma import AxiDmaInterface
from harness.designs.kinds.finn import FinnInterface
from harness.sim.axi_dma import axi_dmas
from harness.sim.ddr import Ddr
from harness.sim.fabric import Fabric, FabricEvents
from harness.sim.faults import with_faults
from harness.sim.iodma import InputDma, OutputDma, WeightDma
from harness.sim.logic import Logic, Memory
from harness.sim.registers import Device, Word
from harness.sim.shutdown_manager import SHUTDOWN_MANAGERS, ShutdownManager
from harness.sim.spec import FabricSpec
from harness.usercode import UserFunction


class BusError(Exception):
    """On a real board, such an access hangs or kills the system."""


class LoadedDesign:
    def __init__(
        self,
        spec: FabricSpec,
        faults: Collection[Fault],
        ddr: Ddr,
        events: FabricEvents,
    ) -> None:
        self._spec = spec
        self._windows = [(w, ip) for ip in spec.handoff.ips.values() for w in ip.windows.values()]
        self._words = {window: np.zeros(window.size // 4, np.uint32) for window, _ in self._windows}
        self._memory: Memory = {ip.name: self._words[ip.window] for _, ip in self._windows}
        self.logic = Logic(spec, faults, self._memory)
        self.answer = with_faults(self._answer, spec, faults)
        self.fabric = Fabric(spec, self.answer, events)
        self._weight_dmas: list[WeightDma] = []
        self.shutdown_managers = {
            ip.name: ShutdownManager() for _, ip in self._windows if ip.type in SHUTDOWN_MANAGERS
        }
        self._devices: dict[str, Device] = {**self._dma_models(ddr), **self.shutdown_managers}
        self._weights_read_ahead = False
        simulation = spec.config.simulation
        self._on_write = simulation.on_write and UserFunction(simulation.on_write)
        if register := spec.config.id_register:
            value = register.value if simulation.id_value is None else simulation.id_value
            self._memory[spec.handoff.ip(register.ip).name][register.offset // 4] = value

    def read(self, address: int, now: float) -> Word:
        window, ip = self._decode(address)
        if device := self._devices.get(ip.name):
            return device.read(address - window.base, now)
        return Word(int(self._words[window][(address - window.base) // 4]))

    def write(self, address: int, words: list[int], now: float) -> None:
        window, ip = self._decode(address)
        self._decode(address + 4 * len(words) - 4)
        for offset, word in zip(range(address - window.base, window.size, 4), words, strict=False):
            if device := self._devices.get(ip.name):
                device.write(offset, word, now)
                continue
            self._words[window][offset // 4] = word
            self._weights_read_ahead = True
            if self._on_write:
                self._on_write(self._memory, ip.name, offset, self._infer)

    def _infer(self, images: NDArray[Any]) -> NDArray[Any]:
        rows = np.asarray(images).reshape(-1, self._spec.input.values)
        return self.fabric.overclocking.spoil_rows(rows.tobytes(), self.logic.outputs(rows))

    def _decode(self, address: int) -> tuple[AddressRange, Ip]:
        for window, ip in self._windows:
            if window.base <= address < window.base + window.size:
                return window, ip
        raise BusError(f"nothing in the design answers at {address:#x}")

    def _dma_models(self, ddr: Ddr) -> dict[str, Device]:
        """The model of each DMA's registers, by the DMA's name."""
        spec, interface = self._spec, self._spec.interface
        if isinstance(interface, AxiDmaInterface):
            return axi_dmas(ddr, self.fabric, interface.send, interface.receive)
        if not isinstance(interface, FinnInterface):
            return {}
        output = OutputDma(ddr, self.fabric, spec.output.frame_bytes)
        self._weight_dmas = [WeightDma(ddr, stream) for stream in interface.weight_streams]
        source = InputDma(ddr, self.fabric, spec.input.frame_bytes, output, self._weight_dmas)
        devices: list[Device] = [source, output, *self._weight_dmas]
        return {dma.name: device for dma, device in zip(interface.dmas, devices, strict=True)}

    def _answer(self, frames: bytes) -> bytes:
        """With weights missing or wrong, the answers are all zeros."""
        answers, interface = self.logic.answer(frames), self._spec.interface
        weights = interface.runtime_weights if interface else ()
        written = (self._words[w.window].tobytes().startswith(w.content) for w in weights)
        if not (all(written) and all(dma.intact for dma in self._weight_dmas)):
            return bytes(len(answers))
        # The streamers read ahead, so the first image after a write still meets the old weights.
        stale = self._spec.output.frame_bytes if weights and self._weights_read_ahead else 0
        self._weights_read_ahead = False
        return bytes(stale) + answers[stale:]
