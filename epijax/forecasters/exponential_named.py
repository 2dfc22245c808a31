"""The exponential model by name, and from a saved file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from epijax.data.errors import InputError
from epijax.data.panel import Panel
from epijax.forecasters.exponential import Exponential
from epijax.forecasters.exponential_fit import ExponentialFit


def named(name: str, panel: Panel | None, given: Mapping[str, Any]) -> Exponential:
    given = dict(given)
    mean, sd = given.pop("generation_days", None), given.pop("generation_sd", None)
    if (mean is None) != (sd is None):
        raise InputError("Give --generation-days and --generation-sd together: R depends on both.")
    return Exponential(**given if mean is None else given | {"generation_interval": (mean, sd)})


def restore(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], model: Any) -> ExponentialFit:
    return ExponentialFit.restore(Exponential(**header[ExponentialFit.name]), header, arrays)
