"""What any model, ours or a user's, must offer."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from epijax.data.forecast import Forecast
from epijax.data.panel import Panel


@runtime_checkable
class Fitted(Protocol):
    """A model that has seen data."""

    @property
    def status(self) -> pd.DataFrame:
        """Columns `region, status, reason`; status is `ok`, `doubtful` or `failed`."""

    def forecast(self, horizon: int, panel: Panel | None = None) -> Forecast:
        """Forecast `horizon` steps past the last date of the data, or of the newer data in `panel`."""

    def save(self, path: str | Path) -> None:
        """Write a file that `epijax.load` opens."""


@runtime_checkable
class Model(Protocol):
    """Settings only: all that is learnt from data lives in the `Fitted`."""

    def fit(
        self, panel: Panel, *, seed: int, horizon: int | None = None, history: Sequence[Panel] = ()
    ) -> Fitted:
        """Fit to `panel`. A model may use the `horizon` it will be asked for, and learn from `history`."""


def name_of(model: str | Model) -> str:
    """What a model is called in tables: its `name` or else its class; for `file.py:mine`, `mine`."""
    if isinstance(model, str):
        return model.rpartition(".py:")[2] if ".py:" in model else model.lower()
    return str(getattr(model, "name", type(model).__name__))


def options_for(model: Model, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that the model's `fit` takes."""
    parameters = inspect.signature(model.fit).parameters
    open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {name: value for name, value in options.items() if open_ended or name in parameters}
