"""Runs containers as processes. Only their addresses, ports and mount paths are changed."""

import os
import re
import shutil
import subprocess
import tempfile
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from sheaf import v1
from sheaf.rpc.channel import Channel
from tests.cluster.tools import free_ports, listens, program
from tests.support.processes import IS_ROOT, as_user, eventually, write_folder

PORTS = {"assembler": 7460, "indexer": 7461}
FACT = "We rotate keys every quarter."


class Loopback(ExitStack):
    def __init__(self, image, containers):
        super().__init__()
        self._image, self.containers, self.processes = image, containers, {}
        self._folder = Path(tempfile.mkdtemp(dir=image.root))
        self._folder.chmod(0o755)
        wanted = [(name, port) for name, container in containers.items() for port in container.ports]
        self.ports = dict(zip(wanted, free_ports(len(wanted)), strict=True))
        for name in containers:
            self._mount(name)

    def start(self):
        for name in ("redis", "indexer", "assembler"):
            self.start_one(name)

    def start_one(self, name):
        container, log = self.containers[name], self._folder / f"{name}.log"
        arguments = [self._moved(name, argument) for argument in container.arguments]
        output = self.enter_context(log.open("a"))
        options = {"env": self.environment(name), "cwd": self._folder, "stdout": output, "stderr": output}
        if container.command:
            # The tools may lie where only their owner can reach them.
            command = [program(container.command[0]), *container.command[1:]]
        else:
            command = [*as_user(*container.user), *self._image.entrypoint]
        self.processes[name] = process = self.enter_context(
            subprocess.Popen([*command, *arguments], **options)
        )
        self.callback(process.kill)

        def has_started():
            assert process.poll() is None, log.read_text()
            return all(listens(self.ports[name, port]) for port in container.ports)

        eventually(has_started)

    def environment(self, name):
        container, root = self.containers[name], str(self._image.root)
        own = {"TMPDIR": "/tmp", **container.environment}
        own.setdefault("SHEAF_DATA_DIR", self._image.environment["SHEAF_DATA_DIR"].removeprefix(root))
        own.setdefault("SHEAF_HOST", self._image.environment["SHEAF_HOST"])
        moved = {variable: self._moved(name, value) for variable, value in own.items()}
        return self._image.environment | moved

    def address(self, name, port=None):
        return f"127.0.0.1:{self.ports[name, port or PORTS[name]]}"

    def channel(self, role, **options):
        channel = Channel(self.address(role), role, **options)
        self.callback(channel.close)
        return channel

    def passes(self, name, probe):
        """As the kubelet does it: a new connection, with no TLS and no key."""
        address, request = self.address(name, probe["grpc"]["port"]), probe["grpc"]["service"]
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            reply = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=request), timeout=probe["timeoutSeconds"]
            )
        return reply.status == reply.SERVING

    def write(self, **options):
        writes = [v1.DocumentWrite(path="keys.md", content=FACT.encode())]
        self.channel("indexer", **options).call(
            v1.WriteDocumentsRequest(writes=writes), v1.WriteDocumentsResponse
        )

    def collect(self, **options):
        request = v1.CollectContextRequest(topic="how do we rotate keys?")
        return str(list(self.channel("assembler", **options).stream(request, v1.CollectContextResponse)))

    def samples(self, name):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.address(name, 7464)}/metrics", timeout=10) as reply:
            families = text_string_to_metric_families(reply.read().decode())
        return [sample for family in families for sample in family.samples]

    def _mount(self, name):
        container, root = self.containers[name], self._folder / name
        write_folder(root, {path.lstrip("/"): text for path, text in container.files.items()})
        for path in container.writable:
            folder = root / path.lstrip("/")
            folder.mkdir(parents=True)
            if IS_ROOT:
                shutil.chown(folder, *container.user)

    def _moved(self, name, text):
        if text == "0.0.0.0":
            return "127.0.0.1"
        if text.isdigit():
            return str(self.ports.get((name, int(text)), text))
        for other, container in self.containers.items():
            for address, port in container.addresses.items():
                text = re.sub(rf"(?<![\w.-]){re.escape(address)}\b", self.address(other, port), text)
        # An address that no Service answers would be looked up on the real network.
        assert not re.search(r"[a-z]:\d+(/|$)", text), f"nothing is at {text}"
        return re.sub(r"(^|=)/", rf"\1{self._folder / name}{os.sep}", text)
