import runpy
import subprocess
import sys
import threading

import pytest

from epijax.data.fingerprint import fingerprint

MODEL = """
import functools, dataclasses, numpy as np, pandas as pd, rates
SCALE, TABLE, NAMES = 2, pd.Series([1.0, 2.0]), {"a", "b", "c"}

@functools.cache
def helper(x, power=1):
    import lazy
    return [SCALE * rates.beta(v) ** power + lazy.SHIFT for v in x]

class Base:
    floor = 0
    @property
    def top(self):
        return 9

@dataclasses.dataclass
class Mine(Base):
    window: int = 7
    def fit(self, panel):
        return helper(panel) + TABLE + len(NAMES) + np.ones(3)

model = Mine()
"""
FILES = {"mine.py": MODEL, "rates.py": "def beta(x): return x + 1\n", "lazy.py": "SHIFT = 5\n"}


@pytest.fixture
def hashed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def of(old="", new=""):
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
        try:
            return fingerprint(runpy.run_path(str(tmp_path / "mine.py"))["model"])
        finally:
            for name in ("rates", "lazy"):
                sys.modules.pop(name, None)

    return of


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2, pd", "= 3, pd"),
        ("[1.0, 2.0]", "[1.0, 2.5]"),
        ('"c"', '"d"'),
        ("power=1", "power=2"),
        ("SCALE *", "SCALE / "),
        ("floor = 0", "floor = 1"),
        ("return 9", "return 8"),
        ("Mine()", "Mine(6)"),
        ("np.ones", "np.zeros"),
        ("x + 1", "x - 1 "),
        ("SHIFT = 5", "SHIFT = 6"),
    ],
)
def test_any_change_that_the_model_can_feel_shows(hashed, old, new):
    assert hashed() != hashed(old, new)


def test_it_is_the_same_in_another_process_and_beside_other_code(hashed, tmp_path):
    expected = hashed("model = Mine()", "unrelated = 1\nmodel = Mine()")
    assert hashed() == expected
    code = (
        f"import runpy, sys; sys.path.append({str(tmp_path)!r}); from epijax.data.fingerprint import *;"
        f"print(fingerprint(runpy.run_path({str(tmp_path / 'mine.py')!r})['model']))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == expected


def test_what_cannot_be_looked_into_never_matches():
    lock = threading.Lock()
    assert fingerprint(lock) != fingerprint(lock)
