"""A real OpenSearch node on a loopback port."""

import json
import os
import shutil
from contextlib import closing
from http.client import HTTPConnection

from tests.support.installed_servers import InstalledServer, free_port


class OpenSearchServer(InstalledServer):
    package = "opensearch"

    def __init__(self, *, short_lived=False):
        """A run of a few minutes does not repay the JVM's optimising compiler."""
        super().__init__()
        self._java_options = "-Xms512m -Xmx512m" + " -XX:TieredStopAtLevel=1" * short_lived
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            # As on the smallest managed clusters.
            "http.max_content_length": "10mb",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }

    def send(self, verb, path, body=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(verb, path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, reply.read()

    def request(self, verb, path, body=None):
        status, reply = self.send(verb, path, body and json.dumps(body))
        assert status < 300, reply
        return json.loads(reply)

    def answers(self):
        try:
            return self.send("GET", "/_cluster/health?wait_for_status=yellow&timeout=1s")[0] == 200
        except OSError:
            return False

    def _prepare(self):
        config = shutil.copytree(self.prefix / "libexec/opensearch/config", self.folder / "config")
        options = config / "jvm.options"
        # That log would go inside the install.
        options.write_text("\n".join(x for x in options.read_text().split("\n") if "gc.log" not in x))
        owner = self.folder.stat()
        for path in (config, *config.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)

    def _spawn(self):
        settings = self.settings | {"path.data": self.folder / "data", "path.logs": self.folder / "logs"}
        self.process = self._run(
            self.prefix / "libexec/opensearch/bin/opensearch",
            *(f"-E{name}={value}" for name, value in settings.items()),
            env={
                "OPENSEARCH_JAVA_HOME": self.prefix / "lib/jvm",
                "OPENSEARCH_PATH_CONF": self.folder / "config",
                "OPENSEARCH_TMPDIR": self.folder,
                "OPENSEARCH_JAVA_OPTS": self._java_options,
            },
        )
