"""Runs the programs that `make test-cluster` installs."""

import os
import shutil
import socket
import subprocess

from tests.support.processes import ROOT


def program(name):
    found = shutil.which(name, path=os.pathsep.join([str(ROOT / ".tools" / "bin"), os.environ["PATH"]]))
    assert found, f"{name} is missing; `make test-cluster` installs it"
    return found


def run(name, *arguments, fails=False, **options):
    """Returns the output, or the complaint of a program that is meant to fail."""
    result = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, **options)
    assert bool(result.returncode) == fails, result.stdout + result.stderr
    return result.stderr if fails else result.stdout


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
