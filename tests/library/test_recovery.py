"""The ladder of remedies, over a lease whose board does as each test says."""

import pytest

from harness.board.agent_link import IntruderError, RebootNeededError
from harness.errors import DesignError, RigError, SetupError
from harness.record.folder import RunFolder
from harness.record.target import Target
from harness.session.recovery import Recovery

TARGET = Target("board", "design")
LADDER = ["reflash", "reconnect", "reboot", "power cycle"]


class Rig:
    """It stands for the lease, and its `work` raises each of `troubles` before it succeeds."""

    board, freezes, is_frozen = None, 0, False
    is_ours = is_connected = can_cycle_power = True

    def __init__(self, folder, *troubles, hands_off=False, **state):
        vars(self).update(state)
        self._troubles, self.retries = list(troubles), []
        self._recovery = Recovery(
            self, RunFolder(folder), lambda _: None, self.retries.append, hands_off=hands_off
        )

    @property
    def remedies(self):
        return [retry.remedy for retry in self.retries]

    def attempt(self):
        return self._recovery.attempt(TARGET, self.work)

    def work(self):
        if self._troubles:
            raise self._troubles.pop(0)("It broke.", "Mend it.")
        return "done"

    def connect(self):
        if self.is_frozen:
            raise RigError("It is silent.", "Look at it.")
        self.is_connected = True

    reboot = connect

    def cycle_power(self):
        self.freezes += self.is_frozen
        self.is_frozen, self.is_connected = False, True


@pytest.mark.parametrize("count", range(5))
def test_the_mildest_remedy_comes_first(tmp_path, count):
    rig = Rig(tmp_path, *[RigError] * count)
    assert (rig.attempt(), rig.remedies) == ("done", LADDER[:count])


def test_a_board_that_was_given_up_gets_no_more_work(tmp_path):
    rig = Rig(tmp_path, *[RigError] * 5)
    for _ in range(2):
        with pytest.raises(RigError, match=f"given up after: {', '.join(LADDER)}. It broke"):
            rig.attempt()
    assert rig.remedies == LADDER


def test_only_the_remedy_that_finds_a_freeze_counts_it(tmp_path):
    rig = Rig(tmp_path, RigError, is_connected=False, is_frozen=True)
    assert rig.attempt() == "done"
    found = [(retry.remedy, retry.froze) for retry in rig.retries]
    assert found == [("reconnect", False), ("power cycle", True)]


def test_a_board_that_is_not_ours_is_neither_rebooted_nor_switched(tmp_path):
    rig = Rig(tmp_path, *[RigError] * 5, is_ours=False)
    with pytest.raises(RigError, match="never locked"):
        rig.attempt()
    assert rig.remedies == ["reflash", "reconnect"]


@pytest.mark.parametrize(
    ("trouble", "hands_off", "remedies"),
    [
        (DesignError, False, []),
        (SetupError, False, []),
        (RigError, True, []),
        (IntruderError, False, ["reflash"]),
    ],
)
def test_what_is_not_tried_again(tmp_path, trouble, hands_off, remedies):
    rig = Rig(tmp_path, trouble, trouble, hands_off=hands_off)
    with pytest.raises(trouble):
        rig.attempt()
    assert rig.remedies == remedies


def test_the_reboot_after_a_hang_uses_up_no_remedy(tmp_path):
    rig = Rig(tmp_path, RebootNeededError, *[RigError] * 4)
    assert (rig.attempt(), rig.remedies) == ("done", ["reboot", *LADDER])
