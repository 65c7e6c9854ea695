"""Cuts a tool's result to a length. What is kept is verbatim and in order, and JSON stays JSON."""

from __future__ import annotations

import threading
from collections import Counter
from itertools import groupby

from cachetools import LRUCache, cached

from sheaf.contract.events import cut_mark, pointer
from sheaf.text.strings import char_count, counted, line_ends
from sheaf_assembler.sessions.cuts.pieces import Kind, Piece, split
from sheaf_assembler.sessions.cuts.scores import FILLER, Scores

# About as many tokens as the mark of a gap has.
_GAP_CHARS = 50
_MISSES_BEFORE_FULL = 200
# A log's repeats are only counted, unless this much of it can stay anyway.
_SHARE_WITH_REPEATS = 0.25
_LEAST_REPEATS, _SHORT_LINE_CHARS = 3, 8


class Result:
    def __init__(self, text: str, question: str) -> None:
        self.text, self._root = text, split(text)
        self._leaves = self._root.leaves()
        scores = Scores(text, self._root, self._leaves, question)
        self._scores, self._is_log = scores.values, scores.is_log
        self._order = sorted(range(len(self._leaves)), key=lambda number: -scores.values[number])
        # Only whole lines that say something are repeats, and not a compiler's carets.
        self._templates = {
            leaf: template
            for leaf, template in (zip(self._leaves, scores.templates, strict=True) if scores.is_log else ())
            if _is_line(text, leaf) and template.strip("0 |^~-=_.*")
        }
        self._repeats = Counter(self._templates.values())
        self._has_pairs = char_count(text) > len(text)

    def cut(self, chars: int, sequence: int) -> str:
        """To about `chars`, with the marks."""
        if not (kept := self._kept(chars)):
            return self.text[:chars] + cut_mark(sequence)
        return self._written(self._root, kept, pointer(sequence)).rstrip("\n")

    def _kept(self, chars: int) -> set[Piece]:
        """Greedy by score. A piece beside a kept one is cheaper, since it opens no gap."""
        kept, said = set[Piece](), set[str]()
        left, misses = chars - _GAP_CHARS, 0
        counts_repeats = self._is_log and chars < _SHARE_WITH_REPEATS * len(self.text)
        for number in self._order:
            leaf = self._leaves[number]
            template, line = self._templates.get(leaf, ""), self.text[leaf.start : leaf.end].strip()
            # A short line, such as a closing brace, costs less than the gap that it would leave.
            if self._repeats[template] >= _LEAST_REPEATS and len(line) > _SHORT_LINE_CHARS:
                is_filler = counts_repeats and self._scores[number] < FILLER
                if line in said or (is_filler and template in said):
                    continue
            opened, cost = _path_to(leaf, kept)
            if cost <= left:
                kept.update(opened)
                said |= {line, template}
                left -= cost
            elif (misses := misses + 1) > _MISSES_BEFORE_FULL:
                break
        return kept

    def _written(self, piece: Piece, kept: set[Piece], call: str) -> str:
        text, children = self.text, piece.children
        if not children:
            return text[piece.start : piece.end]
        parts, uncounted = (
            [],
            self._hidden_repeats(kept) if piece.members == 1 and not piece.parent else set(),
        )
        for is_kept, group in groupby(children, kept.__contains__):
            run = list(group)
            if is_kept:
                for child in run:
                    parts.append(self._written(child, kept, call))
                    if (template := self._templates.get(child)) in uncounted:
                        uncounted.remove(template)
                        parts.append(_on_a_line(parts, f"… {self._repeats[template]} such lines in all"))
            elif run[-1].end - run[0].start <= 1.7 * _GAP_CHARS:
                parts.append(text[run[0].start : run[-1].end])
            else:
                parts.append(self._gap(piece.kind, run, parts, call))
        between = "," if piece.kind in (Kind.ARRAY, Kind.OBJECT) else ""
        return (
            text[piece.start : children[0].start] + between.join(parts) + text[children[-1].end : piece.end]
        )

    def _hidden_repeats(self, kept: set[Piece]) -> set[str]:
        shown = Counter(self._templates[leaf] for leaf in kept if leaf in self._templates)
        return {
            template
            for template, count in shown.items()
            if self._repeats[template] - count >= _LEAST_REPEATS and len(template) > _SHORT_LINE_CHARS
        }

    def _gap(self, kind: Kind, run: list[Piece], before: list[str], call: str) -> str:
        start, end = run[0].start, run[-1].end
        if kind in (Kind.ARRAY, Kind.OBJECT):
            size = counted(sum(child.members for child in run), "item" if kind is Kind.ARRAY else "key")
        elif (
            kind is Kind.LINES
            and self.text[max(start - 1, 0) : start] in "\r\n"
            and (lines := line_ends(self.text[start:end]))
        ):
            size = counted(lines + (self.text[end - 1] not in "\r\n"), "line")
        else:
            size = counted(end - start, "character")
        mark = f"… {size} at offset {char_count(self.text[:start]) if self._has_pairs else start} {call}"
        if kind is Kind.LINES:
            return _on_a_line(before, mark)
        member = self.text[start : min(start + 80, end)]
        indent = member[: len(member) - len(member.lstrip())]
        return {
            Kind.STRING: f"{mark}\\n",
            Kind.ARRAY: f'{indent}"{mark}"',
            Kind.OBJECT: f'{indent}"{mark}":null',
        }[kind]


def _is_line(text: str, leaf: Piece) -> bool:
    return (not leaf.start or text[leaf.start - 1] in "\r\n") and (
        leaf.end == len(text) or text[leaf.end - 1] in "\r\n"
    )


def _on_a_line(before: list[str], mark: str) -> str:
    return "\n" * bool(before and before[-1][-1] not in "\r\n") + mark + "\n"


def _path_to(leaf: Piece, kept: set[Piece]) -> tuple[list[Piece], int]:
    """The leaf and the containers around it that are not kept yet, and what keeping them adds."""
    opened, cost, piece = [], leaf.end - leaf.start, leaf
    while piece not in kept:
        opened.append(piece)
        if piece.children:
            cost += piece.children[0].start - piece.start + piece.end - piece.children[-1].end
            cost += _GAP_CHARS * bool(piece.parent)
        if not piece.parent:
            break
        siblings = piece.parent.children
        beside = [siblings[n] for n in (piece.index - 1, piece.index + 1) if 0 <= n < len(siblings)]
        cost += _GAP_CHARS * (sum(other not in kept for other in beside) - 1)
        piece = piece.parent
    return opened, cost


@cached(LRUCache(8 << 20, getsizeof=lambda result: len(result.text) + 1000), lock=threading.Lock())
def result_of(text: str, question: str) -> Result:
    """Each step of an agent's turn cuts the same results again."""
    return Result(text, question)
