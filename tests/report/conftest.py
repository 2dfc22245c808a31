import numpy as np
import pandas as pd
import pytest

from epijax.data.forecast import LEVELS, Forecast
from epijax.data.panel import Panel
from epijax.data.series import Series
from epijax.report.results import Results


@pytest.fixture
def made_up():
    """Results for regions that report 100 a day and are forecast to report about `ahead`."""

    def build(statuses, *, ahead=150.0, counts=None, rt=1.3, method="nuts", labels=None, source=""):
        counts = np.full(28, 100.0) if counts is None else counts
        regions, dates = tuple(statuses), pd.date_range("2024-01-01", periods=len(counts))
        series = {"cases": Series([counts] * len(regions))}
        panel = Panel(regions, dates, series, labels=labels or {}, source=source)
        status = pd.DataFrame({"region": regions, "status": list(statuses.values())})
        status["reason"] = np.where(status["status"] == "ok", "", "R-hat is 1.4")

        fitted = status["region"][status["status"] != "failed"]
        index = pd.MultiIndex.from_product([fitted, dates, LEVELS], names=["region", "date", "quantile"])
        grid = index.to_frame(index=False)
        width = 1 + 0.4 * (grid["quantile"] - 0.5)
        paths = np.tile(ahead * np.linspace(0.8, 1.2, 200), (len(regions), 14, 1))
        paths[status["status"] == "failed"] = np.nan
        where = {"origin": dates[-1], "regions": regions, "step_days": 1}
        forecast = Forecast.from_samples(paths, model="seir", series="cases", **where)
        tables = status, grid.assign(value=rt * width), grid.assign(value=100 * width)
        return Results("seir", method, panel, "cases", *tables, ["Infection lasts 5 days."], forecast)

    return build
