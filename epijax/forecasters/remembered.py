"""Finished origins in memory, so that an ensemble in a rolling backtest runs each of its own only once."""

from dataclasses import replace
from threading import Lock

from epijax.evaluation.store import Outcome, Store

_MOST_BYTES = 400_000_000


class Memory(Store):
    """Keeps quantiles alone, and forgets the oldest first. A key covers the model, its code and the data."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Outcome, int]] = {}
        self._size, self._lock = 0, Lock()

    def get(self, key: str) -> Outcome | None:
        return self._kept.get(key, (None,))[0]

    def put(self, key: str, outcome: Outcome) -> None:
        if outcome.forecast is None:
            return
        lean = outcome._replace(forecast=replace(outcome.forecast, samples=None))
        size = outcome.forecast.quantiles.nbytes + 20_000  # and about as much as a small table takes
        with self._lock:
            self._size += size * (key not in self._kept)
            self._kept[key] = lean, size
            while self._size > _MOST_BYTES:
                self._size -= self._kept.pop(next(iter(self._kept)))[1]


REMEMBERED = Memory()
