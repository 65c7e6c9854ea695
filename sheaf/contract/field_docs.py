"""The comments of the public protos, from which help texts and the reference are made."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path


@cache
def _comments() -> dict[str, str]:
    comments: dict[str, str] = json.loads((Path(__file__).parents[1] / "v1/comments.json").read_bytes())
    return comments


def comment(full_name: str) -> str:
    return _comments()[full_name.removeprefix("sheaf.v1.")]
