"""`python -m bench [NAME...]` runs the named benchmarks, or all but those that are on request."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

import bench
from bench._figures import machine_speed, report


def main() -> int:
    names = [found.name for found in pkgutil.iter_modules(bench.__path__) if found.name[0] != "_"]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"There is no benchmark {unknown.pop()}. Use one of: {', '.join(names)}.")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    all_met = True
    for name in sys.argv[1:] or names:
        module = importlib.import_module(f"bench.{name}")
        if getattr(module, "ON_REQUEST", False) and name not in sys.argv[1:]:
            continue
        print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as folder:
            os.environ["HOME"] = folder
            for figure in module.measure(Path(folder)):
                all_met &= report(figure)
        report(machine_speed())
    return 0 if all_met else 1


sys.exit(main())
