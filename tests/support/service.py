"""One `sheaf serve` on loopback, which can be killed and started again at the same addresses."""

from __future__ import annotations

import json
import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.support.processes import ROOT

# Not this Python's, since `make load` runs in an environment with other versions of Sheaf's dependencies.
SHEAF = ROOT / ".venv/bin/sheaf"
_STOP_SECONDS = 60


class Service(ExitStack):
    """`role` is `indexer`, `assembler`, or empty for both. It has started once `wait` returns."""

    def __init__(self, role: str, data_dir: Path, log: Path, *options: object) -> None:
        super().__init__()
        self.log = log
        ports = ("--indexer-port", self._reserved_port(), "--assembler-port", self._reserved_port())
        place = ("--data-dir", data_dir, "--host", "127.0.0.1", *ports)
        self._command = [str(part) for part in (SHEAF, "serve", *role.split(), "--json", *place, *options)]
        self.spawn()
        self.callback(self.stop)

    def spawn(self) -> None:
        # Inherited settings could point a test at someone's real services.
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("SHEAF_", "OTEL_"))}
        # A killed server leaves its private folder behind.
        environment["TMPDIR"] = str(self.log.parent)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdout=subprocess.PIPE, stderr=log, env=environment
            )

    def wait(self) -> Service:
        assert self.process.stdout
        with self.process.stdout as output:
            line = output.readline()
        assert line, f"a server did not start: {self.log.read_text()[-500:]}"
        self.addresses: dict[str, str] = json.loads(line)
        return self

    def start(self) -> None:
        self.spawn()
        self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(_STOP_SECONDS)
        finally:
            self.kill()

    def megabytes(self) -> float:
        """Resident memory, as Linux reports it."""
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def log_lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def _reserved_port(self) -> int:
        """Bound but not listening, so that no other program is given the port while the server is down."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])
