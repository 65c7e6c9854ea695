"""Runs real programs for outputs that have one line that matters, among hundreds that do not."""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import sheaf_app
from benchmarks.processes import SHEAF, SHEAF_PYTHON, Argument, BenchmarkError
from benchmarks.recall.code_set import source_distribution
from sheaf import Client, SheafError, v1
from sheaf.contract.json_form import json_form

_CASES = 20
_LINES = 500
_CLICK = "click==8.1.8"


class Case(NamedTuple):
    question: str
    output: str
    line: str


def _windows(log: str, matters: Callable[[str], object], question: str) -> list[Case]:
    """Stretches of a log that each have one such line, at any place."""
    lines, chance = log.splitlines(), random.Random(0)
    places = [number for number, line in enumerate(lines) if matters(line)]
    starts = [(max(place - chance.randrange(_LINES), 0), place) for place in places]
    return [
        Case(question, "\n".join(lines[start : start + _LINES]), lines[place])
        for start, place in starts
        if sum(start <= other < start + _LINES for other in places) == 1
    ]


def _logged(command: Sequence[Argument], work: Callable[[str], None]) -> str:
    """What a server writes to standard error while `work` calls it. That gets its first line of output."""
    with tempfile.TemporaryFile("w+") as log:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SHEAF_")}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
        ) as server:
            try:
                assert server.stdout
                work(server.stdout.readline())
            finally:
                server.terminate()
        log.seek(0)
        return log.read()


def sheaf_log(_: Path) -> list[Case]:
    def work(announced: str) -> None:
        addresses, chance = json.loads(announced), random.Random(0)
        with Client(addresses["assembler"], indexer=addresses["indexer"]) as sheaf:
            sheaf.write({"a.md": "An otter."})
            usual = [lambda: sheaf.read("a.md"), sheaf.status, sheaf.sessions]
            refused = [lambda: sheaf.read("b.md"), sheaf.session("s").stats, lambda: sheaf.search("")]
            for _ in range(_CASES):
                for _ in range(_LINES):
                    chance.choice(usual)()
                with suppress(SheafError):
                    chance.choice(refused)()

    with tempfile.TemporaryDirectory() as folder:
        ports = ("--assembler-port", "0", "--indexer-port", "0")
        log = _logged((SHEAF, "serve", "--json", "--data-dir", folder, *ports), work)
    refused = re.compile(r'"code": ?"(?!OK)')
    return _windows(log, lambda line: refused.search(line) and "assembler" in line, "Did any call go wrong?")


def access_log(_: Path) -> list[Case]:
    folder = Path(json.__file__).parents[1]
    paths = sorted(f"/{file.relative_to(folder)}" for file in folder.glob("[a-l]*/*.py"))

    def work(announced: str) -> None:
        port, chance = int(announced.split(" port ")[1].split()[0]), random.Random(0)
        for number in range(1, _CASES * (_LINES + 1) + 1):
            odd = chance.choice([("GET", "/old{}"), ("DELETE", "{}"), ("GET", "{}c")])
            method, form = ("GET", "{}") if number % (_LINES + 1) else odd
            connection = HTTPConnection("127.0.0.1", port)
            connection.request(method, form.format(chance.choice(paths)))
            connection.getresponse().read()
            connection.close()

    log = _logged((sys.executable, "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", folder, "0"), work)
    return _windows(log, re.compile(r'" [45]\d\d ').search, "Why did a download not work?")


def import_times(_: Path) -> list[Case]:
    command = (SHEAF_PYTHON, "-X", "importtime", "-c", "import sheaf_app.gateways.mcp.server")
    output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    lines = random.Random(0).sample(output.splitlines()[1:], _CASES)
    return [Case(f"How long does {line.split()[-1]} take to import?", output, line) for line in lines]


