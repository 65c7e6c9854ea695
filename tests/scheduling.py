"""Decides how many workers there are, which tests share one, and which wait for `make test-cluster`."""

from pathlib import Path

import pytest

from sheaf_app.runtime.cpu_count import usable_cores

_CLUSTER_FOLDERS = [Path(__file__).with_name(name) for name in ("backends", "cluster")]
# Each takes half a minute to make, and every worker that was given such a test would make its own.
_MADE_ONCE = ("opensearch", "image")
# Each worker collects every test, so more than this repay little.
_MOST_WORKERS = 8


def pytest_xdist_auto_num_workers():
    """One more than the cores, since a test waits for its servers about a fifth of the time."""
    return min(usable_cores() + 1, _MOST_WORKERS)


# Before `-m` selects, and before pytest-xdist reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.path.is_relative_to, _CLUSTER_FOLDERS)):
            item.add_marker("cluster")
        if group := _group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))


def _group_of(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    # A parameter may name the fixture that it asks for.
    names = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    for name in _MADE_ONCE:
        if name in names:
            return name
    definitions = item._fixtureinfo.name2fixturedefs.values()
    if any(overrides[-1].scope == "module" for overrides in definitions):
        return item.module.__name__
    return None
