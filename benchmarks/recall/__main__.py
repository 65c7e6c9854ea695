"""Measures evidence recall through the real services with the committed weights, beside LlamaIndex."""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks.processes import BenchmarkError, serve
from benchmarks.recall import report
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
    try:
        with (
            tempfile.TemporaryDirectory(prefix="sheaf-eval-") as data_dir,
            serve(Path(data_dir), *arguments.serve) as served,
        ):
            report.print_all(lambda _: nullcontext(served), arguments, peers=not arguments.no_peers)
    except (BenchmarkError, SheafError, OSError) as error:
        sys.exit(f"eval: {error}")


if __name__ == "__main__":
    main()
