"""Random numbers for one region and one purpose."""

import hashlib

import numpy as np

from epijax.data.errors import require_count


def require_seed(seed: object) -> None:
    require_count("The seed", seed, 0, 2**63 - 1)


def region_rng(seed: int, region: str, purpose: str) -> np.random.Generator:
    """Random numbers that do not depend on which other regions there are."""
    digest = hashlib.sha256(f"{purpose}:{region}".encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:8])])
