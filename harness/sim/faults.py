"""The faults that spoil a fabric's answers, each as some real design has had it."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from harness.config.board import Fault
from harness.sim.spec import FabricSpec

Answer = Callable[[bytes], bytes]
"""From whole input frames to their outputs."""

_STUCK_BIT = 0b100
_STALE_SHARE = 4  # a quarter of the image


def with_faults(answer: Answer, spec: FabricSpec, faults: Collection[Fault]) -> Answer:
    for fault, spoil in _SPOILERS.items():
        if fault in faults:
            answer = spoil(answer, spec)
    return answer


def _reading_from(places: NDArray[np.intp], answer: Answer, spec: FabricSpec) -> Answer:
    """`places` has, for each value of an image, where in the stream the fabric takes it from."""
    order = np.empty(spec.input.values, np.intp)
    order[spec.image_order] = places
    return lambda frames: answer(spec.input.pack(spec.input.unpack(frames)[:, order]))


def _swapped_channels(answer: Answer, spec: FabricSpec) -> Answer:
    return _reading_from(spec.image_order[..., ::-1], answer, spec)


def _wrong_layout(answer: Answer, spec: FabricSpec) -> Answer:
    """It expects plane after plane where it gets pixel after pixel, or the other way round."""
    *pixels, channels = spec.image_order.shape
    interleaved = np.arange(spec.input.values).reshape(*pixels, channels)
    planar = np.moveaxis(interleaved.reshape(channels, *pixels), 0, -1)
    is_interleaved = np.array_equal(spec.image_order, interleaved)
    return _reading_from(planar if is_interleaved else interleaved, answer, spec)


def _signed_input(answer: Answer, spec: FabricSpec) -> Answer:
    """Built for the other signedness over the same range, it sees each top bit inverted."""
    top_bits = spec.input.pack(np.full((1, spec.input.values), 1 << spec.input.type.bits - 1))
    mask = np.frombuffer(top_bits, np.uint8)
    return lambda frames: answer((_rows(frames, len(mask)) ^ mask).tobytes())


def _output_byte_order(answer: Answer, spec: FabricSpec) -> Answer:
    return lambda frames: _rows(answer(frames), spec.output.word_bytes)[:, ::-1].tobytes()


def _constant_output(answer: Answer, spec: FabricSpec) -> Answer:
    size = spec.input.frame_bytes
    return lambda frames: answer(bytes(size)) * (len(frames) // size)


def _rows(data: bytes, width: int) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8).reshape(-1, width)


def _stale_state(answer: Answer, spec: FabricSpec) -> Answer:
    """A line buffer that is not cleared: only the first image after a flash is right."""
    size, left_over = spec.input.frame_bytes, None
    stale = size // _STALE_SHARE

    def spoiled(frames: bytes) -> bytes:
        nonlocal left_over
        rows = _rows(frames, size).copy()
        tails = rows[:, size - stale :].copy()
        rows[1:, :stale] = tails[:-1]
        if left_over is not None:
            rows[0, :stale] = left_over
        left_over = tails[-1]
        return answer(rows.tobytes())

    return spoiled


def _dropped_frame(answer: Answer, spec: FabricSpec) -> Answer:
    """Each transfer loses its middle frame, and is filled up with its last answer."""
    size = spec.output.frame_bytes

    def spoiled(frames: bytes) -> bytes:
        answers = answer(frames)
        middle = (len(answers) // size - 1) // 2 * size
        return answers[:middle] + answers[middle + size :] + answers[-size:]

    return spoiled


def _stuck_output_bit(answer: Answer, spec: FabricSpec) -> Answer:
    def spoiled(frames: bytes) -> bytes:
        words = _rows(answer(frames), spec.output.word_bytes).copy()
        words[:, 0] |= min(_STUCK_BIT, 1 << spec.output.type.bits - 1)
        return words.tobytes()

    return spoiled


_SPOILERS: dict[Fault, Callable[[Answer, FabricSpec], Answer]] = {
    "swapped-channels": _swapped_channels,
    "wrong-layout": _wrong_layout,
    "signed-input": _signed_input,
    "constant-output": _constant_output,
    "output-byte-order": _output_byte_order,
    "stale-state": _stale_state,
    "dropped-frame": _dropped_frame,
    "stuck-output-bit": _stuck_output_bit,
}
