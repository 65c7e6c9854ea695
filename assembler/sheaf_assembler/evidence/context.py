"""What must stand beside a sentence for it to be understood, and what had better.

Each sentence has up to three bundles, each within the next. The first is what it needs: a row its header, a step its
lead-in, code the line that introduces it, a lead-in what it announces, "It…" the sentence before, a heading its first
sentence, a line of a definition its signature. The second adds all of its code with both fences, and the third all of
its list. A fence is in no other bundle, so one that is opened is always closed. In a definition, the second adds its
body and the third its doc comment.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cache

from sheaf.ranking.model import MODEL
from sheaf.text.leaning import leans
from sheaf.text.sentences import DEFINITION_KINDS, LIST_KINDS, Kind, announces
from sheaf_assembler.evidence.sentences import NONE, Sentences

_TEXT_KINDS = frozenset((Kind.PROSE, *LIST_KINDS))
_ONLY_IN_BUNDLES = frozenset((Kind.TABLE_HEADER, Kind.FENCE))
# How far back "It… It… It…" is followed.
_LEANING_STEPS = 2
# Of a longer table, only the rows that match are offered.
_SHORT_TABLE = 20
# A list or code of more rows never comes whole, and no parent item is looked for further back.
_MOST_ROWS = 150
# Of a longer signature, only the start comes with each line.
_LONG_SIGNATURE = 300
_SHORT_DEFINITION = MODEL["whole"]["short_definition"]


class Context:
    def __init__(self, sentences: Sentences) -> None:
        self.sentences = sentences
        self._groups: dict[int, range] = {}
        self.offered, self._kinds_in = cache(self._offered), cache(self._rows_by_kind)

    def _offered(self, document: int) -> list[int]:
        """The document's rows that may be picked for their own sake."""
        rows, kinds = self.sentences.rows[document], self.sentences.kind
        offered = [row for row in rows if kinds[row] not in _ONLY_IN_BUNDLES]
        has_tables = Kind.ROWS in kinds[rows.start : rows.stop]
        for table in {self._group(row) for row in offered if has_tables and kinds[row] == Kind.ROWS}:
            if len(table) > _SHORT_TABLE or self._is_cut(table):
                weights = {row: self.sentences.query.weight(self.sentences.terms[row]) for row in table}
                least = max(weights[row] for row in table if kinds[row] == Kind.ROWS) / 2
                offered = [
                    row for row in offered if kinds[row] != Kind.ROWS or weights.get(row, least) >= least
                ]
        return offered or list(rows)

    def bundles(self, row: int) -> list[list[int]]:
        """The least first. Each starts with the row that says most alone: for a lead-in, what it announces."""
        sentences = self.sentences
        if sentences.kind[row] == Kind.HEADING and (after := self._under(row)) != NONE:
            return [[*bundle, row] for bundle in self.bundles(after)]
        if sentences.kind[row] in DEFINITION_KINDS:
            return self._in_definition(row)
        needed = [*self._announced(row), row]
        if not sentences.structure[row]:
            return [needed + self._leant_on(row)]
        needed = list(dict.fromkeys([*needed, *(other for each in needed for other in self._above(each))]))
        bundles = [needed + self._leant_on(row)]
        code = [other for each in needed if sentences.kind[each] == Kind.CODE for other in self._fenced(each)]
        for more in (code, self._whole_list(needed[0])):
            if new := [other for other in more if other not in bundles[-1]]:
                bundles.append(bundles[-1] + new)
        return bundles

    def should_be_whole(self, row: int) -> bool:
        """Whether it is in steps or in a short definition, of which a part is of little use."""
        if self.sentences.kind[row] not in DEFINITION_KINDS:
            return self.is_steps(row)
        return sum(len(self.sentences.text[each]) for each in self._group(row)) <= _SHORT_DEFINITION

    def is_steps(self, row: int) -> bool:
        return Kind.STEP in self._kinds_in(self._group(row))

    def left_out(self, rows: Collection[int]) -> dict[int, str]:
        """For each list and code that `rows` hold only part of: the last of them in it, and what there is more of."""
        sentences, marks = self.sentences, {}
        whole = {row for row in rows if not sentences.is_fragment(row)}
        in_groups = [row for row in rows if sentences.structure[row] and sentences.kind[row] != Kind.PROSE]
        for group, last in {
            self._group(row): row for row in sorted(in_groups, key=sentences.origin.__getitem__)
        }.items():
            if self._is_cut(group) or any(
                row not in whole and sentences.kind[row] not in (Kind.FENCE, Kind.DOC) for row in group
            ):
                names = {Kind.STEP: "steps", Kind.ITEM: "items", Kind.CODE: "code", Kind.SIGNATURE: "code"}
                if name := next((name for kind, name in names.items() if kind in self._kinds_in(group)), ""):
                    marks[last] = name
        return marks

    def _in_definition(self, row: int) -> list[list[int]]:
        group, texts = self._group(row), self.sentences.text
        parts = self._kinds_in(group)
        signature = parts.get(Kind.SIGNATURE, [])
        is_long = sum(len(texts[each]) for each in signature) > _LONG_SIGNATURE
        bundles = [list(dict.fromkeys([row, *signature[: 1 if is_long else None]]))]
        if len(group) <= _MOST_ROWS and not self._is_cut(group):
            for more in ([*signature, *parts.get(Kind.BODY, [])], group):
                if new := [other for other in more if other not in bundles[-1]]:
                    bundles.append(bundles[-1] + new)
        return bundles

    def _under(self, heading: int) -> int:
        """The first text after a heading, which says nothing without it."""
        sentences, row = self.sentences, heading
        while row != NONE and sentences.kind[row] in (Kind.HEADING, *_ONLY_IN_BUNDLES):
            row = sentences.next[row]
        return row

    def _leant_on(self, row: int) -> list[int]:
        sentences = self.sentences
        found: list[int] = []
        while (
            len(found) < _LEANING_STEPS and sentences.kind[row] in _TEXT_KINDS and leans(sentences.text[row])
        ):
            row = sentences.previous[row]
            if row == NONE or sentences.kind[row] not in _TEXT_KINDS:
                break
            found.append(row)
        return found

    def _announced(self, row: int) -> list[int]:
        """The first of what a colon announces, and of what that announces in turn, the last first."""
        sentences = self.sentences
        found: list[int] = []
        while (
            len(found) < _LEANING_STEPS
            and sentences.kind[row] in _TEXT_KINDS
            and announces(sentences.text[row])
        ):
            structure, end = sentences.structure[row], sentences.rows[sentences.document[row]].stop
            following = (
                other for other in range(row + 1, end) if sentences.kind[other] not in _ONLY_IN_BUNDLES
            )
            after = next(following, NONE)
            if after == NONE or not (
                sentences.structure[after] == structure if structure else after == sentences.next[row]
            ):
                break
            if sentences.kind[after] == Kind.HEADING:
                break
            found.insert(0, row := after)
        return found

    def _above(self, row: int) -> Iterator[int]:
        """The header, the introducing line, the parent items and the lead-in that a row stands under."""
        sentences = self.sentences
        kinds, kind = sentences.kind, sentences.kind[row]
        if kind == Kind.PROSE:
            return
        group = self._group(row)
        if kind == Kind.ROWS:
            headers = self._kinds_in(group).get(Kind.TABLE_HEADER, [])
            yield from headers[: bisect_left(headers, row)][-1:]
            return
        is_code, depth = kind not in LIST_KINDS, _indent(sentences.text[row])
        for other in range(row - 1, group.start - 1, -1)[:_MOST_ROWS]:
            if not (is_code or depth):
                break
            if kinds[other] in LIST_KINDS and (is_code or _indent(sentences.text[other]) < depth):
                yield other
                is_code, depth = False, _indent(sentences.text[other])
        if (lead := self._lead_in(group)) != NONE and (
            is_code or self.is_steps(row) or announces(sentences.text[lead])
        ):
            yield lead

    def _fenced(self, row: int) -> range:
        """The code and both its fences, or nothing if some of it is not at hand."""
        sentences, ends = self.sentences, []
        for neighbours in (sentences.previous, sentences.next):
            end = row
            while end != NONE and sentences.kind[end] == Kind.CODE and abs(end - row) < _MOST_ROWS:
                end = neighbours[end]
            if end == NONE or sentences.kind[end] != Kind.FENCE:
                return range(0)
            ends.append(end)
        return range(ends[0], ends[1] + 1)

    def _whole_list(self, row: int) -> list[int]:
        """Also for the sentence that leads into it."""
        sentences = self.sentences
        if sentences.kind[row] == Kind.PROSE:
            after = sentences.next[row]
            if (
                after == NONE
                or sentences.kind[after] != Kind.STEP
                or sentences.structure[after] != sentences.structure[row]
            ):
                return []
            row = after
        group = self._group(row)
        if (
            len(group) > _MOST_ROWS
            or self._is_cut(group)
            or self._kinds_in(group).keys().isdisjoint(LIST_KINDS)
        ):
            return []
        fences = {
            other for each in group if sentences.kind[each] == Kind.CODE for other in self._fenced(each)
        }
        return [other for other in group if sentences.kind[other] != Kind.FENCE or other in fences]

    def _lead_in(self, group: range) -> int:
        sentences, before = self.sentences, group.start - 1
        is_ours = before in sentences.rows[sentences.document[group.start]]
        return before if is_ours and sentences.structure[before] == sentences.structure[group.start] else NONE

    def _group(self, row: int) -> range:
        """The rows at hand of a list, a table or code, without its lead-in."""
        sentences = self.sentences
        row = sentences.origin[row]
        if row not in self._groups:
            rows, structure = sentences.rows[sentences.document[row]], sentences.structure[row]

            def belongs(other: int) -> bool:
                return (
                    other in rows
                    and sentences.structure[other] == structure > 0
                    and sentences.kind[other] != Kind.PROSE
                )

            first = last = row
            while belongs(first - 1):
                first -= 1
            while belongs(last + 1):
                last += 1
            self._groups |= dict.fromkeys(group := range(first, last + 1), group)
        return self._groups[row]

    def _rows_by_kind(self, group: range) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for row in group:
            found.setdefault(self.sentences.kind[row], []).append(row)
        return found

    def _is_cut(self, group: range) -> bool:
        document = self.sentences.documents[self.sentences.document[group.start]]
        return self.sentences.structure[group.start] in document.cut_structures


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip(" \t>"))
