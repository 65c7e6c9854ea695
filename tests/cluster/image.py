"""Carries out the Dockerfile's steps in a folder, with this machine's Python for the base image's."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.cluster.tools import run
from tests.support.processes import IS_ROOT, ROOT, as_user


def _base_python():
    """One that others may run, which a Python in root's home is not."""
    for python in (Path(sys.executable).resolve(), Path("/usr/bin/python3")):
        is_open = python.exists() and all(folder.stat().st_mode & 1 for folder in python.parents)
        if is_open or not IS_ROOT:
            return python
    raise AssertionError("run these tests as another user than root, or with a Python that all may run")


class Image:
    def __init__(self, root, **build_arguments):
        self.root, self.environment, self._arguments = root, {}, build_arguments
        self._context, self._stages, self._stage = root / "context", {}, None
        self._copy_context()
        base = root / "base"
        run(str(_base_python()), "-m", "venv", "--without-pip", base)
        # The base image has pip, which a system's Python may lack.
        (packages,) = base.glob("lib/*/site-packages")
        shutil.copytree(next(Path(sys.prefix).glob("lib/*/site-packages/pip")), packages / "pip")
        self._path = f"{base}/bin:{os.defpath}"
        text = (ROOT / "deploy" / "Dockerfile").read_text().replace("\\\n", "")
        for instruction, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            getattr(self, f"_do_{instruction.lower()}")(rest)

    def _copy_context(self):
        everything, *rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
        assert everything == "*"
        ignored = shutil.ignore_patterns(*(rule.removeprefix("**/") for rule in rules if rule[0] != "!"))
        for name in (rule[1:] for rule in rules if rule[0] == "!"):
            _copy(ROOT / name, self._context / name, ignore=ignored)

    def _placed(self, text):
        return re.sub(r"(?<![\w/.])/(src|opt|var)\b", rf"{self.root}/\1", text)

    def _do_from(self, rest):
        if self._stage:
            # Each stage starts empty, and has only what it copies.
            self._stages[self._stage] = kept = self.root / "stages" / self._stage
            kept.mkdir(parents=True)
            for name in ("src", "opt"):
                (self.root / name).rename(kept / name)
        self._stage, self._folder = rest.partition(" AS ")[2], self.root

    def _do_workdir(self, rest):
        self._folder = Path(self._placed(rest))
        self._folder.mkdir()

    def _do_copy(self, rest):
        *flags, source, target = rest.split()
        origin = self._stages[flags[0].removeprefix("--from=")] if flags else self._context
        _copy(origin / source.lstrip("/"), self._folder / self._placed(target), symlinks=True)

    def _do_run(self, rest):
        command = self._placed(rest if IS_ROOT else re.sub(r" -[og] \d+", "", rest))
        run(
            "sh",
            "-c",
            command,
            cwd=self._folder,
            env={**os.environ, **self._arguments, "PATH": self._path},
            umask=0o022,
        )

    def _do_arg(self, rest):
        self._arguments.setdefault(*rest.split("="))

    def _do_env(self, rest):
        pairs = shlex.split(self._placed(rest).replace("$PATH", self._path))
        self.environment |= dict(pair.split("=", 1) for pair in pairs)

    def _do_user(self, rest):
        self.user = tuple(map(int, rest.split(":")))

    def _do_expose(self, rest):
        self.ports = set(map(int, rest.split()))

    def _do_entrypoint(self, rest):
        self.entrypoint = json.loads(rest)

    def _do_cmd(self, rest):
        self.command = json.loads(rest)

    def spawn(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [*as_user(*self.user), *self.entrypoint, *map(str, arguments)],
            env=self.environment | (env or {}),
            cwd=self.root,
            encoding="utf-8",
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )


def _copy(source, target, **options):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True, **options)
    else:
        shutil.copy(source, target)
