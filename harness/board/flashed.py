"""A design that is flashed on a board."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.agent.protocol import SIMULATOR_FOLDER, Message
from harness.board.batch_time import BatchTime, find_batch_time
from harness.board.batches import Answered, BatchReader, Rows
from harness.board.connection import BoardConnection
from harness.board.flash_plan import files_to_upload, flash_plan
from harness.cache import content_key
from harness.designs.design import Design
from harness.designs.host_side import require_fit
from harness.errors import UsageError
from harness.record.rehearsal import RehearsalGap

_CHUNK_BYTES = 256 << 10
_FLASH_PATIENCE_S = 120
_LINK_PATIENCE_S = 45
_TRIAL_IMAGES = 64


class Streamed(NamedTuple):
    rows: Rows
    pass_s: float
    """From the request until the last answer of the pass had left the board, on its clock."""


def _ignore(_anything: object) -> None:
    pass


class FlashedDesign:
    def __init__(
        self,
        board: BoardConnection,
        design: Design,
        known: BatchTime | None = None,
        *,
        clock_mhz: float | None = None,
    ) -> None:
        """What is `known` from an earlier flash spares the trial batches."""
        self.board, self.design, self.asked_mhz = board, design, clock_mhz
        key = _upload(board, files_to_upload(design))
        plan = flash_plan(design, clock_mhz)
        flashed = board.agent.request("flash", key=key, plan=plan, patience_s=_FLASH_PATIENCE_S)
        self.clock_mhz = design.clock_mhz(flashed["clocks_mhz"])
        self.makeable_mhz: list[float] = flashed["makeable_mhz"]
        """The clocks that the board's dividers can make. It is empty unless one was asked for."""
        self.capacity: int = flashed["largest_batch"]
        """The most images that the buffers and the DMA take at once."""
        self.serves_each_image: bool = flashed["serves_each_image"]
        """The agent starts a transfer for each image, and not one for a batch."""
        self.spoiled = False
        """A run of it failed, so its state is unknown until it is flashed again."""
        self.fabric = self._of_the_fabric("fabric")
        self.fabric_kind = self._of_the_fabric("fabric_kind")
        """What computes the answers on a simulated board. None on a real one."""
        cycles = self._of_the_fabric("cycles_per_image")
        self.paced_fps = self.clock_mhz * 1e6 / int(cycles) if cycles and self.clock_mhz else None
        """The true rate of a simulated fabric that has one."""
        self.calibrated = known
        if design.needs_flush_after_flash:
            # FINN's weight streamers have read ahead; one inference flushes out the old values.
            self.send_one(self._blank_image())

    def __repr__(self) -> str:
        return f"<FlashedDesign {self.board.name}/{self.design.name}>"

    @property
    def rehearsal_gap(self) -> RehearsalGap | None:
        """It is read anew each time, since a driver may be replaced at any of its batches."""
        if self._of_the_fabric("register_model") != "none":
            return None
        reason = self._of_the_fabric("driver_replaced")
        return RehearsalGap(driver_replaced=reason or None)

    def infer(
        self,
        images: NDArray[Any],
        *,
        batch: int | None = None,
        on_rows: Callable[[Rows], None] = _ignore,
    ) -> NDArray[Any]:
        """The board's own outputs for preprocessed images: a row of scores, or the class, each."""
        images = np.asarray(images)
        if images.shape[1:] != self.design.golden.image_shape or not len(images):
            raise UsageError(
                f"infer() got {images.shape}, not N images of {self.design.golden.image_shape}.",
                "Pass a batch from dataset.pixels(design.preprocess).",
            )
        self.require_room_for(batch)
        require_fit(
            self.design.golden.input_type, images, [f"image {n}" for n in range(len(images))]
        )
        batches: list[Answered] = []
        size = batch or self.largest_batch
        self.stream(images, min(size, len(images)), batches.append, on_rows=on_rows)
        return np.concatenate([each.outputs for each in batches])

    def send_one(self, pixels: NDArray[Any]) -> None:
        """Runs the first of these images with no trial batches before it, and drops the answer."""
        self.stream(pixels[:1], 1, _ignore, expected=self.calibrated or self._declared_time())

    def require_room_for(self, batch: int | None) -> None:
        if batch is not None and not 1 <= batch <= self.capacity:
            raise UsageError(f"A batch of {batch} cannot run.", f"Use 1 to {self.capacity}.")

    @property
    def batch_time(self) -> BatchTime:
        self.calibrate(self._blank_image(), _ignore)
        assert self.calibrated is not None
        return self.calibrated

    @property
    def largest_batch(self) -> int:
        """As many images as take half a second, if the buffers and the DMA hold them."""
        return min(self.capacity, self.batch_time.usual_batch)

    def calibrate(self, pixels: NDArray[Any], on_answers: Callable[[Answered], None]) -> float:
        """Finds its speed by trial, so that no declared figure can mislead. Returns their time."""
        times: list[float] = []

        def seconds_for(size: int, expected: BatchTime) -> float:
            few = pixels[: min(size, _TRIAL_IMAGES)]
            (row,) = self.stream(few, size, on_answers, count=size, expected=expected).rows
            times.append(float(row["ended"] - row["began"]))
            return times[-1]

        if self.calibrated is None:
            self.calibrated = find_batch_time(seconds_for, self.capacity, self._declared_time())
        return sum(times)

    def stream(
        self,
        pixels: NDArray[Any],
        batch: int,
        on_answers: Callable[[Answered], None],
        *,
        count: int | None = None,
        seconds: float = 0,
        overlap: bool = True,
        dawdle_s: float = 0,
        expected: BatchTime | None = None,
        on_rows: Callable[[Rows], None] = _ignore,
    ) -> Streamed:
        """Run each image, or `count` of them in turn. Then loop until `seconds` are timed."""
        design, count, expected = self.design, count or len(pixels), expected or self.batch_time
        reader = BatchReader(self.board.name, design, len(pixels), count, on_answers)
        deadline_s = expected.deadline_s(batch, design.config.timeout_s)

        def on_event(event: Message) -> None:
            if event.op == "batches":
                on_rows(reader.read(event))

        self.spoiled = True
        step = max(1, _CHUNK_BYTES // design.input.frame_bytes)
        done = self.board.agent.request(
            "run",
            upload=(design.pack(pixels[at : at + step]) for at in range(0, len(pixels), step)),
            on_event=on_event,
            patience_s=deadline_s + _LINK_PATIENCE_S,
            stored=len(pixels),
            total=count,
            batch=batch,
            seconds=seconds,
            overlap=overlap,
            dawdle_s=dawdle_s,
            deadline_s=deadline_s,
            **expected._asdict(),
        )
        streamed = Streamed(reader.finish(), done["pass_s"])
        self.spoiled = False
        return streamed

    def _of_the_fabric(self, name: str) -> str | None:
        """What a simulated fabric says of itself. With no FPGA it holds some earlier design."""
        if not self.design.config.fpga:
            return None
        return self.board.read_file(f"{SIMULATOR_FOLDER}/{name}")

    def _declared_time(self) -> BatchTime:
        """It serves only to give a very slow design the time for its first image."""
        timing = self.design.timing
        if not (timing and self.clock_mhz):
            return BatchTime()
        return BatchTime(timing.latency / (self.clock_mhz * 1e6))

    def _blank_image(self) -> NDArray[np.uint8]:
        return np.zeros((1, *self.design.golden.image_shape), np.uint8)


def _upload(board: BoardConnection, files: dict[str, bytes]) -> str:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    key = content_key(*(part for item in sorted(hashes.items()) for part in item))
    for name in board.agent.request("offer", key=key, hashes=hashes)["missing"]:
        board.agent.request("store", files[name], key=key, name=name, sha256=hashes[name])
    return key
