"""Run the papers' experiments, and print their tables.

    JUDDER_DATA=... python -m benchmarks.papers table2 table3 --trials 3

Each fit adds a line to the results file, and no later run repeats it.
"""

import argparse
import logging
from pathlib import Path

from benchmarks.papers.experiments import EXPERIMENTS
from benchmarks.papers.runs import ResultStore


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiments", nargs="+", choices=[*EXPERIMENTS, "all"])
    parser.add_argument("--trials", type=int, default=1, help="seeds of each fit; 0 only prints")
    parser.add_argument("--only", default="", help="fit only where this matches 'method: task'")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results.jsonl"))
    options = parser.parse_args(arguments)
    store = ResultStore(options.results, options.trials, options.only)
    for name in EXPERIMENTS if "all" in options.experiments else options.experiments:
        EXPERIMENTS[name](store)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s", level="INFO")
    main()
