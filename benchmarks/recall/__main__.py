"""Measures evidence recall through the real services with the committed weights, beside LlamaIndex."""

from __future__ import annotations

import argparse
import shlex
import sys

from benchmarks import model_cache
from benchmarks.processes import BenchmarkError
from benchmarks.recall import report
from benchmarks.recall.servers import serve_for
from sheaf import SheafError


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make eval", description=__doc__)
    report.add_arguments(parser)
    parser.add_argument("--no-peers", action="store_true", help="measure Sheaf alone")
    parser.add_argument(
        "--serve", type=shlex.split, default=[], metavar="OPTIONS", help="as in --serve='--redis-url URL'"
    )
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    model_cache.install()
    try:
        report.print_all(
            lambda name: serve_for(name, arguments, *arguments.serve), arguments, peers=not arguments.no_peers
        )
    except (BenchmarkError, SheafError, OSError) as error:
        sys.exit(f"eval: {error}")


if __name__ == "__main__":
    main()
