import numpy as np
import pandas as pd
import pytest

import epijax as ej
from epijax.data.series import Series


@pytest.fixture(scope="session")
def panel_with():
    def make(counts, step_days=1, **more):
        dates = pd.date_range("2023-01-02", periods=np.shape(counts)[1], freq=f"{step_days}D")
        series = counts if isinstance(counts, Series) else Series(counts)
        return ej.Panel(
            [f"R{i}" for i in range(len(series.reports))], dates, {"cases": series}, step_days, **more
        )

    return make
