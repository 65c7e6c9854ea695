"""A real redis-server on a loopback port."""

import os
import shutil
import socket
import subprocess

import redis

from tests.support.processes import ROOT, eventually


class RedisServer:
    def __init__(self, *options, config=None):
        """A sentinel needs a `config` file, in which it keeps its state."""
        self._config, self._options = [config] if config else [], options
        search_path = os.pathsep.join([os.environ.get("PATH", ""), str(ROOT / ".tools" / "bin")])
        self._program = shutil.which("redis-server", path=search_path)
        assert self._program, "redis-server is missing; `make redis` installs it"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [self._program, *self._config, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.process = subprocess.Popen(list(map(str, [*command, *self._options])), stdout=subprocess.DEVNULL)
        eventually(self._listens)

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, "redis-server ended as it started"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
