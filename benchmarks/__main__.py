"""Run the benchmarks one after another, and print a line of JSON for each case."""

import argparse
import json
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import jax

SUITES = ("solves", "commands", "reading", "scoring", "strata", "networks", "wolves", "inference")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", choices=SUITES, action="append", help="`inference` needs CmdStan")
parser.add_argument(
    "--data", type=Path, help="a folder with benchmark/seir120.csv; by default data are simulated"
)
arguments = parser.parse_args()

machine = {
    "machine": platform.machine(),
    "cores": len(os.sched_getaffinity(0)),
    "device": jax.devices()[0].device_kind,
}
print(json.dumps(machine | {name: version(name) for name in ("jax", "numpyro", "diffrax", "scipy")}))
for suite in arguments.only or SUITES:
    with TemporaryDirectory() as scratch:
        for result in import_module(f"benchmarks.{suite}").run(arguments.data, Path(scratch)):
            print(
                json.dumps({k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in result.items()}),
                flush=True,
            )
