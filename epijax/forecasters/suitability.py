"""Whether a model can be fitted to a panel, found without the slow work of fitting it."""

from typing import Any

from epijax.data.panel import Panel
from epijax.data.protocols import Model
from epijax.forecasters.baseline_fit import Baseline
from epijax.forecasters.ensemble import Ensemble
from epijax.forecasters.named import is_compartmental, model_for

type Obstacles = tuple[list[str], dict[str, str]]


def obstacles(model: Model, panel: Panel) -> Obstacles:
    """The series that the model uses, and the reason for each region that would fail.

    Raises `InputError` if the model suits no region. Nothing is known of a user's own class.
    """
    if isinstance(model, Baseline):
        return _by_fitting(model, panel)
    if isinstance(model, Ensemble):
        return _of_all([obstacles(model_for(member, panel), panel) for member in model.members.values()])
    if is_compartmental(model):
        return _of_compartments(model, panel)
    from epijax.forecasters.exponential import Exponential

    return _by_fitting(model, panel) if isinstance(model, Exponential) else ([], {})


def _by_fitting(model: Any, panel: Panel) -> Obstacles:
    fit = model.fit(panel)
    failed = fit.status.query("status == 'failed'")
    return [fit.series], dict(zip(failed["region"], failed["reason"], strict=True))


def _of_all(members: list[Obstacles]) -> Obstacles:
    """An ensemble fails only where every member does."""
    series = list(dict.fromkeys(name for names, _ in members for name in names))
    everywhere = (region for region in members[0][1] if all(region in own for _, own in members))
    return series, {region: members[0][1][region] for region in everywhere}


def _of_compartments(model: Any, panel: Panel) -> Obstacles:
    from epijax.inference.mode import FitFailure
    from epijax.inference.observed import Observed
    from epijax.inference.plausibility import check_data

    observed, reasons = Observed(model, panel), {}
    for row, region in enumerate(panel.regions):
        try:
            check_data(model, observed.region(row))
        except FitFailure as failure:
            reasons[region] = str(failure)
    return list(observed.series), reasons
