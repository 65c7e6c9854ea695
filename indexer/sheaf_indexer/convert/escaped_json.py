"""JSON whose letters are written as `\\uXXXX`. Only those change, so it stays JSON and keeps its lines."""

from __future__ import annotations

import json
import re

# An escaped backslash comes first, so that what follows it is not taken for an escape.
_ESCAPES = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4})+")


def unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda run: run[0] if run[0] == "\\\\" else _letters(run[0]), text)


def _letters(escapes: str) -> str:
    decoded = json.loads(f'"{escapes}"')
    return "".join(c if c.isprintable() and c not in '"\\' else json.dumps(c)[1:-1] for c in decoded)
