"""From the noisy level of a switch to presses."""

from typing import Literal

Press = Literal["short", "long"]

SETTLE_S = 0.015  # contacts bounce for less, and the quickest finger stays down for more
REPEAT_S = 0.25  # a second press this soon after a release is the same stamp of the foot
LONG_S = 1.0
STUCK_S = 10.0


class Debouncer:
    """Turns a switch's levels into short and long presses."""

    def __init__(self, down: bool, now: float) -> None:
        self._level = self._down = down
        self._changed_at = self._down_at = now
        self._released_at = now - REPEAT_S
        self._spent = down  # held from the start, so nobody pressed it

    @property
    def is_at_rest(self) -> bool:
        return not (self._level or self._down)

    def is_stuck(self, now: float) -> bool:
        return self._down and now - self._down_at > STUCK_S

    def update(self, down: bool, now: float) -> Press | None:
        """Take the level now. A short press counts on release, and a long one while held."""
        if down != self._level:
            self._level = down
            self._changed_at = now
        if self._level != self._down and now - self._changed_at >= SETTLE_S:
            self._down = self._level
            if self._down:
                self._down_at = now
                self._spent = now - self._released_at < REPEAT_S
            else:
                self._released_at = now
                return None if self._spent else "short"
        if self._down and not self._spent and now - self._down_at >= LONG_S:
            self._spent = True
            return "long"
        return None