def test_output(_: Path) -> list[Case]:
    """Of click's own tests, each time with one assertion turned round."""
    chance, cases = random.Random(0), list[Case]()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(source_distribution(_CLICK)) as archive:
        archive.extractall(folder, filter="data")
        (root,) = Path(folder).iterdir()
        sources = {file: file.read_text() for file in sorted(root.glob("tests/test_*.py"))}
        asserts = [
            (file, m) for file, text in sources.items() for m in re.finditer(r"assert result\.\w+ ==", text)
        ]
        usual = _failures(_pytest(root))
        for file, match in chance.sample(asserts, len(asserts)):
            file.write_text(f"{match.string[: match.end() - 2]}!={match.string[match.end() :]}")
            output = _pytest(
                root,
                f"--tb={chance.choice(['long', 'short', 'native'])}",
                *(f"--deselect={t}" for t in usual),
            )
            file.write_text(match.string)
            line = re.search(r"^(?:E +|AssertionError).*", output, re.MULTILINE)
            if line and len(_failures(output)) == 1:
                cases.append(Case("Run the tests.", output, line[0]))
            if len(cases) == _CASES:
                break
    return cases


def _pytest(root: Path, *options: str) -> str:
    environment = os.environ | {"PYTHONPATH": str(root / "src"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = (SHEAF_PYTHON, "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider", "-W", "ignore", *options)
    return subprocess.run(command, capture_output=True, text=True, cwd=root, env=environment).stdout


def _failures(output: str) -> list[str]:
    return re.findall(r"^FAILED ([^\s\[]+)", output, re.MULTILINE)


def package_list(_: Path) -> list[Case]:
    """`pip inspect`, without the packages' long descriptions."""
    command = (SHEAF_PYTHON, "-m", "pip", "inspect")
    packages = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["installed"][:100]
    listed = [
        {key: package["metadata"].get(key) for key in ("name", "version", "summary", "requires_dist")}
        for package in packages
    ]
    output = json.dumps({"installed": listed}, indent=2)
    return [
        Case(
            f"Which version of {package['name']} is installed?",
            output,
            f'"{package["name"]}",\n      "version": "{package["version"]}"',
        )
        for package in random.Random(0).sample(listed, _CASES)
    ]


def write_results(_: Path) -> list[Case]:
    """On one line, as an API returns it: the results of a write of which one document was rejected."""
    chance, cases = random.Random(0), list[Case]()
    library = Path(json.__file__).parents[1]
    files = {str(file.relative_to(library)): b"Text." for file in sorted(library.glob("[a-x]*/*.py"))[:300]}
    with tempfile.TemporaryDirectory() as folder, sheaf_app.open(data_dir=folder) as sheaf:
        for _ in range(_CASES):
            path = chance.choice(list(files))
            odd = chance.choice([(path, bytes(range(9)) * 99), (f"../{path}", b"Text.")])
            results = sheaf.write([odd if name == path else (name, text) for name, text in files.items()])
            (rejected,) = [result for result in results if result.outcome == v1.OUTCOME_REJECTED]
            output = json_form(v1.WriteDocumentsResponse(results=results))
            cases.append(Case("Upload the folder, and tell me how it went.", output, json_form(rejected)))
    return cases


def question_file(data: Path) -> list[Case]:
    """A part of KorQuAD's file, in which Korean is escaped."""
    paragraphs = [
        p
        for article in json.loads((data / "korquad/KorQuAD_v1.0_dev.json").read_bytes())["data"]
        for p in article["paragraphs"]
    ]
    asked = [each for paragraph in paragraphs[:60] for each in paragraph["qas"]]
    output = json.dumps({"qas": asked})
    return [
        Case(
            f"{each['id']}번 질문의 답은?" if number % 2 else each["question"],
            output,
            json.dumps(each["answers"][0]["text"]),
        )
        for number, each in enumerate(random.Random(0).sample(asked, _CASES))
    ]


SOURCES = {
    "Log: Sheaf's, with one call refused": sheaf_log,
    "Log: Python's web server, with one request failed": access_log,
    "Log: import times, asked for one module": import_times,
    "Tests: click's, with one failed": test_output,
    "JSON: installed packages, asked for one": package_list,
    "JSON: a write, with one document rejected": write_results,
    "JSON: KorQuAD's questions, asked for one": question_file,
}


def cases_of(name: str, data: Path) -> list[Case]:
    cases = SOURCES[name](data)
    if not cases or not all(case.line in case.output for case in cases):
        raise BenchmarkError(f"{name}: the program did not write what was expected")
    return cases
