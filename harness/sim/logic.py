"""What the simulated fabric computes, from a stream's bytes to a stream's bytes."""

import hashlib
from collections import deque
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from harness.config.board import RTL_FABRIC, FabricKind, Fault
from harness.golden.answers import Answers, classes_of
from harness.sim.spec import FabricSpec, GoldenLogic, XnorLogic
from harness.usercode import UserFunction
from harness.xnor.binary import open_engine, with_flipped_weight
from harness.xnor.generated import CompiledRtl

if TYPE_CHECKING:
    from harness.golden.reference import Reference

Memory = dict[str, NDArray[np.uint32]]
"""The words of each IP's registers or memory, by the IP's name."""

_MOST_REMEMBERED = 500_000
_RECENT_TRANSFERS = 4


class Logic:
    def __init__(self, spec: FabricSpec, faults: Collection[Fault], memory: Memory) -> None:
        self._spec = spec
        self._remembered: dict[bytes, bytes] = {}
        self._recent: deque[tuple[bytes, bytes]] = deque(maxlen=_RECENT_TRANSFERS)
        self.outputs: Callable[[NDArray[Any]], NDArray[Any]]
        """From rows of input values to rows of output values."""
        self._simulation = spec.logic.start() if isinstance(spec.logic, CompiledRtl) else None
        self.kind: FabricKind
        if isinstance(spec.logic, CompiledRtl):
            self.kind, self.description = "rtl", f"{RTL_FABRIC} {spec.logic.model.verilator}"
            return
        if isinstance(spec.logic, XnorLogic):
            self.kind, self.description = "engine", "XNOR engine"
            self.outputs = self._xnor(spec.logic, flip="weight-bit-flip" in faults)
            self.outputs(np.ones((1, spec.input.values), np.int16))  # compiles the kernels now
            return
        if "weight-bit-flip" in faults:
            raise ValueError("the fault weight-bit-flip needs a model that the XNOR engine takes")
        if isinstance(spec.logic, GoldenLogic):
            self.kind = "golden answers"
            self.description = f"golden answers, because {spec.logic.reason}"
            self.outputs = self._golden_outputs
            known = spec.output.pack(self._as_outputs(spec.logic.known_answers))
            self._remember(self._keys(spec.logic.known_inputs), known)
        else:
            assert spec.config.simulation.compute is not None
            compute = UserFunction(spec.config.simulation.compute)
            self.kind, self.description = "hook", f"{compute.hook.file.name}:{compute.hook.name}"
            self.outputs = lambda rows: self._padded(
                compute(rows.reshape(-1, *spec.input.shape), memory)
            )

    def answer(self, frames: bytes) -> bytes:
        spec = self._spec
        if self._simulation:  # nothing is remembered: the RTL has state, and that is under test
            return self._simulation.transfer(frames).answers
        if spec.logic == "user":  # its answers may depend on registers
            return spec.output.pack(self.outputs(spec.input.unpack(frames)))
        # A fast design's loops repeat a few large transfers, which compare faster than they hash.
        for earlier, answers in self._recent:
            if earlier == frames:
                return answers
        self._recent.append((frames, self._answer_each(frames)))
        return self._recent[-1][1]

    def _answer_each(self, frames: bytes) -> bytes:
        spec, size = self._spec, self._spec.input.frame_bytes
        if len(self._remembered) > _MOST_REMEMBERED and isinstance(spec.logic, XnorLogic):
            self._remembered.clear()
        keys = self._keys(frames)
        if new := {key: at for at, key in enumerate(keys) if key not in self._remembered}:
            fresh = b"".join(frames[at * size : (at + 1) * size] for at in new.values())
            self._remember(list(new), spec.output.pack(self.outputs(spec.input.unpack(fresh))))
        return b"".join(map(self._remembered.__getitem__, keys))

    def stop(self) -> None:
        if self._simulation:
            self._simulation.close()

    def _keys(self, frames: bytes) -> list[bytes]:
        view, size = memoryview(frames), self._spec.input.frame_bytes
        return [hashlib.sha1(view[at : at + size]).digest() for at in range(0, len(view), size)]

    def _remember(self, keys: list[bytes], answers: bytes) -> None:
        size = self._spec.output.frame_bytes
        self._remembered |= {
            key: answers[at * size : (at + 1) * size] for at, key in enumerate(keys)
        }

    def _xnor(self, logic: XnorLogic, *, flip: bool) -> Callable[[NDArray[Any]], NDArray[Any]]:
        engine = open_engine(with_flipped_weight(logic.network) if flip else logic.network)

        def outputs(rows: NDArray[Any]) -> NDArray[Any]:
            dot_products = engine.dot_products(rows.take(logic.model_order, axis=1))
            scores, in_model = logic.dot_to_output(dot_products), logic.dot_to_model(dot_products)
            if logic.units.fixed:
                scores = logic.units.fixed.codes(in_model)
            elif not logic.units.is_float:
                scores = scores.round()
            ranking = logic.units.ranking(in_model)
            return self._as_outputs(Answers(classes_of(in_model), scores, ranking=ranking))

        return outputs

    def _golden_outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        if isinstance(self._spec.config.golden, Path):  # a file has no answer to a new image
            return np.zeros((len(rows), self._spec.output.values))
        return self._as_outputs(self._reference.infer(rows.take(self._spec.image_order, axis=1)))

    @cached_property
    def _reference(self) -> "Reference":
        from harness.golden.model import OnnxModel  # onnx would slow down every board's start
        from harness.golden.sources import open_reference

        config, logic = self._spec.config, self._spec.logic
        assert isinstance(logic, GoldenLogic)
        model = OnnxModel(config.model) if config.model and not config.golden else None
        if model and model.sha256 != logic.reference_sha256:
            raise ValueError(f"{model.path} has changed since the design was prepared")
        return open_reference(config, model, logic.inputs, logic.units, threads=1)

    def _as_outputs(self, answers: Answers) -> NDArray[Any]:
        skipped = self._spec.config.stream.skip_outputs
        rows = self._spec.comparison.as_outputs(answers)
        return self._padded(np.pad(rows, ((0, 0), (skipped, 0))))

    def _padded(self, scores: Any) -> NDArray[Any]:
        rows = np.asarray(scores).reshape(len(scores), -1)
        rows = rows if self._spec.output.type.is_float else rows.astype(np.int64)
        return np.pad(rows, ((0, 0), (0, self._spec.output.values - rows.shape[1])))
