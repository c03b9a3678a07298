"""The host's end of the conversation with the agent."""

import io
import itertools
import logging
import shlex
import threading
import time
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import paramiko

from harness import agent
from harness.agent.protocol import GREETING, HEARTBEAT_S, Message, ProtocolError, decode, encode
from harness.board.ssh.address import Address
from harness.board.ssh.process import LinkLostError, RemoteProcess
from harness.errors import DesignError, RigError, SetupError

_log = logging.getLogger(__name__)
SILENCE_S = 10
"""The agent speaks every second, even while it flashes."""
_PINGS_A_BEAT = 10


class IntruderError(RigError):
    """Someone else flashed the board, so not even its wrong answers count."""


class RebootNeededError(RigError):
    """The board takes no flash, because a DMA of an earlier design may still be at work."""


class HangError(DesignError):
    """A batch got no full answer in time."""

    def __init__(self, cause: str, fix: str, is_first_image: bool = False) -> None:
        super().__init__(cause, fix)
        self.is_first_image = is_first_image
        """It was a batch of one, and the first since the flash."""


_ERRORS = {
    "rig": RigError,
    "setup": SetupError,
    "design": DesignError,
    "hang": HangError,
    "intruder": IntruderError,
    "unsafe": RebootNeededError,
}

# The agent arrives on standard input and is imported from memory: a full disk cannot stop it,
# and nothing of it stays on the board.
_BOOTSTRAP = """\
import io, os, sys, zipfile
from importlib.machinery import ModuleSpec
os.write(1, {greeting!r})
data = b""
while len(data) < {size}:
    data += os.read(0, {size} - len(data)) or sys.exit()
archive = zipfile.ZipFile(io.BytesIO(data))
class Importer:
    def find_spec(self, name, *_):
        for tail in ("/__init__.py", ".py"):
            file = name.replace(".", "/") + tail
            if file in archive.namelist():
                return ModuleSpec(name, self, origin=file, is_package=tail != ".py")
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        file = module.__spec__.origin
        exec(compile(archive.read(file), file, "exec"), vars(module))
sys.meta_path.insert(0, Importer())
sys.path[:] = filter(None, sys.path)
from harness_agent.main import main
main()
"""


@cache
def _agent_archive() -> bytes:
    folder, archive = Path(agent.__file__).parent, io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for file in sorted(folder.rglob("*.py")):
            name = f"harness_agent/{file.relative_to(folder).as_posix()}"
            zipped.writestr(name, file.read_bytes())
    return archive.getvalue()


class AgentLink:
    def __init__(self, transport: paramiko.Transport, address: Address) -> None:
        self._address, archive = address, _agent_archive()
        bootstrap = _BOOTSTRAP.format(greeting=GREETING, size=len(archive))
        command = f"exec python3 -B -c {shlex.quote(bootstrap)}"
        self._process = RemoteProcess(transport, address, command, as_root=True)
        self._process.write(archive, SILENCE_S)
        self.listeners: list[Callable[[Message], None]] = []
        """They hear every event, whichever request is under way."""
        self.is_pinging = False
        """While it is set, the listeners hear an `echo` ten times a second."""
        self.broken = False
        """A request was cut short, so whatever comes next could be the rest of its answer."""
        self._sending, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def request(
        self,
        op: str,
        payload: bytes = b"",
        *,
        upload: Iterable[bytes] = (),
        on_event: Callable[[Message], None] = lambda _event: None,
        patience_s: float = 60,
        **fields: Any,
    ) -> dict[str, Any]:
        """`upload` is images, sent while events arrive. `patience_s` starts anew at each batch."""
        if self.broken:
            raise self._process.lost("was cut off in the middle of a request")
        self.broken = True
        _log.debug("%s > %s %s", self._address, op, fields)
        answered = threading.Event()
        uploader = threading.Thread(target=self._upload, args=(upload, answered), daemon=True)
        try:
            self._send(encode(op, payload, **fields))
            uploader.start()
            reply = self._await_reply(op, on_event, patience_s)
        except BaseException:
            self.close()
            raise
        finally:
            answered.set()
            if said := self._process.take_new_stderr():
                _log.info("%s: the agent printed: %s", self._address, said)
        uploader.join(SILENCE_S)
        self.broken = uploader.is_alive()
        _log.debug("%s < %s %s", self._address, reply.op, reply.fields)
        if reply.op == "error":
            _log.info(
                "%s: `%s` failed on the board.\n%s",
                self._address,
                op,
                reply.fields.pop("traceback"),
            )
            raise _ERRORS[reply.fields.pop("blame")](**reply.fields)
        return reply.fields

    def close(self) -> None:
        self.broken = True
        self._closed.set()
        self._process.close()

    def _send(self, message: bytes) -> None:
        with self._sending:
            self._process.write(message, SILENCE_S)

    def _beat(self) -> None:
        with suppress(LinkLostError):
            for tick in itertools.count(1):
                if self._closed.wait(HEARTBEAT_S / _PINGS_A_BEAT):
                    return
                if self.is_pinging:
                    self._send(encode("ping", sent=time.monotonic()))
                elif tick % _PINGS_A_BEAT == 0:
                    self._send(encode("alive"))

    def _upload(self, images: Iterable[bytes], answered: threading.Event) -> None:
        with suppress(LinkLostError):  # the reading side reports it
            for chunk in images:
                if answered.is_set():
                    return
                self._send(encode("images", chunk))

    def _await_reply(
        self, op: str, on_event: Callable[[Message], None], patience_s: float
    ) -> Message:
        deadline = time.monotonic() + patience_s
        while True:
            try:
                message = decode(lambda count: self._process.read(count, SILENCE_S))
            except ProtocolError as error:
                raise self._process.lost(f"broke the agent's protocol: {error}") from None
            if message.op in ("done", "error"):
                return message
            for listener in (on_event, *self.listeners):
                listener(message)
            if message.op == "batches":
                deadline = time.monotonic() + patience_s
            elif time.monotonic() > deadline:
                raise self._process.lost(f"has not finished `{op}` after {patience_s:g} s")
