"""Chooses the facts to remember from the sentences that a batch picked."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from sheaf.internal.v1 import EvidenceDocument, Findings
from sheaf.ranking.model import MODEL
from sheaf.text.sentences import LIST_KINDS, Kind
from sheaf.text.strings import shortened
from sheaf_assembler.evidence.citations import doc_hash
from sheaf_assembler.evidence.sentences import Sentences

_FACTS_A_DOCUMENT = 3
_MAX_FACT_CHARS = 500
# A shorter sentence seldom states a whole fact.
_FULL_FACT_BYTES = 60
_CONTRIBUTION_CHARS = 110
_NO_FACTS = (Kind.HEADING, Kind.TABLE_HEADER, Kind.FENCE)
_LINK = re.compile(r"\[\[[^\[\]]*\]\]|\[[^\[\]]*\]\([^()]*\)|https?://\S+")


class Picked(NamedTuple):
    """What a batch shows of one document."""

    document: EvidenceDocument
    rows: list[int]
    is_cut: bool


def findings_of(batch: Sequence[Picked], sentences: Sentences, scores: Sequence[float]) -> Findings:
    query = sentences.query
    findings = Findings(missing_words=[shortened(word, 40) for word in query.missing_words()[:12]])
    for document, rows, is_cut in batch:
        best_first = sorted(rows, key=lambda row: -scores[sentences.origin[row]])
        contribution = _contribution(
            document, [sentences.excerpt[row].heading or sentences.excerpt[row].section for row in best_first]
        )
        finding = findings.sources.add(cursor=document.cursor, contribution=contribution, truncated=is_cut)
        finding.source.path, finding.source.doc_hash = document.path, doc_hash(document)
        salience = {
            row: _salience(sentences, row) for row in rows if len(sentences.text[row]) <= _MAX_FACT_CHARS
        }
        for rank, row in enumerate(
            sorted(salience, key=salience.__getitem__, reverse=True)[:_FACTS_A_DOCUMENT]
        ):
            if salience[row] > 0 and (rank == 0 or sentences.terms[row] or not query):
                span = sentences.span([row])
                finding.facts.add(text=span.text.lstrip(), path=document.path, line=span.start_line)
                finding.saliences.append(round(salience[row] * MODEL["fact"]["later_fact"] ** rank, 4))
    return findings


def _salience(sentences: Sentences, row: int) -> float:
    """Unlike a score, it compares between batches: a whole, plain sentence that covers the query has 1."""
    text, kind, weights = sentences.text[row].strip(), sentences.kind[row], MODEL["fact"]
    if kind in _NO_FACTS or not any(map(str.isalnum, text)):
        return 0.0
    is_item = kind in (*LIST_KINDS, Kind.FIELD) and text[0] != "<"
    form = 1.0 if kind == Kind.PROSE else weights["list_item" if is_item else "code_or_table"]
    form *= weights["fragment"] if sentences.is_fragment(row) else 1.0
    if "[" in text or "://" in text:
        form *= max(len(_LINK.sub("", text)) / len(text), weights["all_links"])
    form *= math.sqrt(min(len(text.encode()) / _FULL_FACT_BYTES, 1.0))
    if sentences.query:
        floor = weights["no_query_terms"]
        return form * (floor + (1 - floor) * sentences.query.coverage(sentences.terms[row]))
    return form * (1.0 if any(map(str.isdigit, text)) else weights["no_digit"])


def _contribution(document: EvidenceDocument, headings: list[str]) -> str:
    about = ", ".join(dict.fromkeys(h for h in headings if h not in ("", document.title))) or document.summary
    return shortened(f"{document.title}: {about}" if about else document.title, _CONTRIBUTION_CHARS)
