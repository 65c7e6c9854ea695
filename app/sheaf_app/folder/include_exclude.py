"""Which files `--include` and `--exclude` choose, hidden ones among them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import normalize

from sheaf.contract.path_patterns import OR_INSIDE, translate_given


class Given(NamedTuple):
    option: str
    text: str
    negated: bool
    # Also matches what lies in a folder that the pattern names, if it is an `include`.
    expression: re.Pattern[str]
    hidden_names: list[re.Pattern[str]]

    def names_hidden(self, names: list[str]) -> bool:
        """As in a shell, only a written dot matches the dot of a hidden name. `.git` must be written in full."""
        return not self.negated and all(
            any(
                own.pattern == r"\.git" if name == ".git" else own.fullmatch(name)
                for own in self.hidden_names
            )
            for name in names
        )


def _given(option: str, text: str) -> Given:
    pattern = translate_given(text)
    if pattern is None:
        return Given(option, text, False, re.compile("(?!)"), [])
    ending = OR_INSIDE if option == "include" else r"\Z"
    hidden_names = [re.compile(name) for name in pattern.hidden_names]
    return Given(option, text, pattern.negated, re.compile(pattern.expression + ending), hidden_names)


class Choice:
    """In every path here, a folder ends in a slash."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        self._include = [_given("include", text) for text in include]
        self._exclude = [_given("exclude", text) for text in exclude]

    def hides(self, path: str) -> bool:
        """Whether a path is hidden, and no pattern asks for it or for anything in it."""
        if path[0] != "." and "/." not in path:
            return False
        path = normalize("NFC", path)
        names = [name for name in path.split("/") if name.startswith(".")]
        return not any(
            given.names_hidden(names) and (path.endswith("/") or given.expression.match(path))
            for given in self._include
        )

    def excludes(self, path: str, matched: set[tuple[str, str]]) -> bool:
        return _verdict(self._exclude, path, matched)

    def includes(self, path: str, matched: set[tuple[str, str]]) -> bool:
        return not self._include or _verdict(self._include, path, matched)

    def unmatched(self, matched: set[tuple[str, str]]) -> list[tuple[str, str]]:
        """The option and the text of each pattern that is not among the `matched`."""
        every = dict.fromkeys((given.option, given.text) for given in (*self._include, *self._exclude))
        return [pattern for pattern in every if pattern not in matched]


def _verdict(patterns: list[Given], path: str, matched: set[tuple[str, str]]) -> bool:
    verdict = False
    for given in patterns:
        if given.expression.match(normalize("NFC", path)):
            matched.add((given.option, given.text))
            verdict = not given.negated
    return verdict
