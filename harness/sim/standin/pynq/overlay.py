"""Overlays, with the metadata cache of pynq 3.0.1 and its faults."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from simulated_board import chip
from simulated_board.connection import ROOT

from .mmio import MMIO
from .pl_server.global_state import bitstream_hash, load_global_state
from .ps import Clocks

_CACHE = ROOT / "run/global_pl_state.json"
_SHUTDOWN_MANAGERS = ("dfx_axi_shutdown_manager", "pr_axi_shutdown_manager")


class PL:
    bitfile_name: str | None = None
    downloads = 0

    @staticmethod
    def reset(parser: Any = None) -> None:
        _CACHE.unlink(missing_ok=True)

    @staticmethod
    def shutdown() -> None:
        """It finds the loaded design's shutdown managers in the cache, and nowhere else."""
        if (ROOT / "sys/class/fpga_manager/fpga0/state").read_text().startswith("unknown"):
            PL.reset()
        if _CACHE.exists():
            for ip in load_global_state(_CACHE)["metadata"]["ip_dict"].values():
                if ip["type"] in _SHUTDOWN_MANAGERS:
                    MMIO(ip["phys_addr"]).write(0, 1)


class DefaultIP:
    def __init__(self, description: dict[str, Any]) -> None:
        self.mmio = MMIO(description["phys_addr"], description["addr_range"])
        self.read, self.write = self.mmio.read, self.mmio.write

    def __getattr__(self, name: str) -> Any:
        """pynq has more, such as `register_map` and drivers for other IP, all on registers."""
        if not name.startswith("_") and name != "mmio":
            chip.require_model(self.mmio.base_addr)
        raise AttributeError(f"The simulated board's pynq has no `{name}` for this IP")


class _Hierarchy:
    def __init__(self, ip_dict: dict[str, Any], prefix: str) -> None:
        self._ip_dict, self._prefix = ip_dict, prefix

    def __getattr__(self, name: str) -> Any:
        from .lib.dma import DMA

        path = self._prefix + name
        member: object
        if path in self._ip_dict:
            description = self._ip_dict[path]
            member = (DMA if description["type"] == "axi_dma" else DefaultIP)(description)
        elif any(other.startswith(f"{path}/") for other in self._ip_dict):
            member = _Hierarchy(self._ip_dict, f"{path}/")
        else:
            raise AttributeError(f"Could not find IP or hierarchy {name} in overlay")
        setattr(self, name, member)
        return member


class Bitstream:
    device = None
    """Drivers pass it to `allocate`, and there is only one."""

    def __init__(self, bitfile_name: str) -> None:
        self.bitfile_name = str(Path(bitfile_name).absolute())
        self._metadata: dict[str, Any] = {"ip_dict": {}}

    def download(self) -> None:
        file = Path(self.bitfile_name)
        (ROOT / "lib/firmware" / f"{file.stem}.bin").write_bytes(file.read_bytes())
        PL.shutdown()
        _CACHE.write_text(json.dumps({"bitfile": self.bitfile_name, "metadata": self._metadata}))
        chip.call("download", payload=file.read_bytes())
        PL.bitfile_name, PL.downloads = self.bitfile_name, PL.downloads + 1


class Overlay(Bitstream):
    def __init__(self, bitfile_name: str, download: bool = True, **_ignored: Any) -> None:
        super().__init__(bitfile_name)
        self._download = PL.downloads
        self._metadata = _metadata(Path(self.bitfile_name))
        self.ip_dict = self._metadata["ip_dict"]
        self._members = _Hierarchy(self.ip_dict, "")
        if download:
            self.download()

    def download(self) -> None:
        for index in range(4):
            name = f"fclk{index}"
            setattr(Clocks, f"{name}_mhz", self._metadata["clocks_mhz"].get(name, 100))
        super().download()
        for instance, path in self._metadata["processors"].items():
            if path.count("/") > 1:  # the real one does not find a processor inside a hierarchy
                raise KeyError(instance)
        self._download = PL.downloads

    def is_loaded(self) -> bool:
        return self._download == PL.downloads

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not self.is_loaded():
            raise RuntimeError("Overlay not currently loaded")
        return getattr(self._members, name)


def _metadata(bitstream: Path) -> dict[str, Any]:
    if not bitstream.is_file():
        raise OSError(f"Bitstream file {bitstream} does not exist.")
    if _CACHE.exists():
        # It compares with what the remembered path holds now, and never looks at the .hwh.
        try:
            cached = load_global_state(_CACHE)
        except (OSError, ValueError) as error:
            raise RuntimeError("Unable to parse metadata") from error
        if cached["hash"] == bitstream_hash(str(bitstream)) and "clocks_mhz" in cached["metadata"]:
            return dict(cached["metadata"])
    if not bitstream.with_suffix(".hwh").exists():
        raise RuntimeError("Unable to find metadata for bitstream")
    return dict(chip.call("metadata", payload=bitstream.with_suffix(".hwh").read_bytes()))
