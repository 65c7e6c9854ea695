"""Translates patterns in the syntax of .gitignore. pathspec differs from Git on folders and on brackets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from unicodedata import normalize

from sheaf.errors import Reason, SheafError, quoted

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_MEMBER = re.compile(r"\[:(?P<name>[^\]]*):\]|(?P<low>\\.|[^\\])(?:-(?P<high>\\.|[^\\\]]))?", re.DOTALL)
_PIECE = re.compile(r"\*+|\\.|.", re.DOTALL)
_BEFORE_TRAILING_SPACES = re.compile(r"(?: *+(?:\\.?|[^ \\]))*+", re.DOTALL)
_ANY_FOLDERS = "**"
# After an expression, so that it also matches what lies in a folder that it names.
OR_INSIDE = r"(?:\Z|(?<=/))"


class Pattern(NamedTuple):
    negated: bool
    # Matches the whole of a path. A folder's path ends in a slash.
    expression: str
    # The expressions of the names in it that begin with a dot.
    hidden_names: tuple[str, ...]


def translate(line: str) -> Pattern | None:
    """None for a blank line or a comment. Raises ValueError for a line with which Git matches nothing."""
    kept = _BEFORE_TRAILING_SPACES.match(line)
    if not kept or not kept[0] or line.startswith("#"):
        return None
    negated = line.startswith("!")
    text = kept[0][negated:]
    ending = "/" if text.endswith("/") else "/?"
    text = text.removesuffix("/")
    if not text:
        raise ValueError("it names nothing")
    names = _names(text.removeprefix("/")) if "/" in text else [_ANY_FOLDERS, *_names(text)]
    if names[-1] == _ANY_FOLDERS:
        names.append("[^/]+")
    runs = [""]
    for number, name in enumerate(names, 1):
        if name == _ANY_FOLDERS:
            runs.append("")
        else:
            runs[-1] += f"(?=[^/]){name}" + ("/" if number < len(names) else ending)
    hidden_names = tuple(name for name in names if name.startswith(r"\."))
    return Pattern(negated, _joined(runs, "(?:[^/]+/)*"), hidden_names)


def translate_given(text: str) -> Pattern | None:
    """For a pattern that is given in an option or a filter, where a bad one is an error."""
    # A shell completes `docs` to `./docs`.
    line = re.sub(r"^(!?)\./(?=.)", r"\1/", normalize("NFC", text).rstrip("\t\r\n"))
    # Here `docs/**/` means all of `docs`. To Git it means only the folders in it.
    line = re.sub(r"(?<=[^/]/\*\*)/$", "", line)
    try:
        return translate(line)
    except ValueError as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"{quoted(text)} is not a valid pattern: {error}") from None


def _names(text: str) -> list[str]:
    """An expression for each part between slashes."""
    names, runs, start, position = [], [""], 0, 0
    while True:
        piece = found[0] if (found := _PIECE.match(text, position)) else ""
        if piece in ("", "/", "\\/"):
            stars = position - start > 1 and not text[start:position].strip("*")
            names.append(_ANY_FOLDERS if stars else _joined(runs, "[^/]*"))
            if not piece:
                return names
            runs, start = [""], position + len(piece)
        elif piece == "[":
            expression, position = _bracket(text, position + 1)
            runs[-1] += expression
        elif piece == "\\":
            raise ValueError("it ends in a backslash")
        elif piece[0] == "*":
            runs.append("")
        else:
            runs[-1] += "[^/]" if piece == "?" else re.escape(piece[-1])
        position += len(piece)


def _bracket(text: str, start: int) -> tuple[str, int]:
    """The expression for the bracket whose members begin at `start`, and where it closes."""
    negated = text.startswith(("!", "^"), start)
    members, position = "", start + negated
    while not (members and text.startswith("]", position)):
        member = _MEMBER.match(text, position)
        if not member:
            raise ValueError("a bracket never closes")
        if member["low"]:
            low, high = member["low"][-1], (member["high"] or member["low"])[-1]
            members += f"{re.escape(low)}-{re.escape(max(low, high))}"
        elif member["name"] in _CLASSES:
            members += _CLASSES[member["name"]]
        else:
            raise ValueError("it names an unknown class of characters")
        position = member.end()
    return f"(?!/)[{'^' * negated}{members}]", position


def _joined(runs: list[str], gap: str) -> str:
    """Each inner run takes its first fit and keeps it, so that many stars cannot make matching slow."""
    first, *rest = runs
    return first + "".join(f"(?>{gap}?{run})" for run in rest[:-1]) + "".join(gap + run for run in rest[-1:])


class Rules:
    """Patterns in order, of which the last that matches decides."""

    def __init__(self, patterns: Sequence[Pattern], ending: str = r"\Z") -> None:
        self._negated = [pattern.negated for pattern in reversed(patterns)]
        either = "|".join(f"{pattern.expression}{ending}()" for pattern in reversed(patterns))
        self._any = re.compile(either or "(?!)")

    @classmethod
    def of_lines(cls, lines: Iterable[str]) -> Rules:
        patterns = []
        for line in lines:
            try:
                patterns.append(translate(line))
            except ValueError:  # Git passes over such a line too.
                continue
        return cls([pattern for pattern in patterns if pattern])

    def verdict(self, path: str) -> bool | None:
        """False if a negated pattern decides, and None if none matches."""
        found = self._any.match(path)
        return not self._negated[found.lastindex - 1] if found and found.lastindex else None
