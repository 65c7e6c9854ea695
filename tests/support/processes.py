"""Runs the `sheaf` command as a user would."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Only a test that is failing waits this long.
PATIENCE_SECONDS = 30
IS_ROOT = os.geteuid() == 0


def as_user(user, group):
    """The start of a command line. Whoever is not root stays who they are."""
    # Popen's own `user` needs a full fork, and gRPC's fork handlers can crash the child before it execs.
    return ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"] if IS_ROOT else []


def eventually(condition, seconds=PATIENCE_SECONDS):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return result


def write_folder(folder, files):
    for path, content in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def json_lines(output):
    return [json.loads(line) for line in output.split("\n") if line]


class Command:
    """The command on one data directory."""

    def __init__(self, data_dir, program=(sys.executable, "-m", "sheaf_app")):
        self.data_dir, self._program = data_dir, program

    def spawn(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [*self._program, *map(str, arguments)],
            env={**os.environ, "SHEAF_DATA_DIR": str(self.data_dir), **(env or {})},
            cwd=self.data_dir.parent,
            encoding="utf-8",
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def run(self, *arguments, status=0, **options):
        return finished(self.spawn(*arguments, **options), status)

    def json(self, *arguments, **options):
        return json_lines(self.run(*arguments, "--json", **options).stdout)

    @contextmanager
    def serving(self, *arguments):
        """Yields the process, whose `addresses` maps each role to where it listens."""
        ports = ("--indexer-port", 0, "--assembler-port", 0)
        with self.spawn("serve", *ports, *arguments, "--json") as process:
            try:
                process.addresses = json.loads(process.stdout.readline() or process.stderr.read())
                yield process
            finally:
                process.kill()


def finished(process, status=0):
    try:
        output, errors = process.communicate(timeout=4 * PATIENCE_SECONDS)
    finally:
        process.kill()
    assert process.returncode == status, errors
    assert "Traceback" not in (errors or "")
    return subprocess.CompletedProcess(process.args, status, output, errors)
