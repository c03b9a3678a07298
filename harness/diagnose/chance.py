"""Whether a hypothesis fits more answers than luck would let it."""

import math

_RARE = 1e-4  # small, because each search tries some dozens of hypotheses


def beats_chance(hits: int, trials: int, chance: float) -> bool:
    """`chance` is the probability of one hit. Chernoff's bound never understates luck."""
    share = hits / trials
    if share <= chance:
        return False
    surprise = hits * math.log(share / max(chance, 1e-12))
    if hits < trials:
        surprise += (trials - hits) * math.log((1 - share) / (1 - chance))
    return surprise > -math.log(_RARE)
