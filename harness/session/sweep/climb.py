"""The order in which a search tries clocks. It knows nothing of boards."""

from collections.abc import Callable

MOST_STEPS = 3
"""A design far above its limit may take the board down with it, so the climb is slow."""


def highest_working(
    count: int, start: int, works: Callable[[int], bool], confirms: Callable[[int], bool]
) -> int | None:
    """Returns the place of the highest of `count` rising clocks that is confirmed, or None.

    `works` is the short trial and `confirms` the thorough one.
    """
    if works(start):
        good, bad = start, count
        while bad == count and good < count - 1:
            higher = min(good + MOST_STEPS, count - 1)
            good, bad = (higher, bad) if works(higher) else (good, higher)
    elif start > 0 and works(0):
        good, bad = 0, start
    else:
        return None
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if works(middle) else (good, middle)
    return next((place for place in range(good, -1, -1) if confirms(place)), None)
