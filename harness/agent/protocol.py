"""The wire format, used by both ends.

A message is two 32-bit little-endian lengths, a JSON object and raw bytes. The object's `op` says
what it is. The host sends one request at a time; the agent answers it with any number of events and
then `done` or `error`. `images` messages follow a `run` request, and both ends say `alive` every
second. At any moment the host may send a `ping` with its time, and an `echo` adds the board's.
"""

from __future__ import annotations

import json
import struct
from typing import Any, Callable, NamedTuple

GREETING = b"\n\x02pynq-harness agent\x03\n"
"""Whatever comes before this, such as a shell profile's chatter, is no part of the stream."""

SIMULATOR_FOLDER = "/sys/devices/platform/harness-simulator"
"""Only a simulated board has it."""

HEARTBEAT_S = 1.0
DRAIN_S = 6.0
"""How long a batch may still run once the host has gone."""
LEASE_S = 20.0
"""An agent that hears nothing for so long ends, and the board's lock with it."""
LARGEST_FIELDS = 4 << 20
LARGEST_PAYLOAD = 256 << 20

BATCH_ROW = [
    ("first", "<i8"),
    ("images", "<i8"),
    ("has_answers", "?"),
    ("is_timed", "?"),
    ("is_unbroken", "?"),
    ("since", "<f8"),
    ("began", "<f8"),
    ("ended", "<f8"),
    ("unseen_s", "<f8"),
]
"""A numpy type. A `batches` event has a row for each batch, and then the answers of those with any.

A batch without answers got the same ones as when it first ran. It ran from `began` to `ended` on
the board's clock, after a gap from `since`. For `unseen_s` of its time, the accelerator may have
been waiting for the driver. A batch `is_timed` if its end was seen, and then counts for fps. It
`is_unbroken` if it did not have to wait for new data either, and then counts for power too.
"""

_LENGTHS = struct.Struct("<II")


class Message(NamedTuple):
    op: str
    fields: dict[str, Any]
    payload: bytes


class ProtocolError(Exception):
    """The bytes are no message."""


class AgentError(Exception):
    """Reaches the host as an `error` message.

    `blame` is "rig", "setup", "design", "hang", "intruder" or "unsafe". The host has an error for
    each. A hang also says whether its batch `is_first_image` since the flash.
    """

    def __init__(self, blame: str, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.fields: dict[str, Any] = {"blame": blame, "cause": cause, "fix": fix}


def encode(op: str, payload: bytes = b"", **fields: Any) -> bytes:
    text = json.dumps({"op": op, **fields}).encode()
    return _LENGTHS.pack(len(text), len(payload)) + text + payload


def decode(read_exactly: Callable[[int], bytes]) -> Message:
    text_length, payload_length = _LENGTHS.unpack(read_exactly(_LENGTHS.size))
    if text_length > LARGEST_FIELDS or payload_length > LARGEST_PAYLOAD:
        raise ProtocolError(f"a message announces {text_length} + {payload_length} bytes")
    text = read_exactly(text_length)
    try:
        fields = json.loads(text)
        op = str(fields.pop("op"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ProtocolError(f"a message starts with {text[:40]!r}") from error
    return Message(op, fields, read_exactly(payload_length))
