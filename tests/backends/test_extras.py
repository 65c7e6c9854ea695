import sys

import pytest

from tests.support.processes import Command


@pytest.mark.parametrize(
    ("module", "option", "extra"),
    [("psycopg", "--database-url", "postgres"), ("opensearchpy", "--opensearch-url", "opensearch")],
)
def test_a_missing_extra_is_named_before_anything_is_created(tmp_path, module, option, extra):
    without = f"import runpy, sys; sys.modules[{module!r}] = None; runpy.run_module('sheaf_app', run_name='__main__')"
    command = Command(tmp_path / "data", (sys.executable, "-c", without))
    process = command.spawn("status", option, "unused")
    said = process.communicate()[1]
    assert process.returncode
    assert f"pip install '.[{extra}]'" in said
    assert "Traceback" not in said
    assert not (tmp_path / "data" / "store.sqlite3").exists()
