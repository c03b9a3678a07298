"""The agent's end of the SSH channel."""

from __future__ import annotations

import os
import queue
import sys
import threading
import time
from typing import Any, Callable, Iterator

from .images import ImageStore
from .protocol import DRAIN_S, HEARTBEAT_S, LEASE_S, Message, decode, encode

_LONGEST_ENDING_S = DRAIN_S + 4
_LAST_ACT_S = 1
_PIPE_BYTES = 1 << 16


class HostGoneError(Exception):
    """The host closed the channel."""


class Link:
    def __init__(self) -> None:
        # The stream moves to descriptors of its own, out of reach of a hook's print() or input().
        self._in, self._out = os.dup(0), os.dup(1)
        self._received = bytearray()
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        sys.stdout = sys.stderr
        self._sending = threading.Lock()
        self._requests: queue.Queue[tuple[Message, ImageStore] | None] = queue.Queue()
        self.closed = threading.Event()
        """Whoever sets it ends the agent: no new batch is started, and no request is served."""
        self.last_act: Callable[[], None] = lambda: None
        """It is done before an agent that is stuck is ended."""
        self._images = ImageStore()
        self._silent_s = 0.0
        for job in (self._receive, self._beat, self._watch):
            threading.Thread(target=job, daemon=True).start()

    def requests(self) -> Iterator[tuple[Message, ImageStore]]:
        """Each request, with the store that the images sent after it go into."""
        for request in iter(self._requests.get, None):
            if self.closed.is_set():
                return
            yield request

    def send(self, op: str, payload: bytes = b"", **fields: Any) -> None:
        rest = memoryview(encode(op, payload, **fields))
        try:
            with self._sending:
                while rest:
                    rest = rest[os.write(self._out, rest) :]
        except OSError:
            self.closed.set()

    def _read_exactly(self, count: int) -> bytes:
        while len(self._received) < count:
            piece = os.read(self._in, _PIPE_BYTES)
            if not piece:
                raise HostGoneError
            self._received += piece
            self._silent_s = 0.0
        data = bytes(self._received[:count])
        del self._received[:count]
        return data

    def _receive(self) -> None:
        try:
            while True:
                message = decode(self._read_exactly)
                if message.op == "images":
                    self._images.append(message.payload)
                elif message.op == "ping":
                    self.send("echo", sent=message.fields["sent"], board=time.monotonic())
                elif message.op != "alive":
                    self._images = ImageStore()
                    self._requests.put((message, self._images))
        except HostGoneError:
            pass
        finally:
            self.closed.set()

    def _beat(self) -> None:
        while not self.closed.wait(HEARTBEAT_S):
            self.send("alive")

    def _watch(self) -> None:
        """The board's lock must end with its host, whatever this process is stuck in."""
        while not self.closed.wait(HEARTBEAT_S) and self._silent_s < LEASE_S:
            self._silent_s += HEARTBEAT_S
        self.closed.set()
        self._images.cancel()
        self._requests.put(None)
        time.sleep(_LONGEST_ENDING_S)  # the agent ends by itself, once its DMA has come to rest
        last_act = threading.Thread(target=self.last_act, daemon=True)
        last_act.start()
        last_act.join(_LAST_ACT_S)
        os._exit(1)
