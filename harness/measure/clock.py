"""The host's monotonic time on the board's monotonic axis. Neither wall clock is used."""

import time
from array import array

import numpy as np
from numpy.typing import NDArray

from harness.agent.protocol import Message
from harness.board.agent_link import AgentLink
from harness.errors import RigError

_TOLERATED_DELAY_S = 0.02


class ClockMap:
    """The two clocks are compared all along, since neither need run at the other's rate."""

    def __init__(self, agent: AgentLink) -> None:
        self._agent = agent
        self._pings = array("d")

    def start(self) -> None:
        self._agent.listeners.append(self._hear)
        self._agent.is_pinging = True

    def stop(self) -> None:
        self._agent.is_pinging = False
        self._agent.listeners.remove(self._hear)

    def on_board_axis(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        sent, board, back = self._quick_pings()
        middle = (sent + back) / 2
        return np.asarray(times + np.interp(times, middle, board - middle))

    @property
    def uncertainty_s(self) -> float:
        """Half a round trip: the board read its clock at some moment within it."""
        sent, _, back = self._quick_pings()
        return float((back - sent).max()) / 2

    def _quick_pings(self) -> NDArray[np.float64]:
        """One that queued behind images, or was read late, says little."""
        pings = np.array(self._pings).reshape(-1, 3)
        if not len(pings):
            raise RigError("The board never told its time.", "Check the network.")
        trips = pings[:, 2] - pings[:, 0]
        return np.asarray(pings[trips <= 2 * np.percentile(trips, 10) + _TOLERATED_DELAY_S].T)

    def _hear(self, event: Message) -> None:
        if event.op == "echo":
            self._pings.extend((event.fields["sent"], event.fields["board"], time.monotonic()))
