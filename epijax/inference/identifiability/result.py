"""The findings for every region of a fit, as tables, JSON, words and figures."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epijax.data.cores import threads
from epijax.data.errors import InputError
from epijax.data.names import find, listed
from epijax.data.output import printable
from epijax.dynamics.solvers import Unsolvable
from epijax.inference.identifiability import views, wording
from epijax.inference.identifiability.findings import Combination, Findings, Remedy, Verdict
from epijax.inference.identifiability.outlook import DAYS_AHEAD
from epijax.inference.identifiability.study import Study, probing
from epijax.inference.mode import FitFailure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from epijax.inference.fit import CompartmentalFit


def identify(fit: "CompartmentalFit") -> "Identifiability":
    """What the data determine in each region that was fitted, by whichever method.

    >>> import epijax as ej
    >>> model = ej.SIR(beta="constant", infectious_days=2.0, current=True)
    >>> identify(ej.fit(model, ej.read("example:boarding-school"), method="map")).verdicts()["verdict"][0]
    'identified'
    """

    def study(row: int) -> Study | str:
        try:
            with np.errstate(all="ignore"):
                return Study(fit, row)
        except (FitFailure, Unsolvable, np.linalg.LinAlgError) as failure:
            return str(failure)

    with probing(), threads() as executor:
        regions = (fit.panel.regions[row] for row in fit.fitted_rows)
        found = dict(zip(regions, executor.map(study, fit.fitted_rows), strict=True))
    return Identifiability(
        fit,
        {region: each for region, each in found.items() if isinstance(each, Study)},
        {region: each for region, each in found.items() if isinstance(each, str)},
    )


@dataclass(frozen=True, eq=False, repr=False)
class Identifiability:
    """`print` it for the findings in words. `region` may be left out wherever there is only one."""

    fit: "CompartmentalFit"
    studies: Mapping[str, Study]
    skipped: Mapping[str, str]
    """Why a region that was fitted could not be studied."""

    @property
    def findings(self) -> dict[str, Findings]:
        return {region: study.findings for region, study in self.studies.items()}

    def verdicts(self) -> pd.DataFrame:
        """Columns `region, parameter, role, verdict, estimate, low, high, contraction, note`."""
        rows = [{"region": r, **asdict(v)} for r, found in self.findings.items() for v in found.parameters]
        return _table(rows, ["region"], Verdict).drop(columns="searched")

    def valleys(self) -> pd.DataFrame:
        """A row a formula: `region, valley, parameters, exact, formula, estimate, low, high`."""
        rows = [
            {"region": region, "valley": i, "parameters": ", ".join(valley.parameters), "exact": valley.exact}
            | fixed
            for region, found in self.findings.items()
            for i, valley in enumerate(found.valleys)
            for fixed in [*map(asdict, valley.combinations)] or [{}]
        ]
        return _table(rows, ["region", "valley", "parameters", "exact"], Combination)

    def remedies(self) -> pd.DataFrame:
        """Columns `region, valley, kind, action, parameter, verdict, low, high, width_ratio`."""
        rows = [
            {"region": region, "valley": i, **asdict(remedy)}
            for region, found in self.findings.items()
            for i, valley in enumerate(found.valleys)
            for remedy in valley.remedies
        ]
        return _table(rows, ["region", "valley"], Remedy)

    def modes(self) -> pd.DataFrame:
        """Those besides the fit's: `region, mode, log_likelihood, barrier, parameter, value`."""
        rows = [
            (region, i, mode.log_likelihood, mode.barrier, *entry)
            for region, found in self.findings.items()
            for i, mode in enumerate(found.modes, start=1)
            for entry in mode.parameters.items()
        ]
        return pd.DataFrame(
            rows, columns=["region", "mode", "log_likelihood", "barrier", "parameter", "value"]
        )

    def profiles(self, *names: str, region: str | None = None) -> pd.DataFrame:
        """Fine profiles of `names`, or of all estimated parameters: `parameter, value, rise`."""
        with probing():
            return views.profiles(self._study(region), names)

    def futures(
        self, days: int = DAYS_AHEAD, *, region: str | None = None, series: str | None = None
    ) -> pd.DataFrame:
        """Expected reports under parameters that fit the past equally well: `future, date, value`."""
        with probing():
            return views.futures(self._study(region), days, series)

    def plot_surface(
        self, x: str | None = None, y: str | None = None, *, region: str | None = None
    ) -> "Figure":
        """The loss over two parameters with the others fitted, under descent paths and posterior draws."""
        from epijax.plots.identifiability import surface_figure

        study = self._study(region)
        with probing():
            return surface_figure(self.fit.panel.label(study.region.name), views.surface(study, x, y))

    def plot_profiles(self, *names: str, region: str | None = None) -> "Figure":
        from epijax.plots.identifiability import profiles_figure

        study = self._study(region)
        table = self.profiles(*names, region=region)
        return profiles_figure(self.fit.panel.label(study.region.name), table, study.findings.verdicts)

    def plot_futures(
        self, days: int = DAYS_AHEAD, *, region: str | None = None, series: str | None = None
    ) -> "Figure":
        from epijax.plots.identifiability import futures_figure

        table = self.futures(days, region=region, series=series)
        return futures_figure(
            self.fit.panel, series or self.fit.series, self._study(region).region.name, table
        )

    def to_dict(self) -> dict[str, Any]:
        """The content of `identifiability.json`."""
        found = {
            region: {
                "verdicts": each.verdicts,
                **asdict(each),
                "alarm": each.alarm,
                "summary": [wording.headline(each), *wording.details(each)],
            }
            for region, each in self.findings.items()
        }
        skipped = {
            r: {"verdicts": {}, "valleys": [], "skipped": reason} for r, reason in self.skipped.items()
        }
        return json.loads(json.dumps(found | skipped), parse_constant=lambda _: None)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)

    def __str__(self) -> str:
        panel, paragraphs = self.fit.panel, []
        for region, found in self.to_dict().items():
            first, *rest = found.get("summary") or [f"Not studied: {found['skipped']}."]
            where = f"{panel.label(region)}: " if len(panel.regions) > 1 else ""
            paragraphs.append("\n- ".join([where + first, *rest]))
        return printable("\n\n".join(paragraphs)) or "No region was fitted."

    __repr__ = __str__

    def _study(self, region: str | None) -> Study:
        regions = list(self.studies)
        if not regions:
            raise InputError("No region could be studied. See the fit's `status`.")
        if region is None and len(regions) > 1:
            raise InputError(f"The fit has several regions. Give region= one of {listed(regions)}.")
        labels = {name: label for name, label in self.fit.panel.labels.items() if name in self.studies}
        row = 0 if region is None else find([region], regions, "studied region", "The fit", labels)[0]
        return self.studies[regions[row]]


def _table(rows: list[dict[str, Any]], first: list[str], kind: Any) -> pd.DataFrame:
    """An open end of an interval is NaN."""
    numbers = {field.name: float for field in fields(kind) if field.type in (float, float | None)}
    return pd.DataFrame(rows, columns=[*first, *(field.name for field in fields(kind))]).astype(numbers)
