"""The saved-fit file: a zip of NumPy arrays and one JSON header, with no pickle."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import numpy as np

from epijax import __version__
from epijax.data.errors import InputError

FORMAT = 2


def write(path: str | Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """The file appears whole or not at all."""
    path = Path(path)
    text = json.dumps({"format": FORMAT, "epijax": __version__, **header})
    entries: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".epijax-") as folder:
            np.savez(draft := Path(folder, "draft.npz"), **entries)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as entries:
            arrays = dict(entries)
        header = json.loads(arrays.pop("header").tobytes())
        newer = header["format"] > FORMAT
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: is damaged, or is not a fit that epijax saved. Fit and save again."
        ) from error
    if newer:
        raise InputError(
            f"{path}: was saved by epijax {header['epijax']}, in a newer format. Upgrade epijax."
        )
    return header, arrays
