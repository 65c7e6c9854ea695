"""Loads the questions about code, and fetches the source distributions that they are about."""

from __future__ import annotations

import json
import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

from benchmarks.recall.measure import Question

_DOWNLOADS = Path(__file__).parents[2] / ".tools" / "sdists"


def load_code(package: str, file: Path) -> tuple[dict[str, str], list[Question]]:
    rows = [row for row in json.loads(file.read_bytes()) if row["package"].startswith(f"{package}==")]
    documents, questions = _text_files(source_distribution(rows[0]["package"])), []
    for row in rows:
        lines = documents[row["path"]].split("\n")
        evidence = ["\n".join(lines[first - 1 : last]) for first, last in row["lines"]]
        questions.append(Question(row["question"], evidence, row["path"], row["kind"]))
    return documents, questions


def source_distribution(requirement: str) -> Path:
    name, _, version = requirement.partition("==")
    if not (archive := _DOWNLOADS / f"{name}-{version}.tar.gz").exists():
        options = ["--quiet", "--no-deps", "--no-binary", name, "--dest", str(_DOWNLOADS)]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], check=True)
    return archive


def _text_files(archive: Path) -> dict[str, str]:
    """Those that `sheaf index` would read, with the tests and the docs."""
    files = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            if "/." not in member.name and (file := tar.extractfile(member)):
                with suppress(UnicodeDecodeError):
                    files[member.name.partition("/")[2]] = file.read().decode()
    return files
