"""Programs keep working. `make lint` also runs `buf breaking` against the release's protos."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.recorded import LATER_RELEASES, RELEASE
from tests.release.surface import surface
from tests.support.processes import finished


@pytest.mark.parametrize("release", [RELEASE, *LATER_RELEASES], ids=lambda release: release.name)
def test_every_name_flag_route_and_tool_of_a_release_is_still_offered(release):
    released = set((release / "surface.txt").read_text().splitlines())
    assert {"sheaf collect --max-tokens", "sheaf.Client.collect(max_docs=)", "mcp read.path"} <= released
    assert released - surface() == set()


def test_a_program_written_against_the_release_runs(tmp_path):
    command = [sys.executable, Path(__file__).with_name("program.py")]
    process = subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert finished(process).stdout == "done\n"
