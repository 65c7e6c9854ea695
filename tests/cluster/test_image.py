"""The Dockerfile's steps make something that its user can run, and the Compose file runs it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from sheaf.errors import Reason
from sheaf_app.runtime.server import check_listen_address
from sheaf_app.settings import Settings
from tests.cluster.containers import from_compose
from tests.cluster.loopback import FACT, PORTS
from tests.cluster.tools import run
from tests.support.harness import error_of, reason_of
from tests.support.meaning import CAR, NOTES
from tests.support.processes import IS_ROOT, ROOT, eventually, finished, write_folder


def test_the_entry_point_collects_as_a_user_who_is_not_root(image):
    notes = write_folder(image.root / "notes", {"keys.md": FACT})
    assert FACT in finished(image.spawn("collect", "rotate keys", "--from", notes)).stdout
    owners = {path.stat().st_uid for path in Path(image.environment["SHEAF_DATA_DIR"]).iterdir()}
    assert owners == {image.user[0] if IS_ROOT else os.geteuid()}
    assert 0 not in image.user
    assert image.ports == set(PORTS.values())


def test_the_image_carries_its_model_and_needs_no_network_for_it(image):
    notes = write_folder(image.root / "garage", NOTES)
    options = (
        "--from",
        notes,
        "--embedding-model",
        "english",
        "--data-dir",
        f"{image.environment['SHEAF_DATA_DIR']}/hybrid",
    )
    assert "jump leads" in finished(image.spawn("collect", CAR, *options, env={"HF_HUB_OFFLINE": "1"})).stdout


def test_the_images_own_settings_do_not_serve_without_keys(image, monkeypatch):
    for variable, value in image.environment.items():
        monkeypatch.setenv(variable, value)
    assert image.command == ["serve"]
    assert "give --api-keys-file" in error_of(check_listen_address, Settings.load(), has_keys=False).message


def test_compose_needs_its_secrets_and_then_collects(deploy, image, tmp_path):
    folder = tmp_path / "deploy"
    shutil.copytree(ROOT / "deploy", folder, ignore=shutil.ignore_patterns(".env", "api-keys.yaml"))
    reading = ("docker-compose", "-f", folder / "compose.yaml", "config", "--format", "json")
    bare = {"HOME": str(tmp_path)}
    assert "run deploy/compose-secrets.sh" in run(*reading, env=bare, fails=True)
    run("sh", folder / "compose-secrets.sh")
    assert "exist already" in run("sh", folder / "compose-secrets.sh", fails=True)
    key = dict(line.split("=") for line in (folder / ".env").read_text().split())["SHEAF_API_KEY"]
    config = json.loads(run(*reading, env=bare))

    running = deploy(from_compose(config, image))

    def is_healthy(role):
        check = config["services"][role]["healthcheck"]["test"][1:]
        return subprocess.run(check, env=running.environment(role)).returncode == 0

    for role, port in PORTS.items():
        service = config["services"][role]
        assert [(entry["host_ip"], entry["target"]) for entry in service["ports"]] == [("127.0.0.1", port)]
        assert Path(service["build"]["context"], service["build"]["dockerfile"]).is_file()
        eventually(lambda role=role: is_healthy(role))
    running.write(api_key=key)
    assert FACT in running.collect(api_key=key)
    assert reason_of(running.collect) == Reason.UNAUTHENTICATED
    running.processes["indexer"].kill()
    eventually(lambda: not is_healthy("assembler"))
