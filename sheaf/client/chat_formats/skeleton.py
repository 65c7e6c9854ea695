"""Takes an event out of a provider's message, and puts it back.

The server needs a message's text, calls and blocks, since it searches, counts and cuts them. They are taken out, and
the rest is kept in `provider_json` as a skeleton, with the path of each hole. Filling the holes gives the message
again, whatever else it held, and works as well for a message that a view has cut.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from sheaf import v1
from sheaf.contract import blocks
from sheaf.text.strings import to_json

Json = dict[str, Any]
Path = tuple[str | int, ...]


class Draft:
    """An event that is being taken out of `message`, which it changes."""

    def __init__(self, role: str, message: Json, *formats: str) -> None:
        """`formats` are those in which the message may be sent as it is."""
        self.event, self.formats = v1.Event(role=role), formats
        # In a list, so that the whole message can be a block.
        self._root: list[Any] = [message]
        self._holes: dict[str, list[Any]] = {}
        self._texts: list[str] = []
        self._blocks: list[Any] = []

    def text(self, *path: str | int) -> None:
        """What is not a string counts as its JSON. None is left in place, for the text that a view may add."""
        value = _at(self._root, (0, *path))
        if value is None:
            self._holes.setdefault("text", []).append([path, 0, False])
        else:
            self._texts.append(text := as_text(self._take(path)))
            self._holes.setdefault("text", []).append([path, len(text) + 1, not isinstance(value, str)])

    def call(self, id: str, name: str, *path: str | int, again: bool = False) -> None:
        """`path` is that of its arguments, if it has any. `again` is for a message that repeats its calls."""
        value = self._take(path) if path else None
        ids = [call.id for call in self.event.tool_calls]
        if not (again and id in ids):
            self.event.tool_calls.add(id=id, name=name, arguments=as_text(value or {}))
        number = ids.index(id) if again and id in ids else len(ids)
        self._holes.setdefault("calls", []).append([path, number, not isinstance(value, str)])

    def block(self, *path: str | int) -> None:
        self._blocks.append(self._take(path))
        self._holes.setdefault("blocks", []).append(path)

    def unsent(self, *path: str | int) -> None:
        """Sets aside what no model reads, so that it costs no tokens."""
        if _at(self._root, (0, *path)):
            self._holes.setdefault("unsent", []).append([path, self._take(path)])

    def finished(self) -> v1.Event:
        self.event.content = "\n".join(self._texts)
        self.event.raw_json = to_json(self._blocks) if self._blocks else ""
        self.event.provider_json = to_json({"formats": self.formats, "message": self._root, **self._holes})
        return self.event

    def _take(self, path: Path) -> Any:
        value = _at(self._root, (0, *path))
        _put(self._root, path, None)
        return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def as_object(arguments: str, key: str = "arguments") -> Json:
    value = _as_value(arguments or "{}")
    return value if isinstance(value, dict) else {key: value}


def own_text(event: v1.Event) -> str:
    """Its content, without the placeholders that a view ends it with."""
    line = blocks.placeholders(event.raw_json)
    return (
        event.content.removesuffix(line).removesuffix("\n")
        if line and _ends_on(event, line)
        else event.content
    )


def filled(event: v1.Event, format: str, text_part: Callable[[str], Json]) -> list[Json] | None:
    """The provider's message, or no message if a view has left nothing of it.

    None if it came in another format, or if a view has changed it more than its skeleton allows.
    """
    if event.provider_json:
        # Another program may have written any JSON there.
        with suppress(LookupError, StopIteration, TypeError, ValueError, AttributeError):
            skeleton = json.loads(event.provider_json)
            return _filled(event, skeleton, text_part) if format in skeleton["formats"] else None
    return None


def _filled(event: v1.Event, skeleton: Json, text_part: Callable[[str], Json]) -> list[Json] | None:
    root: list[Json] = skeleton["message"]
    text, calls, holes = own_text(event), skeleton.get("calls", ()), skeleton.get("text", ())
    # The mark of a cut needs a hole. A reply does without it, rather than lose its signatures.
    has_other_parts = calls or (event.raw_json and (event.role == "assistant" or not event.truncated))
    if len({number for _, number, _ in calls}) != len(event.tool_calls) or not (holes or has_other_parts):
        return None
    gone = _fill_text(root, text, holes, is_cut=event.truncated)
    for path, number, is_json in calls:
        if path:
            arguments = event.tool_calls[number].arguments
            _put(root, path, _as_value(arguments) if is_json else arguments)
    for path, block in zip(skeleton.get("blocks", ()), blocks.blocks_of(event.raw_json), strict=True):
        if not blocks.is_omitted(block):
            _put(root, path, block)
        elif not blocks.is_media(block):
            gone.append(path)
        elif path and isinstance(path[-1], int):
            _put(root, path, text_part(f"[{blocks.kind_of(block)}]"))
        else:
            return None
    for path, value in skeleton.get("unsent", ()):
        _put(root, path, value)
    _remove(root, gone)
    return root


def _fill_text(root: list[Json], text: str, holes: list[Any], *, is_cut: bool) -> list[Path]:
    """Returns the parts that are left without text: the first hole gets all of a text that has changed."""
    taken = [hole for hole in holes if hole[1]]
    if is_cut or len(text) != max(sum(length for _, length, _ in taken) - 1, 0):
        for path, _, is_json in (taken or holes)[:1]:
            _put(root, path, _as_value(text) if is_json else text)
        return list({_part_apart(path, taken[0][0]) for path, _, _ in taken[1:]})
    for path, length, is_json in taken:
        own, text = text[: length - 1], text[length:]
        _put(root, path, _as_value(own) if is_json else own)
    return []


def _part_apart(path: Path, kept: Path) -> Path:
    """The outermost member of a list that has this hole and not the kept one."""
    ends = (n + 1 for n, key in enumerate(path) if isinstance(key, int) and path[: n + 1] != kept[: n + 1])
    return tuple(path[: next(ends)])


def _ends_on(event: v1.Event, line: str) -> bool:
    return event.content == line or event.content.endswith(f"\n{line}")


def _as_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _at(root: Any, path: Iterable[str | int]) -> Any:
    return reduce(getitem, path, root)


def _put(root: list[Any], path: Path, value: Any) -> None:
    *around, key = (0, *path)
    _at(root, around)[key] = value


def _remove(root: list[Any], paths: list[Path]) -> None:
    """The last of a list first, so that the others keep their places."""
    for *around, key in sorted(
        ((0, *path) for path in paths), key=lambda path: str(path[-1]).zfill(9), reverse=True
    ):
        del _at(root, around)[key]
