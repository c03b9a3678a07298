"""The user's own Python functions: how they are loaded, identified and held to a deadline."""

import hashlib
import importlib
import inspect
import logging
import modulefinder
import queue
import sys
import threading
import traceback
import types
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from harness.cache import content_key
from harness.config.design import DesignConfig
from harness.config.values import Hook
from harness.errors import UsageError
from harness.userfiles import read_user_file, walk

_FIRST_WARNING_S = 30.0

_log = logging.getLogger(__name__)
_imported: dict[str, tuple[Path, bytes]] = {}
"""The file and source of each of the user's modules, as of the last function that imports it."""

_Job = tuple[Callable[[], Any], Future[Any]]


def source_files(hook: Hook) -> list[Path]:
    """The hook's file, and those beside it that it imports, directly or not. Nothing is run."""
    return sorted(set(_modules(hook).values()))


class UserFunction:
    """One of the user's functions. What goes wrong in it is reported with its file and line.

    Nothing can show all that a function reads, so its results may be cached only where the user
    has named its `inputs`. With `timeout_s`, the import and each call have that deadline.
    """

    def __init__(
        self, hook: Hook, *, inputs: Sequence[Path] | None = None, timeout_s: float | None = None
    ) -> None:
        self.hook = hook
        self.cacheable = inputs is not None
        modules = _modules(hook)
        self._sources = sorted(set(modules.values()))
        sources = (file.read_bytes() for file in self._sources)
        self.sha256 = content_key(hook.name, *sources, *map(_input_key, inputs or ()))
        """Of its source and its named inputs, wherever they are stored."""
        # Copies of one file in two folders may each read the weights that lie beside them.
        self.key = content_key(self.sha256, str(hook.file.absolute()))

        self._timeout_s, self._warn_after_s = timeout_s, _FIRST_WARNING_S
        self._jobs = queue.SimpleQueue[_Job | None]()
        if timeout_s is not None:
            # It is a daemon, so that a call which never returns does not keep the process alive.
            self._thread = threading.Thread(target=_serve, args=(self._jobs,), daemon=True)
            self._thread.start()
            weakref.finalize(self, self._jobs.put, None)
        _prepare_imports(hook.file.parent, modules)
        self._function = getattr(self._run(self._import), hook.name, None)
        if not callable(self._function):
            raise UsageError(
                f"{hook.file} has no function {hook.name}.", "Correct the name after the colon."
            )

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        assert self._function is not None
        return self._run(partial(self._function, *arguments, **keywords))

    def takes(self, parameter: str) -> bool:
        assert self._function is not None
        return parameter in self._run(partial(inspect.signature, self._function)).parameters

    def _import(self) -> types.ModuleType:
        file = self.hook.file
        module = types.ModuleType(f"harness_user_{content_key(str(file))[:8]}_{file.stem}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        return module

    def _run(self, work: Callable[[], Any]) -> Any:
        outcome = Future[Any]()
        if self._timeout_s is None:
            _attempt(work, outcome)
        else:
            self._jobs.put((work, outcome))
            self._wait_for(outcome, self._timeout_s)
        try:
            return outcome.result()
        except (Exception, SystemExit) as error:
            place = self._place(traceback.extract_tb(error.__traceback__))
            raise UsageError(
                f"{self.hook} raised {type(error).__name__}{place}: {error}", "Correct that code."
            ) from error

    def _wait_for(self, outcome: Future[Any], timeout_s: float) -> None:
        quiet_s = min(self._warn_after_s, timeout_s / 2)
        if wait([outcome], quiet_s).done:
            return
        self._warn_after_s *= 2  # A function that is merely slow is not reported at every call.
        _log.warning(
            "%s has been running for %g s%s. It may take %g s (`function_timeout_s`).",
            *(self.hook, quiet_s, self._present_place(), timeout_s),
        )
        if not wait([outcome], timeout_s - quiet_s).done:
            raise UsageError(
                f"{self.hook} did not return within {timeout_s:g} s{self._present_place()}.",
                "Correct that code. If it is only slow, raise the design's `function_timeout_s`.",
            )

    def _present_place(self) -> str:
        frame = sys._current_frames().get(self._thread.ident or 0)
        place = self._place(traceback.extract_stack(frame)) if frame else ""
        return place and f", and is{place}"

    def _place(self, frames: Iterable[traceback.FrameSummary]) -> str:
        own = [frame for frame in frames if Path(frame.filename) in self._sources]
        return f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""


def host_function(hook: Hook, config: DesignConfig) -> UserFunction:
    """A design's `golden`, `preprocess` or `metrics` function."""
    return UserFunction(hook, inputs=config.cache_inputs, timeout_s=config.function_timeout_s)


def _serve(jobs: "queue.SimpleQueue[_Job | None]") -> None:
    """One thread does the import and every call, since libraries keep settings for each thread."""
    while job := jobs.get():
        _attempt(*job)
        del job  # It refers to the UserFunction, whose end is what stops this thread.


def _attempt(work: Callable[[], Any], outcome: Future[Any]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def _modules(hook: Hook) -> dict[str, Path]:
    read_user_file(hook.file, "Python file")
    finder = modulefinder.ModuleFinder([str(hook.file.parent)])
    try:
        finder.run_script(str(hook.file))
    except SyntaxError as error:
        raise UsageError(
            f"{hook.file} cannot be compiled: {error}", "Correct that line."
        ) from error
    paths = {name: getattr(module, "__file__", None) for name, module in finder.modules.items()}
    return {name: Path(path) for name, path in paths.items() if path}


def _prepare_imports(folder: Path, modules: dict[str, Path]) -> None:
    """Makes `import` give these files as they are now.

    Python would otherwise reuse a module from before an edit, or another design's of that name.
    """
    if str(folder) not in sys.path:  # It stays there, for imports inside functions.
        sys.path.append(str(folder))
    now = {name: (file, file.read_bytes()) for name, file in modules.items() if name != "__main__"}
    if outdated := [name for name in now if _imported.get(name, now[name]) != now[name]]:
        for name in now.keys() & _imported.keys():  # The others may refer to an outdated one.
            sys.modules.pop(name, None)
        rivals = [_imported[name][0] for name in outdated]
        sys.path.remove(str(folder))
        places = (at for at, entry in enumerate(sys.path) if _holds_any(entry, rivals))
        sys.path.insert(next(places, len(sys.path)), str(folder))
        importlib.invalidate_caches()
    _imported.update(now)


def _holds_any(folder: str, files: list[Path]) -> bool:
    return any(file.is_relative_to(folder) for file in files)


def _input_key(path: Path) -> str:
    parts = []
    try:
        below = (Path(folder, name) for folder, _, names in walk(path) for name in names)
        for file in below if path.is_dir() else [path]:
            if "__pycache__" not in file.parts:  # Running the function would change its own key.
                with file.open("rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                parts += [file.relative_to(path).as_posix(), digest]
    except OSError as error:
        raise UsageError(
            f"`cache_inputs` names {path}, which cannot be read: {error}",
            "Correct the path, which starts from the folder of the boards file.",
        ) from error
    return content_key(*parts)
