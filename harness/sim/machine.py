"""The simulated board as a whole: it boots, loses power, drops its link and freezes."""

import threading
import uuid
from pathlib import Path

from harness.config.board import BoardConfig
from harness.designs.stand_in import ZCU104_PART
from harness.sim.console import ConsoleServer
from harness.sim.hardware import Hardware
from harness.sim.rootfs import KERNEL_LOG, build_rootfs, replace_file
from harness.sim.sensors import Sensors
from harness.sim.ssh_server import SshServer

_BOOT_S = 0.5
_SHUTDOWN_S = 0.3  # sshd still answers for a while after `reboot`, as on a real board
_SUPPLY_AVERAGING_S = 0.02


class Machine:
    def __init__(
        self, root: Path, board: BoardConfig, password: str, *, sudo_asks: bool, port: int
    ):
        self._root = root
        build_rootfs(root, board, password if sudo_asks else None)
        if "disk-full" in board.faults:
            (root / "lib/firmware/pynq-harness.bin").symlink_to("/dev/full")
        self._once = {"link-drop", "frozen"} & set(board.faults)
        self.hardware = Hardware(root, board, board.part or ZCU104_PART, self._in_mid_stream)
        self.server = SshServer(root, password, port)
        self.server.login_key.write_private_key_file(str(root / "login-key"))
        self.console = ConsoleServer(root / KERNEL_LOG)
        self.is_powered = True
        self._boots = "boot-failure" not in board.faults
        sensors = Sensors(root, self.hardware.clock, self.hardware.draw, board)
        self._idle_w = sensors.idle_w
        for job in (self.hardware.serve, sensors.run, self.server.serve, self.console.serve):
            threading.Thread(target=job, daemon=True).start()

    def watts(self) -> float:
        now = self.hardware.clock.now()
        rise = self.hardware.draw.mean_rise_w(now - _SUPPLY_AVERAGING_S, now)
        return self._idle_w + rise if self.is_powered else 0.0

    def switch(self, on: bool) -> None:
        if on and not self.is_powered:
            threading.Timer(_BOOT_S, self._boot).start()
        elif not on:
            self.server.go_down()
            self.hardware.reset()
        self.is_powered = on

    def cycle_power(self) -> None:
        self.switch(False)
        self.switch(True)

    def reboot(self) -> None:
        self.hardware.log("reboot: Restarting system")
        threading.Timer(_SHUTDOWN_S, self.cycle_power).start()

    def _boot(self) -> None:
        if not self.is_powered:
            return
        self.hardware.log("Booting a simulated board")
        if self._boots:
            replace_file(self._root / "proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
            self.server.come_up()
        else:
            self.hardware.log("Kernel panic - not syncing: VFS: Unable to mount root fs")

    def _in_mid_stream(self) -> None:
        if "link-drop" in self._once:
            self._once.remove("link-drop")
            self.server.drop_links()
        elif "frozen" in self._once:
            self._once.remove("frozen")
            self.hardware.log("rcu: INFO: rcu_sched detected stalls on CPUs/tasks")
            self.server.freeze()
