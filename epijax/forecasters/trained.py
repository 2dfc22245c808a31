"""A saved network as a model: what `--model fit.epijax` means."""

from collections.abc import Sequence
from pathlib import Path

from epijax.data.errors import InputError
from epijax.data.panel import Panel
from epijax.forecasters.saved import open_fit
from epijax.neural.fit import NeuralFit


class Trained:
    """Its `fit` trains nothing, and only turns the network to the data."""

    def __init__(self, path: str | Path) -> None:
        opened = open_fit(path)
        self.network = getattr(opened, "fitted", opened)  # A nowcast's doubt is of the old data.
        if not isinstance(self.network, NeuralFit):
            raise InputError(f"{path}: holds no trained network. Other models are fitted again, by name.")
        self.name = self.network.name

    def fit(
        self, panel: Panel, *, seed: int = 0, horizon: int | None = None, history: Sequence[Panel] = ()
    ) -> NeuralFit:
        if panel.dates[-1] < (seen := self.network.panel.dates[-1]):
            raise InputError(
                f"The network learnt from data up to {seen.date()}, so it has seen what follows "
                f"{panel.dates[-1].date()}. Train one on these data, with --model {self.name}."
            )
        return self.network.on(panel)
