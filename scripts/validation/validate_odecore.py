"""Solve every case of a case file from its statement alone."""

import argparse
import json
import sys

import odecore as oc
from scripts.validation.odecore_cases import PUBLIC, read_cases, solve_case


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default=PUBLIC, help="a case file; by default the bundled cases")
    parser.add_argument("--json", action="store_true", help="print one JSON object, keyed by case name")
    options = parser.parse_args(arguments)
    try:
        cases = read_cases(options.file)
    except oc.OdecoreError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    results = {}
    for case in cases:
        try:
            results[case.name] = result = solve_case(case)
        except Exception as error:  # One case must not cost the results of the others.
            print(f"error: {case.name}: {type(error).__name__}: {error}", file=sys.stderr)
            continue
        if not options.json:
            key, value = next(iter(result.items()))
            print(f"{case.name:32} {key} = {value}", flush=True)
    if options.json:
        print(json.dumps(results))
    return 0 if len(results) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
