"""Keep compiled code between runs, since compiling is most of a small fit's time."""

import os

import platformdirs


def keep_compiled_code() -> None:
    """Call before JAX loads, if it ever does. The library itself changes no setting of JAX."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            folder = platformdirs.user_cache_path("epijax") / "compiled"
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return  # A read-only home costs only time.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
