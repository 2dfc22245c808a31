import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """A folder laid out as docs/accuracy.md says."""
    if "EPIJAX_DATA" not in os.environ:
        pytest.skip("EPIJAX_DATA is not set")
    return Path(os.environ["EPIJAX_DATA"])


@pytest.fixture(scope="session")
def flusight(data):
    return data / "flusight"
