"""The refusal to listen beyond loopback unguarded."""

import pytest

from sheaf_app.runtime.server import served
from sheaf_app.settings import Settings
from tests.support.harness import error_of


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": "::"},
        # TLS alone lets anyone in.
        {"host": "0.0.0.0", "tls": True},
        # It guards the indexer only.
        {"host": "0.0.0.0", "service_key": "0123456789abcdef"},
    ],
)
def test_an_open_port_needs_keys_or_mutual_tls(tmp_path, settings):
    assert "--insecure" in refusal(tmp_path, ("indexer", "assembler"), **settings)


def test_a_blank_service_key_guards_nothing(tmp_path):
    assert "--insecure" in refusal(tmp_path, ("indexer",), host="0.0.0.0", service_key=" ")


def refusal(tmp_path, roles, **settings):
    # The store opens before any port. With a file as its folder, nothing listens even if the guard is broken.
    (tmp_path / "file").touch()
    return error_of(served(Settings(data_dir=str(tmp_path / "file"), **settings), roles).__enter__).message
