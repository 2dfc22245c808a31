import pytest

from tests.data.hub.made_up import make_hub


@pytest.fixture
def hub(tmp_path):
    return make_hub(tmp_path / "hub")
