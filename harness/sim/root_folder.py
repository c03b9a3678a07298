"""The temporary folder that holds a simulated board's files, and its removal on every way out."""

import fcntl
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "harness-sim-"
_IN_USE = ".in-use"
_LONGEST_TEMPORARY_PATH = 64  # a Unix socket's whole path has about 100 bytes

# It waits for the end of its input. The board's threads and programs may still be writing then,
# and under another name nothing new can appear in the folder.
_REMOVER = 'read -r _; mv -- "$1" "$1-gone"; rm -rf -- "$1-gone"'


@contextmanager
def root_folder() -> Iterator[Path]:
    """A small process of its own removes the folder, so that it also goes after `kill -9`."""
    fits = len(tempfile.gettempdirb()) <= _LONGEST_TEMPORARY_PATH
    root = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=None if fits else "/tmp"))
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVER, "remove", root],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    draft = root / f"{_IN_USE}.draft"
    with draft.open("w") as mark, remover:
        # The mark gets its name once it is locked, so that no other simulator finds it free.
        fcntl.flock(mark, fcntl.LOCK_EX)
        draft.rename(root / _IN_USE)
        _remove_abandoned(root)
        yield root


def _remove_abandoned(own: Path) -> None:
    """A folder stays behind where its remover was killed too, as when a CI job is cancelled."""
    for other in own.parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if other != own and other.lstat().st_uid == own.stat().st_uid:
                with (other / _IN_USE).open("r+") as mark:
                    fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(other)
