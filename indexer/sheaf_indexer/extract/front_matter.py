"""Reads front matter as people type it, into keys with lists of strings."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import yaml

from sheaf.text.sentences import Kind
from sheaf.text.strings import LINE_END, fold

_MAX_CHARS = 1 << 18
_MAX_DEPTH = 20
_MAX_NODES = 5000
_OPENING = re.compile(r"(?:[ \t]*(?:\r\n|\r|\n)){0,3}(---|\+\+\+)[ \t]*(?:\r\n|\r|\n)")
_CLOSING = {
    "---": re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n|\r|\n|\Z)"),
    "+++": re.compile(r"(?<=[\r\n])\+\+\+[ \t]*(?:\r\n|\r|\n|\Z)"),
}
_KEY_LINE = re.compile(r"""["']?(\w[\w .-]{0,63})["']?[ \t]*[:=](?!//)(.*)""")
_TOP_LEVEL = re.compile(r"(?<![^\r\n])(?:[^\s\]}-]|---)")
_NAME_KEYS = ("title", "tags", "tag", "aliases", "alias")
_TAGS_ENTRY = re.compile(r"(?<![^\r\n])tags?[ \t]*:[^\r\n]*(?:[\r\n]++[ \t]*+-[^\r\n]*)*", re.IGNORECASE)
_HASHED_VALUE = re.compile(r"([:-][ \t]++\[?)(#[^\s#][^\r\n]*)")
# This loader leaves scalars as they were typed: `no` and `1.10` stay text.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True, slots=True)
class FrontMatter:
    length: int = 0
    # Keys are folded, and nested ones joined with dots.
    fields: dict[str, list[str]] = field(default_factory=dict)
    # The keys whose values were written as lists.
    lists: frozenset[str] = frozenset()
    warning: str = ""


def read_front_matter(text: str) -> FrontMatter:
    opening = _OPENING.match(text)
    if not opening:
        return FrontMatter()
    closing = _CLOSING[opening[1]].search(text, opening.end())
    source = text[opening.end() : closing.start() if closing else opening.end() + 1000]
    lines = [line for line in LINE_END.split(source[:_MAX_CHARS]) if line.strip()]
    keyed = bool(_KEY_LINE.match(next((line.lstrip() for line in lines if line[0] != "#"), "")))
    if not closing:
        return FrontMatter(warning="the front matter never closes, so it is read as text" if keyed else "")
    try:
        if len(source) > _MAX_CHARS:
            raise ValueError(f"it is longer than {_MAX_CHARS:,} characters")
        tree = _load_yaml(_without_tag_marks(source)) if opening[1] == "---" else tomllib.loads(source)
        if isinstance(tree, dict) or not lines:
            tree = tree or {}
            lists = frozenset(fold(key) for key, value in tree.items() if isinstance(value, list))
            return FrontMatter(closing.end(), _flattened(tree), lists)
        problem = "it is not a set of keys and values"
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        problem = _described(error)
    if not keyed:  # text between two rules
        return FrontMatter()
    warning = f"the front matter is broken ({problem}), so it is read line by line"
    return FrontMatter(closing.end(), _line_by_line(lines), warning=warning)


def entries(front_matter: str) -> Iterator[tuple[str, Kind]]:
    """Its text in pieces: each top-level key with its value, and the rules around them."""
    starts = [match.start() for match in _TOP_LEVEL.finditer(front_matter)]
    for start, end in pairwise(dict.fromkeys([0, *starts, len(front_matter)])):
        key = _KEY_LINE.match(front_matter, start, end)
        is_field = key and fold(key[1]).strip() not in _NAME_KEYS
        yield front_matter[start:end], Kind.FIELD if is_field else Kind.FRONT_MATTER


def _without_tag_marks(source: str) -> str:
    """People type `tags: #clay #kiln`, which to YAML is a comment."""

    def unmarked(value: re.Match[str]) -> str:
        return value[1] + re.sub(r"#(?=\S)", "", value[2])

    return _TAGS_ENTRY.sub(lambda entry: _HASHED_VALUE.sub(unmarked, entry[0]), source)


def _described(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 2}: {error.problem}"
    return str(error).partition("\n")[0]


def _load_yaml(source: str) -> Any:
    """Builds from events, since PyYAML's composer recurses without a bound. Aliases are shared, not copied."""
    events = yaml.parse(source, _LOADER)
    anchors: dict[str, Any] = {}

    def children(depth: int) -> Iterator[Any]:
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            yield build(event, depth + 1)

    def build(event: yaml.Event, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError(f"it nests deeper than {_MAX_DEPTH} levels")
        node: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError("an alias has no anchor")
            return anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            node = "" if not event.style and event.value in ("~", "null") else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            node = list(children(depth))
        else:
            items = list(children(depth))
            node = {k: v for k, v in zip(items[::2], items[1::2], strict=True) if isinstance(k, str)}
        if anchor := getattr(event, "anchor", None):
            anchors[anchor] = node
        return node

    roots = [build(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    return roots[0] if roots else None


def _flattened(tree: dict[str, Any]) -> dict[str, list[str]]:
    def walk(key: str, node: Any) -> Iterator[tuple[str, str]]:
        yield key, "" if isinstance(node, dict | list) else str(node).strip()
        if isinstance(node, dict):
            for name, child in node.items():
                inner = "" if name == "<<" else fold(name).strip()
                yield from walk(f"{key}.{inner}".strip(".")[:200], child)
        elif isinstance(node, list):
            for child in node:
                yield from walk(key, child)

    nodes = list(islice(walk("", tree), _MAX_NODES + 1))
    if len(nodes) > _MAX_NODES or sum(len(value) for _, value in nodes) > 2 * _MAX_CHARS:
        raise ValueError(f"it expands to more than {_MAX_NODES:,} values or {2 * _MAX_CHARS:,} characters")
    fields: dict[str, list[str]] = {}
    for key, value in nodes:
        if value:
            fields.setdefault(key, []).append(value)
    return fields


def _line_by_line(lines: list[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for line in map(str.strip, lines[:_MAX_NODES]):
        if match := _KEY_LINE.match(line):
            values = fields.setdefault(fold(match[1]).strip(), [])
            value = match[2].strip()
            found = value.strip("[]").split(",")[:100] if value.startswith("[") else [value]
        else:
            found = [line[1:]] if line.startswith("-") else []
        values += filter(None, (value.strip(" \t\"'") for value in found))
    return {key: values for key, values in fields.items() if values}
