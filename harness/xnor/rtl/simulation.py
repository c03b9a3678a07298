"""A running Verilator model, which takes images as a DMA would send them."""

import os
import struct
import subprocess
import tempfile
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.errors import DesignError, SetupError, UsageError
from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.folder import put_files
from harness.xnor.rtl.top import Sources
from harness.xnor.rtl.verilator import Model

_PATIENCE_IN_LATENCIES = 4
_STALL_IN_LATENCIES = 2
_GENERATE_AGAIN = "If the design's `rtl` folder is old or was edited, generate it again."


class _Ending(IntEnum):
    COMPLETE = 0
    WAS_RESET = 1
    HUNG = 2
    WITHDREW_A_BEAT = 3


class Transfer(NamedTuple):
    answers: bytes
    cycles: NDArray[np.uint64]
    """For each image, from the first input beat to the last beat of its answer."""


class Simulation:
    """Its state lasts from one transfer to the next. The testbench gives up on a hung design."""

    def __init__(
        self, model: Model, sources: Sources, blueprint: Blueprint, waveform: Path | None = None
    ) -> None:
        """A traced model needs `waveform`, the VCD file to write."""
        self._blueprint = blueprint
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryDirectory(prefix="harness-rtl-") as folder:
            put_files(Path(folder), sources)
            self._process = subprocess.Popen(
                [model.program],
                cwd=folder,
                env=os.environ | {"WAVEFORM": str(waveform.absolute())} if waveform else None,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
            try:
                self._check_start()
            except BaseException:
                self.close()
                raise

    def transfer(self, frames: bytes, *, stall_seed: int | None = None) -> Transfer:
        """One packet of whole images. With a seed, both streams stall at random."""
        return self._exchange(frames, stall_seed, reset_after=0)

    def interrupt(self, frames: bytes, cycles: int) -> None:
        """Begin a transfer, and reset the accelerator so many cycles into it."""
        self._exchange(frames, None, reset_after=cycles)

    def displayed(self) -> str:
        """All that the Verilog and Verilator have printed so far."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout, self._log)):
            with suppress(BrokenPipeError):
                pipe.close()

    def _check_start(self) -> None:
        wanted = (self._blueprint.input.beat_bytes, self._blueprint.output.beat_bytes)
        try:
            widths = struct.unpack("=2Q", self._read(16))
        except SetupError:
            if ".mem" not in self._printed():
                raise
            widths = wanted
        if complaint := self._printed():
            raise UsageError(f"The RTL's tables cannot be read: {complaint}", _GENERATE_AGAIN)
        if widths != wanted:
            raise UsageError(
                f"The RTL's streams have beats of {widths[0]} and {widths[1]} bytes, and the "
                f"design's have {wanted[0]} and {wanted[1]}.",
                _GENERATE_AGAIN,
            )

    def _exchange(self, frames: bytes, stall_seed: int | None, reset_after: int) -> Transfer:
        given, sent = self._blueprint.input, self._blueprint.output
        images = len(frames) // (given.beats * given.beat_bytes)
        latency = self._blueprint.pipeline.timing.latency
        longest_stall = 0 if stall_seed is None else _STALL_IN_LATENCIES * latency
        patience = _PATIENCE_IN_LATENCIES * latency
        order = (images, given.beats, sent.beats, patience, longest_stall, reset_after)
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(struct.pack("=7Q", *order, stall_seed or 0) + frames)
            self._process.stdin.flush()
        ending, beats = struct.unpack("=2Q", self._read(16))
        cycles, tlast = np.frombuffer(self._read(16 * beats), np.uint64).reshape(-1, 2).T
        answers = self._read(beats * sent.beat_bytes)

        place = f"in the answer to image {beats // sent.beats} of a transfer of {images}"
        if ending == _Ending.HUNG:
            raise DesignError(
                f"The RTL hung {place}: no beat moved in {patience:,} cycles.", _GENERATE_AGAIN
            )
        if ending == _Ending.WITHDREW_A_BEAT:
            raise DesignError(
                f"The RTL changed a beat that was waiting for TREADY, {place}.", _GENERATE_AGAIN
            )
        packet = sent.beats * (1 if self._blueprint.ends_packet_at_each_image else images)
        wrong = np.flatnonzero(tlast != (np.arange(1, beats + 1) % packet == 0))
        if len(wrong):
            raise DesignError(
                f"The RTL's TLAST is {tlast[wrong[0]]} on output beat {wrong[0] + 1}, and a packet "
                f"has {packet} beats.",
                _GENERATE_AGAIN,
            )
        return Transfer(answers, cycles[sent.beats - 1 :: sent.beats])

    def _read(self, size: int) -> bytes:
        assert self._process.stdout
        data = self._process.stdout.read(size)
        if len(data) < size:
            raise SetupError(
                f"The Verilator model stopped. {self._printed()}",
                "Check that this machine is not out of memory.",
            )
        return data

    def _printed(self) -> str:
        return self.displayed().strip().partition("\n")[0]
