"""Reads the file of API keys."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from sheaf.errors import Reason, SheafError


class _Loader(yaml.BaseLoader):
    """`BaseLoader` reads every scalar as text, even a key or a collection that looks like a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        # A forgotten dash joins two entries, and the second's rights would silently replace the first's.
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem_mark=node.start_mark)
        return mapping


def read_key_file(path: str) -> list[Any]:
    try:
        entries = yaml.load(Path(path).read_bytes(), _Loader)
    except OSError as error:
        raise SheafError(
            Reason.INVALID_ARGUMENT, f"cannot read the API keys in {path}: {error.strerror}"
        ) from None
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise SheafError(
            Reason.INVALID_ARGUMENT, f"{path} is not valid YAML or JSON, or repeats a field{where}"
        ) from None
    if not (isinstance(entries, list) and entries):
        raise SheafError(Reason.INVALID_ARGUMENT, f"{path} must be a list of one or more keys")
    return entries
