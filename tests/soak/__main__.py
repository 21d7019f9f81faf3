"""Run the checks in turn, and print how to repeat each case that fails."""

import argparse
import sys
import time
import traceback
from collections import Counter

from sparsecert.runtime import _jit
from tests.soak import all_checks, run_case


class TooLarge(BaseException):
    """The case would have changed over to compiled code."""


def refuse_to_compile(kernel, arguments):
    raise TooLarge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="areas, or single checks; by default all")
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed of each check")
    parser.add_argument("--interpreted", action="store_true", help="skip cases that would compile")
    given = parser.parse_args()
    _jit._Allowance.seconds = 1.0 if given.interpreted else 0.0
    if given.interpreted:
        _jit._Kernel._is_cached = lambda kernel, arguments: False
        _jit._Kernel._compiled_for = refuse_to_compile
    checks = [
        (name, check)
        for name, check in all_checks().items()
        if not given.names or {name, name.partition(".")[0]} & set(given.names)
    ]
    if not checks:
        parser.error(f"no such checks; there are {', '.join(all_checks())}")
    seconds, n_cases, n_skipped, n_failed = Counter(), Counter(), Counter(), 0
    for case in range(given.cases):
        (name, check), seed = checks[case % len(checks)], given.seed + case // len(checks)
        began = time.process_time()
        _jit._Allowance.spent.clear()
        try:
            run_case(name, check, seed)
        except TooLarge:
            n_skipped[name] += 1
        except Exception:
            n_failed += 1
            traceback.print_exc(limit=-2)
            flags = f"--seed {seed} --cases 1" + " --interpreted" * given.interpreted
            print(f"FAILED: python -m tests.soak {name} {flags}", flush=True)
        seconds[name] += time.process_time() - began
        n_cases[name] += 1
    for name, count in n_cases.items():
        skipped = f", {n_skipped[name]:,} skipped" * (name in n_skipped)
        print(f"{name}: {count:,} cases, {1e3 * seconds[name] / count:.1f} ms each{skipped}")
    n_run = given.cases - n_skipped.total()
    print(f"{n_run - n_failed:,} of {n_run:,} cases hold")
    sys.exit(n_failed > 0)


if __name__ == "__main__":
    main()
