"""A memory note: what a walk has found so far, as Markdown for people that ends in JSON for Sheaf."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from sheaf import v1
from sheaf.internal.v1 import Finding, Findings
from sheaf.memory_notes import MARKER_KEY
from sheaf.text import escape_controls
from sheaf_assembler.memory import packet

FORMAT = 1
MAX_BYTES = 96 << 10
_MAX_SOURCES = 300
_MAX_FACTS = 120
_MAX_RANGES = 64
_FENCE = "\n```json\n"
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
    # The places of the walk's order that are counted, each a start and an end.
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
            self.total, self.unread = batch.matched_total, packet.unread(batch)
            self.missing_words = list(findings.missing_words)
        self.documents_count += len(new)
        self.cut_count += sum(finding.truncated for finding in new)
        self.ranges = _joined([*self.ranges, [start, end]])
        self.sources = sorted([*self.sources, *new], key=lambda f: (-max(f.worths, default=0), f.cursor))
        self._keep_best(_MAX_SOURCES, _MAX_FACTS)

    @property
    def summary(self) -> str:
        return packet.summary(self.topic, self.documents_count, self.total)

    @property
    def gaps(self) -> list[str]:
        return packet.gaps(self.missing_words, self.unread, self.cut_count)

    def to_text(self) -> str:
        """Drops the least of its facts and sources until it is within `MAX_BYTES`."""
        while len((text := self._rendered()).encode()) > MAX_BYTES and self.sources:
            facts = sum(len(finding.facts) for finding in self.sources)
            self._keep_best(len(self.sources) * 7 // 8, facts * 7 // 8)
        return text

    @classmethod
    def from_text(cls, text: str) -> Note:
        data = json.loads(text.rpartition(_FENCE)[2].partition("\n")[0])
        del data["format"]
        sources = [_finding(source) for source in data.pop("sources")]
        return cls(**data, sources=sources)

    def _keep_best(self, sources: int, facts: int) -> None:
        del self.sources[sources:]
        ranked = sorted(
            (-w, n, i) for n, finding in enumerate(self.sources) for i, w in enumerate(finding.worths)
        )
        for _, number, _ in ranked[facts:]:
            del self.sources[number].facts[-1], self.sources[number].worths[-1]

    def _rendered(self) -> str:
        facts = [f"{_plain(f.text)} ({_plain(f.path)}:{f.line})" for f in packet.ranked_facts(self.sources)]
        sources = [f"{_plain(f.source.path)}: {_plain(f.contribution)}" for f in self.sources]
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
    facts = zip(finding.facts, finding.worths, strict=True)
    return {
        "path": finding.source.path,
        "doc_hash": finding.source.doc_hash,
        "cursor": finding.cursor,
        "adds": finding.contribution,
        "facts": [{"text": fact.text, "line": fact.line, "worth": worth} for fact, worth in facts],
    }


def _finding(data: dict[str, Any]) -> Finding:
    return Finding(
        source=v1.SourceRef(path=data["path"], doc_hash=data["doc_hash"]),
        cursor=data["cursor"],
        contribution=data["adds"],
        facts=[v1.KeyFact(text=fact["text"], path=data["path"], line=fact["line"]) for fact in data["facts"]],
        worths=[fact["worth"] for fact in data["facts"]],
    )
