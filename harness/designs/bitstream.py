"""A .bit file's header."""

import hashlib
import re
import struct
from dataclasses import dataclass, field
from datetime import datetime

from harness.errors import UsageError
from harness.userfiles import refuse_lfs_pointer

PREAMBLE = bytes.fromhex("0009 0ff00ff00ff00ff000 0001")
SYNC_WORD = bytes.fromhex("aa995566")
_XCLBIN_MAGIC = b"xclbin2"
STAND_IN_DESIGN = "pynq_harness_stand_in"
DATE_FORMAT = "%Y/%m/%d %H:%M:%S"


@dataclass(frozen=True)
class Bitstream:
    label: str
    content: bytes = field(repr=False)
    design: str
    part: str
    built: datetime
    """On the build machine's clock, whose time zone the file does not give."""
    sha256: str

    @property
    def is_stand_in(self) -> bool:
        return self.design == STAND_IN_DESIGN


def parse_bitstream(label: str, content: bytes) -> Bitstream:
    refuse_lfs_pointer(content, f"The bitstream {label}")

    def refuse(trouble: str) -> UsageError:
        return UsageError(
            f"The bitstream {label} {trouble}.",
            "Use the .bit as Vivado wrote it, and copy it again once the build has finished.",
        )

    if content.startswith(_XCLBIN_MAGIC):
        raise xclbin_refusal(label)
    if not content.startswith(PREAMBLE):
        raise refuse("does not start with a .bit header")
    fields, at = [], len(PREAMBLE)
    try:
        for expected in b"abcd":
            tag, length = struct.unpack_from(">BH", content, at)
            if tag != expected:
                raise refuse("has a damaged header")
            fields.append(content[at + 3 : at + 3 + length].rstrip(b"\0").decode(errors="replace"))
            at += 3 + length
        tag, length = struct.unpack_from(">BI", content, at)
        built = datetime.strptime(" ".join(fields[2:]), DATE_FORMAT)
    except (struct.error, ValueError) as error:
        raise refuse("has a damaged or incomplete header") from error
    if tag != ord("e") or length != len(content) - at - 5:
        raise refuse(f"has {len(content) - at - 5:,} bytes of data, and its header says {length:,}")
    design, digest = fields[0].partition(";")[0], hashlib.sha256(content).hexdigest()
    return Bitstream(label, content, design, fields[1], built, digest)


def xclbin_refusal(label: str) -> UsageError:
    return UsageError(
        f"{label} is an .xclbin, and the harness flashes a .bit with its .hwh.",
        "Name the .bit of the same build for a Zynq board. For a DPU or Vitis kernels, use "
        'kind = "python" and leave the .xclbin beside the .bit. Alveo cards cannot be tested.',
    )


def same_part(left: str, right: str) -> bool:
    """Tools write one part as xc7z020clg400-1, 7z020clg400 or 7z020, and speed grades mix."""
    first, second = (_device_and_package(part) for part in (left, right))
    return first[0] == second[0] and (first[1] == second[1] or not (first[1] and second[1]))


def _device_and_package(part: str) -> tuple[str, str]:
    name = part.strip().lower().removeprefix("xc")
    match = re.match(r"(7z\d+s?|zu\d+(?:[ce][gv]|dr)|[a-z]+\d+)-?([a-z]+\d+)?", name)
    return (match[1], match[2] or "") if match else (name, "")
