"""Measures evidence recall through the real services with the committed weights, beside LlamaIndex."""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks import model_cache
from benchmarks.processes import BenchmarkError, serve
from benchmarks.recall import caching, cutting, report
from benchmarks.recall.servers import serve_for
from sheaf import SheafError

_LOOPS = {"caching": caching.print_caching, "cuts": cutting.print_cutting}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make eval", description=__doc__)
    report.add_arguments(parser, *_LOOPS)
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
        for name in filter(_LOOPS.__contains__, arguments.sets):
            with (
                tempfile.TemporaryDirectory(prefix="sheaf-eval-") as folder,
                serve(Path(folder), *arguments.serve) as served,
            ):
                _LOOPS[name](served, arguments.data)
    except (BenchmarkError, SheafError, OSError) as error:
        sys.exit(f"eval: {error}")


if __name__ == "__main__":
    main()
