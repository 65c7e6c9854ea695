import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.api_server import ApiServer
from tests.cluster.image import Image
from tests.cluster.loopback import Loopback


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server:
        server.start()
        yield server


@pytest.fixture(scope="session")
def image():
    # The image's user could not enter pytest's own folders.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Image(Path(folder), EMBEDDING_MODEL="english")


@pytest.fixture
def deploy(image):
    """Starts containers on loopback, until the test ends."""
    with ExitStack() as stack:

        def started(containers):
            running = stack.enter_context(Loopback(image, containers))
            running.start()
            return running

        yield started
