"""Ensembles: of finished forecasts, and as a model whose members are fitted together."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from epijax.data.errors import InputError, require_count
from epijax.data.forecast import Forecast
from epijax.data.forecasts import Forecasts
from epijax.data.late import nowcast
from epijax.data.panel import Panel, require_panel
from epijax.data.seeds import require_seed
from epijax.data.steps import USUAL_HORIZON, per_week, require_horizon
from epijax.evaluation.backtest import Entrant, run
from epijax.evaluation.fitting import fit_model
from epijax.evaluation.origins import MOST_ORIGINS, Past, choose_days
from epijax.forecasters.combining import Combined, Members, combine
from epijax.forecasters.ensemble_fit import EnsembleFit, restore_members
from epijax.forecasters.named import WAYS, model_for, options_taken, with_names
from epijax.forecasters.remembered import REMEMBERED
from epijax.forecasters.weights import LEARNT_FROM, Given, given_weights, known_at, learn, series_in


def ensemble(
    forecasts: Mapping[str, Forecast] | Iterable[Forecast],
    how: str = "mean",
    *,
    weights: Given | None = None,
    panel: Panel | None = None,
    name: str | None = None,
) -> Combined:
    """Combine finished forecasts, at the horizons and levels that all have. Its `weights` are by origin.

    `how` is the `"mean"` or `"median"` of each quantile, the linear `"pool"`, or the mean with weights
    `"learnt"` from the outcomes that `panel` had published by each origin. A member that lacks an origin or
    a region is left out there. Only a pool has sample paths.

    >>> import epijax as ej
    >>> past = ej.backtest(["flat", "seasonal"], ej.read("example:baltimore-1918"), horizon=7, origins=3)
    >>> ej.ensemble(past, "median")
    <Forecast of cases by median:flat+seasonal: 1 region, 7 days from 3 origins, 23 quantiles>
    """
    members = _members(forecasts)
    _check(how, weights)
    if how != "learnt":
        table = np.tile(given_weights(weights, members.names), (len(members.origins), 1))
    elif panel is None:
        raise InputError("Learnt weights need the outcomes. Give the data as panel=.")
    else:
        require_panel(panel)
        series_in(panel, members)
        table = np.array([learn(members, known_at(panel, origin)) for origin in members.origins])
    return combine(members, how, table, name or _name(how, members.names))


@dataclass(frozen=True)
class Ensemble:
    """Fits each of `members`, names or models in a list or a dict, and combines them as `ensemble` does.

    For `how="learnt"` it first backtests them at so many `origins`, a week or a step apart, inside the data
    that it is fitted to.

    >>> import epijax as ej
    >>> ej.fit(Ensemble(["flat", "seasonal"], weights=[3, 1]), ej.read("example:baltimore-1918")).weights
    {'flat': 0.75, 'seasonal': 0.25}
    """

    members: Any
    how: str = "mean"
    weights: Any = None
    origins: int = LEARNT_FROM
    name: str = ""

    allows_for_late_reports: ClassVar[bool] = True
    """Each member gets the vintages, and allows for them in its own way."""

    def __post_init__(self) -> None:
        _check(self.how, self.weights)
        require_count("The number of origins", self.origins, 1, MOST_ORIGINS)
        members = with_names(self.members)
        settled = {"members": members, "origins": int(self.origins)}
        if self.weights is not None:
            settled["weights"] = tuple(given_weights(self.weights, list(members)).tolist())
        for field, value in (settled | {"name": self.name or _name(self.how, members)}).items():
            object.__setattr__(self, field, value)

    def fit(
        self,
        panel: Panel,
        *,
        seed: int = 0,
        horizon: int | None = None,
        history: Sequence[Panel] = (),
        **options: Any,
    ) -> EnsembleFit:
        """`options`, such as `method`, go to the members that take them."""
        require_panel(panel)
        require_seed(seed)
        if horizon is not None:
            require_horizon(horizon, panel.step_days)
        for unused in options.keys() - self.options_taken(options) - {"progress"}:
            raise InputError(f"No member of {self.name} takes the option {unused!r}. Drop it.")
        models = {name: model_for(member, panel) for name, member in self.members.items()}
        entrants = {name: Entrant(model, options_taken(model, options)) for name, model in models.items()}
        fits = {
            name: fit_model(each.model, panel, seed=seed, horizon=horizon, history=history, **each.options)
            for name, each in entrants.items()
        }
        weights = dict(zip(fits, given_weights(self.weights, list(fits)).tolist(), strict=True))
        if self.how == "learnt":
            weights |= self._learnt(entrants, panel, history, horizon or USUAL_HORIZON[panel.step_days], seed)
        return EnsembleFit(self, nowcast(panel), int(seed), fits, weights)

    def options_taken(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those that a member takes, and `method`, which the commands always give."""
        taken = {
            key for each in self.members.values() for key in options_taken(model_for(each, None), options)
        }
        return {key: value for key, value in options.items() if key in taken or key == "method"}

    def _learnt(
        self, entrants: Mapping[str, Entrant], panel: Panel, history: Sequence[Panel], horizon: int, seed: int
    ) -> dict[str, float]:
        """For the members that could forecast at any origin, which share the weight that they had."""
        past, forecasts = Past.within(panel, history), []
        for name, each in entrants.items():
            quiet = Entrant(each.model, {k: v for k, v in each.options.items() if k != "progress"})
            with suppress(InputError):  # The data are too short for an origin, or for this member.
                # A week back, so that these are the origins of next week's fit too.
                days = choose_days(past.panel, self.origins, per_week(panel.step_days), None)
                forecasts.append(
                    run({name: quiet}, past, days, horizon=horizon, seed=seed, store=REMEMBERED)[name]
                )
        if not forecasts:
            return {}
        weights = (
            learn(members := Members(forecasts), past.panel, self.origins) * len(forecasts) / len(entrants)
        )
        return dict(zip(members.names, weights.tolist(), strict=True))


def restore(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], model: Any) -> EnsembleFit:
    """`model` is needed only if a member uses the user's own functions."""
    fits = restore_members(header, arrays, getattr(model, "members", {}))
    saved = Ensemble({name: fit.model for name, fit in fits.items()}, **header["settings"])
    return EnsembleFit(
        saved, Panel.from_arrays(header["panel"], arrays), header["seed"], fits, header["weights"]
    )


def _members(forecasts: Any) -> Members:
    named = isinstance(forecasts, Mapping)
    given = list(forecasts.values() if named else forecasts if np.iterable(forecasts) else [])
    if not given or not all(isinstance(each, Forecast) for each in given):
        raise InputError(
            f"An ensemble combines forecasts, and was given {forecasts!r:.200}. Give what ej.backtest "
            "returns or a list of Forecast; for models, use ej.Ensemble."
        )
    if named:
        given = [
            each if each.model == name else replace(each, model=name) for name, each in forecasts.items()
        ]
    return Members(list(Forecasts(given).values()))


def _check(how: str, weights: Any) -> None:
    if how not in WAYS:
        raise InputError(f"An ensemble cannot combine by {how!r}. Use one of {', '.join(WAYS)}.")
    if how == "learnt" and weights is not None:
        raise InputError("Weights are either given or learnt. Drop them, or combine by mean.")


def _name(how: str, members: Iterable[str]) -> str:
    return f"{how}:" * (how != WAYS[0]) + "+".join(members)
