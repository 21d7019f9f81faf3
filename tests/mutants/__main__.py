"""Plant each mutant in a copy of the source, and fail if the tests do not."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.mutants import by_area

ROOT = Path(__file__).parents[2]
PASSED, FAILED = 0, 1  # Any other exit status of pytest means that the tests did not run.
SECONDS = 600


def run_tests(source, tests):
    command = [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", *shlex.split(tests)]
    environment = {**os.environ, "PYTHONPATH": str(source)}
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=SECONDS
    )


def fate(mutant):
    """Return "killed", or what went wrong. The copy brings the compiled kernels with it."""
    with tempfile.TemporaryDirectory() as source:
        file = shutil.copytree(ROOT / "src/sparsecert", Path(source, "sparsecert")) / mutant.file
        text = file.read_text(encoding="utf-8")
        if text.count(mutant.old) != 1:
            return "DOES NOT APPLY"
        file.write_text(text.replace(mutant.old, mutant.new), encoding="utf-8")
        try:
            status = run_tests(source, mutant.tests).returncode
        except subprocess.TimeoutExpired:
            return "TIMED OUT"
    return {FAILED: "killed", PASSED: "SURVIVED"}.get(status, f"BROKE PYTEST ({status})")


def main():
    areas = by_area()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of: {', '.join(areas)}")
    parser.add_argument("--only", default="", help="text in the names of the mutants to plant")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    mutants = [m for area in given.areas or areas for m in areas[area] if given.only in m.name]
    # A test that fails anyway would kill every mutant.
    files = {word.split("::")[0] for m in mutants for word in shlex.split(m.tests)}
    if not given.only:
        paths = " ".join(sorted(file for file in files if file.startswith("tests/")))
        if (unedited := run_tests(ROOT / "src", paths)).returncode != PASSED:
            sys.exit(f"The tests fail with no edit:\n{unedited.stdout}")
    n_killed = 0
    with ThreadPoolExecutor(given.jobs) as pool:
        for mutant, result in zip(mutants, pool.map(fate, mutants), strict=True):
            print(f"{result}: {mutant.name} ({mutant.file})", flush=True)
            n_killed += result == "killed"
    print(f"{n_killed} of {len(mutants)} mutants killed")
    sys.exit(not mutants or n_killed < len(mutants))


if __name__ == "__main__":
    main()
