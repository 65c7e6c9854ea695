"""A real kube-apiserver on loopback. It has no nodes and no controllers, so it admits pods but runs none."""

import json
import os
import secrets
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack, suppress

from tests.cluster.tools import free_ports, program, run
from tests.support.certificates import Authority
from tests.support.processes import eventually, write_folder


class ApiServer(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._token = folder, secrets.token_hex()
        self._authority = Authority(folder)

    def start(self):
        port, *etcd_ports = free_ports(3)
        clients, peers = (f"http://127.0.0.1:{number}" for number in etcd_ports)
        self._url, identity = f"https://127.0.0.1:{port}", self._authority.server()
        cluster = {"server": self._url, "certificate-authority": str(self._authority.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        tokens = f"{self._token},test,test,system:masters\n"
        write_folder(self._folder, {"kubeconfig": json.dumps(config), "tokens.csv": tokens})
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
        )
        self._process = self._spawn(
            "kube-apiserver",
            f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={identity.certificate}",
            f"--tls-private-key-file={identity.key}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=https://localhost",
            f"--service-account-key-file={identity.certificate}",
            f"--service-account-signing-key-file={identity.key}",
            "--disable-admission-plugins=ServiceAccount",
        )
        eventually(self._is_ready)

    def run(self, name, *arguments, **options):
        """Runs kubectl or helm with nothing of the user's own configuration."""
        home = {"HOME": str(self._folder), "KUBECONFIG": str(self._folder / "kubeconfig")}
        return run(name, *arguments, env={"PATH": os.environ["PATH"], **home}, **options)

    def restricted_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
        self.run("kubectl", "create", "-f", "-", input=json.dumps(namespace))
        return name

    def admit(self, namespace, objects, **options):
        # The profile refuses only pods. Of a Deployment that would make such pods, it merely warns.
        flags = ("--namespace", namespace, "--dry-run=server", "--warnings-as-errors", "--validate=strict")
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
        return self.run("kubectl", "create", *flags, "-f", "-", input=listed, **options)

    def _spawn(self, name, *arguments):
        log = self.enter_context((self._folder / f"{name}.log").open("w"))
        process = subprocess.Popen([program(name), *arguments], cwd=self._folder, stdout=log, stderr=log)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "kube-apiserver.log").read_text()
        trusting = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self._authority.certificate)
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
        opener.addheaders = [("Authorization", f"Bearer {self._token}")]
        with suppress(OSError), opener.open(f"{self._url}/readyz", timeout=5):
            return True
        return False
