"""Inputs with their labels or targets, and the pixels that a design gets from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from harness.cache import cached_array, content_key
from harness.data.room import fitting_in_memory, require_room
from harness.errors import UsageError

_IMAGES_PER_JOB = 256
_BYTES_PER_GROUP = 8 << 20
_PROBES = 16


class Roi(NamedTuple):
    """The sign's bounding box in the original image. Both corners lie inside the box."""

    x1: int
    y1: int
    x2: int
    y2: int


class Original(NamedTuple):
    """An image before any preprocessing: height x width x RGB."""

    image: NDArray[Any]
    roi: Roi | None


class Preprocess(Protocol):
    @property
    def threads(self) -> int:
        """How many may call it at once."""

    @property
    def key(self) -> str:
        """Within one run, equal keys mean equal results."""

    @property
    def cacheable(self) -> bool:
        """Whether the key covers all that the result depends on, so that it holds across runs."""

    @property
    def sha256(self) -> str:
        """What a run's record has. It is the same in every checkout."""

    def __call__(self, originals: Sequence[Original]) -> Sequence[NDArray[Any]]: ...


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    names: tuple[str, ...]
    labels: NDArray[np.int64]
    class_names: tuple[str, ...]
    original: Callable[[int], Original]
    content: str
    """Identifies the original images, in order, wherever they are stored."""
    synthetic: bool = False
    part_of: "Dataset | None" = None
    target_values: NDArray[Any] | None = None
    """A row for each input, where what is wanted of it is not a class."""

    @property
    def targets(self) -> NDArray[Any] | None:
        """What is wanted for each input: its label or its target values. None with neither."""
        return self.labels if self.labelled else self.target_values

    @property
    def partial(self) -> bool:
        return self.part_of is not None

    @property
    def labelled(self) -> bool:
        """Without labels, as for noise, agreement can be judged and accuracy cannot."""
        return bool(self.class_names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}, {len(self)} images>"

    @property
    def sha256(self) -> str:
        return content_key(self.content, self.labels if self.targets is None else self.targets)

    def pixels(self, preprocess: Preprocess, *, cache: bool = True) -> NDArray[Any]:
        """Every image after `preprocess`, as one array."""
        with fitting_in_memory(f"The dataset {self.name}"):
            if not (cache and preprocess.cacheable):
                return self._preprocess_all(preprocess)
            key = content_key(self.content, preprocess.key)
            return cached_array("pixels", key, lambda: self._preprocess_all(preprocess))

    def accuracy_of(self, classes: NDArray[np.int64]) -> float | None:
        return float((classes == self.labels).mean()) if self.labelled else None

    def probes(self) -> list[int]:
        """A few images from all over the set, on which to try things out."""
        return sorted(set(np.linspace(0, len(self) - 1, _PROBES).astype(int).tolist()))

    def subset(self, count: int) -> "Dataset":
        """A seeded choice of `count` images with every class; the whole set if it has no more."""
        if count >= len(self):
            return self
        shuffled = np.random.RandomState(0).permutation(len(self))  # a stream numpy never changes
        classes, first_of_class = np.unique(self.labels[shuffled], return_index=True)
        if count < len(classes):
            raise UsageError(
                f"{count} images cannot hold each of the {len(classes)} classes of {self.name}.",
                f"Ask for at least {len(classes)} images.",
            )
        others = np.delete(shuffled, first_of_class)[: count - len(classes)]
        return self.select(sorted([*shuffled[first_of_class].tolist(), *others.tolist()]))

    def named(self, lines: Iterable[str], source: str) -> "Dataset":
        """Just the images of these names."""
        places = {on_one_line(name): index for index, name in enumerate(self.names)}
        names = [line.strip() for line in lines if line.strip()]
        unknown = [name for name in names if name not in places]
        if unknown or not names:
            what = f"{unknown[0]!r}, which {self.name} lacks" if unknown else "no image"
            raise UsageError(f"{source} names {what}.", "Name the dataset that the list is from.")
        return self.select(sorted({places[name] for name in names}))

    def select(self, chosen: list[int]) -> "Dataset":
        return replace(
            self,
            names=tuple(self.names[index] for index in chosen),
            labels=self.labels[chosen],
            target_values=None if self.target_values is None else self.target_values[chosen],
            original=lambda index: self.original(chosen[index]),
            content=content_key(self.content, np.array(chosen)),
            part_of=self.part_of or self,
        )

    def _in_groups(self, indices: range) -> Iterator[list[Original]]:
        """One step for many images and then the next, so that threads seldom fight for the GIL."""
        group, size = [], 0
        for index in indices:
            group.append(self.original(index))
            size += group[-1].image.nbytes
            if size > _BYTES_PER_GROUP or index == indices[-1]:
                yield group
                group, size = [], 0

    def _preprocess_all(self, preprocess: Preprocess) -> NDArray[Any]:
        (first,) = preprocess([self.original(0)])
        require_room(f"After preprocessing, {self.name}", len(self) * first.nbytes)
        pixels = np.empty((len(self), *first.shape), first.dtype)

        def fill(start: int) -> None:
            groups = self._in_groups(range(start, min(start + _IMAGES_PER_JOB, len(self))))
            images = (image for originals in groups for image in preprocess(originals))
            for index, image in enumerate(images, start):
                if (image.shape, image.dtype) != (first.shape, first.dtype):
                    raise UsageError(
                        f"After preprocessing, {self.names[index]} is {image.dtype} {image.shape} "
                        f"and {self.names[0]} is {first.dtype} {first.shape}.",
                        "Set the design's `image_size`, or make its `preprocess` give one form.",
                    )
                pixels[index] = image

        _run_jobs(fill, range(0, len(self), _IMAGES_PER_JOB), preprocess.threads)
        return pixels


def _run_jobs(job: Callable[[int], None], starts: range, threads: int) -> None:
    if threads == 1:  # Ctrl-C would have to wait for a pool, whose job may be a hung function.
        for start in starts:
            job(start)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            results = pool.map(job, starts)
        except RuntimeError as error:  # There was no room for a thread's stack.
            pool.shutdown(cancel_futures=True)
            raise MemoryError(str(error)) from error
        list(results)


def on_one_line(name: str) -> str:
    """As a list of images has it."""
    return name if name.isprintable() and name == name.strip() else ascii(name)
