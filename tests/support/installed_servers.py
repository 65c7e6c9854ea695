"""What the servers in .tools share: an install, a folder, and a refusal to run as root."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.processes import IS_ROOT, ROOT, as_user, eventually

_NOBODY = 65534
_UNPRIVILEGED = as_user(_NOBODY, _NOBODY)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


class InstalledServer:
    """Runs inside a `with` block. A subclass gives `package`, `_prepare`, `_spawn` and `answers`."""

    package = ""
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port, self.process = free_port(), None

    def __enter__(self):
        self.launch()
        try:
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._scratch.cleanup()

    def launch(self):
        self.prefix = ROOT / ".tools" / self.package
        assert self.prefix.is_dir(), f"run `scripts/install-tools.sh {self.package}` first"
        # Not pytest's temporary folder, which only its owner may enter.
        self._scratch = tempfile.TemporaryDirectory(prefix=f"sheaf-{self.package}-", dir="/tmp")
        self.folder = Path(self._scratch.name)
        if IS_ROOT:
            os.chown(self.folder, _NOBODY, _NOBODY)
            # The checkout may lie under a folder such as /root.
            if subprocess.run([*_UNPRIVILEGED, "test", "-x", self.prefix], check=False).returncode:
                self.prefix = shutil.copytree(
                    self.prefix, self.folder / "install", symlinks=True, copy_function=_link_or_copy
                )
        self._prepare()
        self._spawn()

    def start(self):
        self._spawn()
        self.wait()

    def wait(self):
        def is_up():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            return self.answers()

        eventually(is_up, seconds=180)

    def stop(self):
        """As a crash would: nothing is flushed."""
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def _run(self, *command, env=None):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [*_UNPRIVILEGED, *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": os.defpath, **(env or {})},
            )
