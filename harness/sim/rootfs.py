"""The simulated board's files, and the commands that make its shell behave like PYNQ's.

The commands run on the host, as the user who started the simulator. Its `sudo` checks the password
and resets the environment, and grants nothing.
"""

import os
import shlex
import shutil
import sys
import uuid
from pathlib import Path

from harness.agent.protocol import SIMULATOR_FOLDER
from harness.config.board import BoardConfig
from harness.config.recording import Recording
from harness.sim.zcu104 import recording_of

USER = "xilinx"
HARDWARE_SOCKET = "run/hardware"
KERNEL_LOG = "var/log/kern.log"
STAND_IN_FOLDER = Path(__file__).with_name("standin")

_SUDO = """\
prompt='[sudo] password for xilinx: ' from_stdin=
while [ $# -gt 0 ]; do
    case $1 in
        -S) from_stdin=1 ;;
        -p) shift; prompt=$1 ;;
        --) shift; break ;;
        -*) ;;
        *) break ;;
    esac
    shift
done
if [ -f "$root/etc/shadow" ] && [ "$USER" != root ]; then
    [ -n "$from_stdin" ] || { echo 'sudo: a terminal is required' >&2; exit 1; }
    IFS= read -r secret < "$root/etc/shadow"
    for try in 1 2 3 none; do
        [ $try != none ] || { echo 'sudo: 3 incorrect password attempts' >&2; exit 1; }
        printf %s "$prompt" >&2
        IFS= read -r typed || { echo 'sudo: no password was provided' >&2; exit 1; }
        [ "$typed" != "$secret" ] || break
        echo 'Sorry, try again.' >&2
    done
fi
exec env -i USER=root HOME="$root/root" PATH="$root/usr/bin:/usr/bin:/bin" "$@"
"""

_BASH = """\
case $1 in
    -lc) shift; set -- -c "$@"; . "$root/etc/profile" ;;
    -l) shift; . "$root/etc/profile" ;;
esac
exec {shell} "$@"
"""

# The board's clock counts a driver's own thread, so numpy must do its work in that one.
_PYTHON = (
    'HARNESS_SYSROOT="$root" TMPDIR="$root/tmp" OPENBLAS_NUM_THREADS=1 PYTHONPATH={path} '
    'exec {python} "$@"\n'
)
_REFUSAL = 'echo "${0##*/}: not on a simulated board, where it would act on the host" >&2; exit 1\n'


def build_rootfs(root: Path, board: BoardConfig, sudo_password: str | None) -> None:
    link_mb_s = board.simulator.link_mb_s
    venv = "usr/local/share/pynq-venv/bin"
    python = shlex.quote(sys.executable)
    commands = {
        "usr/bin/sudo": _SUDO,
        "usr/bin/bash": _BASH.format(shell=shlex.quote(shutil.which("bash") or "/bin/sh")),
        "usr/bin/reboot": f'[ "$USER" = root ] && kill -USR1 {os.getpid()}\n',
        "cycle-power": f"kill -USR2 {os.getpid()}\n",
        "usr/bin/dmesg": f'cat "$root/{KERNEL_LOG}"\n',
        "usr/bin/whoami": 'echo "$USER"\n',
        "usr/bin/hostname": "echo pynq\n",
        "usr/bin/python3": _PYTHON.format(path="", python=python),
        f"{venv}/python3": _PYTHON.format(path=shlex.quote(str(STAND_IN_FOLDER)), python=python),
        **{f"usr/bin/{name}": _REFUSAL for name in ("shutdown", "poweroff", "halt", "systemctl")},
    }
    files = {
        **_identity_files(recording_of(board)),
        "etc/profile": 'for script in "$root"/etc/profile.d/*.sh; do . "$script"; done\n',
        "etc/profile.d/link.sh": f"export HARNESS_LINK_MB_S={link_mb_s or ''}\n",
        "etc/profile.d/motd.sh": "echo 'Welcome to a simulated PYNQ board'\n",
        "etc/profile.d/pynq_venv.sh": f'export PATH="$root/{venv}:$PATH"\n',
        "etc/profile.d/xrt_setup.sh": "export XILINX_XRT=/usr\n",
        "proc/sys/kernel/hostname": "pynq\n",
        "proc/sys/kernel/random/boot_id": f"{uuid.uuid4()}\n",
        KERNEL_LOG: "Booting a simulated board\n",
        "sys/class/fpga_manager/fpga0/state": "operating\n",
        f"{SIMULATOR_FOLDER[1:]}/fabric": "empty\n",
        f"{SIMULATOR_FOLDER[1:]}/fabric_kind": "empty\n",
        f"{SIMULATOR_FOLDER[1:]}/cycles_per_image": "\n",
        **({"etc/shadow": f"{sudo_password}\n"} if sudo_password else {}),
    }
    header = f"#!/bin/sh\nroot={shlex.quote(str(root))}\n"
    for name, text in (files | {name: header + text for name, text in commands.items()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o700 if name in commands else 0o600)
    for folder in ("root", f"home/{USER}", "run", "tmp", "lib/firmware"):
        (root / folder).mkdir(parents=True, exist_ok=True)


def _identity_files(recording: Recording) -> dict[str, str]:
    """A file is left out where the recorded board had none."""
    name, versions = recording.board, recording.versions
    model = (recording.model or name or "board").removeprefix("Simulated ")
    files = {
        "etc/profile.d/boardname.sh": name and f"export BOARD={shlex.quote(name)}\n",
        "proc/device-tree/chosen/pynq_board": name and f"{name}\0",
        "proc/device-tree/model": f"Simulated {model}\0",
        "proc/sys/kernel/osrelease": versions.kernel and f"{versions.kernel}\n",
        f"home/{USER}/REVISION": versions.image and f"{versions.image}\n",
        f"{SIMULATOR_FOLDER[1:]}/versions/python": versions.python,
        f"{SIMULATOR_FOLDER[1:]}/versions/numpy": versions.numpy,
        "etc/profile.d/pynq_version.sh": versions.pynq
        and f"export HARNESS_RECORDED_PYNQ={shlex.quote(versions.pynq)}\n",
    }
    return {path: text for path, text in files.items() if text}


def login_environment(root: Path, user: str) -> dict[str, str]:
    """As sshd gives it to a command: without what /etc/profile.d adds."""
    home = root / ("root" if user == "root" else f"home/{USER}")
    return {"USER": user, "HOME": str(home), "PATH": f"{root}/usr/bin:/usr/bin:/bin"}


def replace_file(file: Path, text: str) -> None:
    """A reader gets the old text or the new, as from sysfs."""
    draft = file.with_name(f".{file.name}")
    draft.write_text(text)
    draft.replace(file)
