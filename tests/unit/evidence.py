"""What the indexer would gather, made from plain strings with no server."""

from sheaf.internal.v1 import EvidenceDocument, Excerpt, GatherResponse, Term
from sheaf.text.query import parse_query
from sheaf.text.sentences import Kind
from sheaf.text.strings import char_count, line_ends
from sheaf_assembler.evidence.query_terms import QueryTerms
from sheaf_assembler.evidence.sentences import Sentences


def document(*passages, number=0):
    """A passage is its text, or a tuple of its text, its score and optionally its kind."""
    made, before = EvidenceDocument(id=number + 1, cursor=number, path=f"{number}.md", whole=True), ""
    for ordinal, passage in enumerate(passages):
        text, score, kind, *_ = (
            (passage, 1.0, Kind.PROSE) if isinstance(passage, str) else (*passage, Kind.PROSE)
        )
        where = {"start_offset": char_count(before), "start_line": line_ends(before) + 1}
        made.excerpts.append(
            Excerpt(
                ordinal=ordinal,
                text=text,
                block_lengths=[len(text)],
                block_kinds=[kind],
                score=score,
                **where,
            )
        )
        before += text
    made.chars = char_count(before)
    return made


def gathered(query, *documents):
    """Each document is a list of passages. Every term has an IDF of 1."""
    parsed = parse_query(query)
    return GatherResponse(
        revision="1",
        documents=[document(*passages, number=number) for number, passages in enumerate(documents)],
        end_cursor=len(documents),
        matched_total=len(documents),
        terms=[
            Term(text=t.text, weight=t.weight, word=t.word, found=True, selects=t.selects)
            for t in parsed.terms
        ],
        phrases=parsed.phrases,
    )


def sentences_of(query, *documents):
    found = gathered(query, *documents)
    return Sentences(found.documents, QueryTerms(list(found.terms), found.phrases, query))
