"""Run the checks in turn, and print how to repeat each case that fails."""

import argparse
import sys
import time
import traceback
from collections import Counter

from tests.soak import all_checks, run_case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="areas, or single checks; by default all")
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed of each check")
    given = parser.parse_args()
    checks = [
        (name, check)
        for name, check in all_checks().items()
        if not given.names or {name, name.partition(".")[0]} & set(given.names)
    ]
    if not checks:
        parser.error(f"no such checks; there are {', '.join(all_checks())}")
    seconds, n_cases, n_failed = Counter(), Counter(), 0
    for case in range(given.cases):
        (name, check), seed = checks[case % len(checks)], given.seed + case // len(checks)
        began = time.process_time()
        try:
            run_case(name, check, seed)
        except Exception:
            n_failed += 1
            traceback.print_exc(limit=-2)
            print(f"FAILED: python -m tests.soak {name} --seed {seed} --cases 1", flush=True)
        seconds[name] += time.process_time() - began
        n_cases[name] += 1
    for name, count in n_cases.items():
        print(f"{name}: {count:,} cases, {1e3 * seconds[name] / count:.1f} ms each")
    print(f"{given.cases - n_failed:,} of {given.cases:,} cases hold")
    sys.exit(n_failed > 0)


if __name__ == "__main__":
    main()
