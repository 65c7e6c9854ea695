"""The distribution runs the main job outside the checkout, with only the dependencies that it declares."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, Command, write_folder

UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def as_wheel(tmp_path):
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path / "dist", cwd=ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    return wheel


def as_git_url(tmp_path):
    """A repository of the working tree, so that changes not yet committed are tested too."""
    copy = tmp_path / "repository"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".git", ".venv*", ".tools", ".*_cache", "__pycache__")
    )
    git = (
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    )
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy the working tree"]):
        run(*git, *step, cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_an_installed_copy_runs_the_main_job(tmp_path, packaged):
    environment, pins = tmp_path / "venv", ROOT / "requirements" / "runtime.txt"
    run(UV, "venv", "--python", sys.executable, environment, cwd=tmp_path)
    run(UV, "pip", "install", "--python", environment, "-c", pins, packaged(tmp_path), cwd=tmp_path)
    folder = write_folder(tmp_path / "notes", {"keys.md": "We rotate keys every quarter.\n"})
    installed = Command(tmp_path / "data", [environment / "bin" / "sheaf"])
    request = (
        "collect",
        "how do we rotate keys?",
        "--from",
        folder,
        "--format",
        "prompt",
        "--max-tokens",
        50,
    )
    assert installed.run(*request).stdout == "[keys.md:1]\nWe rotate keys every quarter.\n"
