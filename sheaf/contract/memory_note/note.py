"""A memory note: what a walk has found so far, as Markdown for people that ends in JSON for Sheaf."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sheaf import v1
from sheaf.contract.memory_note import MARKER_KEY, overview
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import Finding, Findings
from sheaf.text.strings import escape_controls

FORMAT = 1
MAX_BYTES = 96 << 10
_MAX_SOURCES = 300
_MAX_FACTS = 120
_MAX_RANGES = 64
_FENCE = "\n```json\n"
_FORMAT_LINE = re.compile(rf"---\n{MARKER_KEY}: (\d+)\n")
# How a source that no longer holds is marked, in the prose and in the JSON.
_MARKS = {v1.FRESHNESS_CHANGED: "changed", v1.FRESHNESS_DELETED: "deleted"}
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&$%=]|(?<!\w)_|_(?!\w)|^[-+]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


@dataclass(slots=True)
class Note:
    # When the walk that owns it started, in microseconds.
    walk: int
    topic: str
    total: int = 0
    documents_count: int = 0
    cut_count: int = 0
    unread: int = 0
    confidence: float = 0.0
    missing_words: list[str] = field(default_factory=list)
    # The positions of the walk's order that are counted, each a start and an end.
    ranges: list[list[int]] = field(default_factory=list)
    sources: list[Finding] = field(default_factory=list)

    def absorb(self, findings: Findings, batch: v1.Batch) -> None:
        """Adds a batch. One that was added before, even at other sizes, adds nothing twice."""
        start, end = batch.start_cursor, batch.start_cursor + batch.consumed_candidates
        known = {finding.source.path for finding in self.sources}
        new = [
            finding
            for finding in findings.sources
            if finding.source.path not in known and not any(a <= finding.cursor < b for a, b in self.ranges)
        ]
        if new and not self.topic:
            shares = self.confidence * self.documents_count + findings.confidence * len(new)
            self.confidence = round(shares / (self.documents_count + len(new)), 2)
        elif self.topic:
            self.confidence = max(self.confidence, findings.confidence)
        if not self.ranges or end >= self.ranges[-1][1]:
            self.total, self.unread = batch.matched_total, overview.unread(batch)
            self.missing_words = list(findings.missing_words)
        self.documents_count += len(new)
        self.cut_count += sum(finding.truncated for finding in new)
        self.ranges = _joined([*self.ranges, [start, end]])
        self.sources = sorted([*self.sources, *new], key=lambda f: (-max(f.saliences, default=0), f.cursor))
        self._keep_best(_MAX_SOURCES, _MAX_FACTS)

    def mark_stale(self, hashes: Mapping[str, bytes]) -> None:
        """Compares each source with its present SHA-256. Of one that has none, only the path is kept."""
        for finding in self.sources:
            source = finding.source
            source.freshness = freshness(source.doc_hash, hashes.get(source.path))
            if source.freshness == v1.FRESHNESS_DELETED:
                del finding.facts[:], finding.saliences[:]
                finding.contribution = ""
            _mark_facts(finding)

    @property
    def summary(self) -> str:
        return overview.summary(self.topic, self.documents_count, self.total)

    @property
    def gaps(self) -> list[str]:
        return overview.gaps(self.missing_words, self.unread, self.cut_count)

    def to_text(self) -> str:
        """Drops the least of its facts and sources until it is within `MAX_BYTES`."""
        while len((text := self._rendered()).encode()) > MAX_BYTES and self.sources:
            facts = sum(len(finding.facts) for finding in self.sources)
            self._keep_best(len(self.sources) * 7 // 8, facts * 7 // 8)
        return text

    @classmethod
    def from_text(cls, text: str) -> Note:
        # The first lines are read first, since a newer format may have changed all the rest.
        _check_format(int(line[1]) if (line := _FORMAT_LINE.match(text)) else FORMAT)
        data = json.loads(text.rpartition(_FENCE)[2].partition("\n")[0])
        _check_format(data.pop("format"))
        sources = [_finding(source) for source in data.pop("sources")]
        return cls(**data, sources=sources)

    def _keep_best(self, sources: int, facts: int) -> None:
        del self.sources[sources:]
        ranked = sorted(
            (-w, n, i) for n, finding in enumerate(self.sources) for i, w in enumerate(finding.saliences)
        )
        for _, number, _ in ranked[facts:]:
            del self.sources[number].facts[-1], self.sources[number].saliences[-1]

    def _rendered(self) -> str:
        facts = [
            # The mark comes first, so that a snippet of a long fact has it too.
            f"{'(source changed) ' * bool(fact.freshness)}{_plain(fact.text)} ({_plain(fact.path)}:{fact.line})"
            for fact in overview.ranked_facts(self.sources)
        ]
        sources = [_source_line(finding) for finding in self.sources]
        sections = {
            "Key facts": facts,
            "Sources": sources,
            "Open questions": [_plain(gap) for gap in self.gaps],
        }
        lines = [
            f"---\n{MARKER_KEY}: {FORMAT}\n---\n",
            f"# Memory: {_plain(self.topic) or 'all documents'}\n",
        ]
        lines.append(f"Read {_plain(self.summary)}. Confidence {self.confidence}.\n")
        for heading, items in sections.items():
            lines += [f"## {heading}\n", *(f"- {item}" for item in items), ""] if items else []
        data = {name: getattr(self, name) for name in self.__slots__} | {"format": FORMAT}
        data["sources"] = [_finding_data(finding) for finding in self.sources]
        # One line with no backtick: nothing in the evidence can close the fence.
        canonical = json.dumps(data, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        canonical = re.sub("[`\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", canonical)
        return "\n".join([*lines, "## Data"]) + f"\n{_FENCE}{canonical}\n```\n"


def freshness(remembered: str, sha256: bytes | None) -> v1.Freshness.ValueType:
    if sha256 is None:
        return v1.FRESHNESS_DELETED
    return v1.FRESHNESS_FRESH if sha256.hex().startswith(remembered) else v1.FRESHNESS_CHANGED


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise SheafError(
            Reason.STORE_UNUSABLE,
            f"the memory note has format version {version}, newer than the {FORMAT} that this Sheaf knows; "
            "it was left untouched. Upgrade Sheaf",
        )


def _mark_facts(finding: Finding) -> None:
    changed = finding.source.freshness == v1.FRESHNESS_CHANGED
    for fact in finding.facts:
        fact.freshness = v1.FRESHNESS_CHANGED if changed else v1.FRESHNESS_UNSPECIFIED


def _source_line(finding: Finding) -> str:
    mark, adds = _MARKS.get(finding.source.freshness), _plain(finding.contribution)
    return _plain(finding.source.path) + (f" ({mark})" if mark else "") + (f": {adds}" if adds else "")


def _plain(text: str) -> str:
    """On one line, with nothing that Markdown would make a link, a tag or a fence."""
    return _MARKUP.sub(r"\\\g<0>", escape_controls(" ".join(text.split())))


def _joined(ranges: list[list[int]]) -> list[list[int]]:
    joined: list[list[int]] = []
    for start, end in sorted(ranges):
        if joined and (start <= joined[-1][1] or len(joined) >= _MAX_RANGES):
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return joined


def _finding_data(finding: Finding) -> dict[str, Any]:
    facts = zip(finding.facts, finding.saliences, strict=True)
    mark = _MARKS.get(finding.source.freshness)
    return {
        **({"stale": mark} if mark else {}),
        "path": finding.source.path,
        "doc_hash": finding.source.doc_hash,
        "cursor": finding.cursor,
        "adds": finding.contribution,
        "facts": [{"text": fact.text, "line": fact.line, "worth": salience} for fact, salience in facts],
    }


def _finding(data: dict[str, Any]) -> Finding:
    marked = {mark: value for value, mark in _MARKS.items()}.get(
        data.get("stale", ""), v1.FRESHNESS_UNSPECIFIED
    )
    finding = Finding(
        source=v1.SourceRef(path=data["path"], doc_hash=data["doc_hash"], freshness=marked),
        cursor=data["cursor"],
        contribution=data["adds"],
        facts=[v1.KeyFact(text=fact["text"], path=data["path"], line=fact["line"]) for fact in data["facts"]],
        saliences=[fact["worth"] for fact in data["facts"]],
    )
    _mark_facts(finding)
    return finding
