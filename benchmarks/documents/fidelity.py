"""Which of the expected phrases a converter's text holds, and on which page it puts them."""

from __future__ import annotations

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.processes import Served, one_batch
from sheaf import v1

_MARKUP = re.compile(r"\]\([^()\s]*\)|[*\\]|^[#>]+", re.MULTILINE)
_SLIDE = re.compile(r"<!-- Slide number: \d+ -->")
_WHOLE = 100_000
# A phrase may stand on other pages too, and those are as good an answer.
_SEVERAL_PAGES = 8000


class Check(NamedTuple):
    phrase: str
    kind: str
    page: int = 0


class Expected(NamedTuple):
    path: Path
    checks: list[Check]
    must_not: list[str]
    # Why it cannot be read. Empty if it can.
    skipped: str


class Reading(NamedTuple):
    text: str
    # Why there is none.
    refusal: str = ""


def load(folder: Path) -> list[Expected]:
    return [
        Expected(
            folder / row["file"],
            [Check(**check) for check in row.get("checks", ())],
            row.get("must_not", []),
            row.get("skipped", ""),
        )
        for row in json.loads((folder / "expected.json").read_bytes())
    ]


def holds(text: str, phrase: str) -> bool:
    plain = _MARKUP.sub("", text).replace("|", " ").replace("<br>", " ")
    return " ".join(phrase.split()) in " ".join(plain.split())


def tally(expected: Expected, reading: Reading, cited: list[bool]) -> Counter[str]:
    if expected.skipped:
        return Counter(unreadable=1, named=bool(reading.refusal))
    return Counter(
        phrases=len(expected.checks),
        found=sum(holds(reading.text, check.phrase) for check in expected.checks),
        paged=len(cited),
        cited=sum(cited),
        readable=1,
        clean=bool(reading.text.strip()) and not any(junk in reading.text for junk in expected.must_not),
    )


def by_sheaf(served: Served, expected: Expected) -> Counter[str]:
    """A phrase is cited if a batch that is asked for it shows it in a passage with its page."""
    path = expected.path.name
    write = v1.DocumentWrite(path=path, content=expected.path.read_bytes(), convert=True)
    (result,) = served.indexer.call(
        v1.WriteDocumentsRequest(writes=[write]), v1.WriteDocumentsResponse
    ).results
    if result.reason:
        return tally(
            expected, Reading("", result.message), [False for check in expected.checks if check.page]
        )
    request, text = v1.ReadDocumentRequest(path=path, max_chars=_WHOLE), ""
    while request.path:
        page = served.assembler.call(request, v1.ReadDocumentResponse)
        text, request.cursor, request.path = (
            text + page.content,
            page.next_cursor,
            path * bool(page.next_cursor),
        )

    def is_cited(check: Check) -> bool:
        asked = v1.CollectContextRequest(topic=check.phrase, filter=v1.Filter(paths=[path]))
        asked.max_chars_per_doc = _SEVERAL_PAGES
        passages = (p for document in one_batch(served.assembler, asked).documents for p in document.passages)
        return any(passage.page == check.page and holds(passage.text, check.phrase) for passage in passages)

    return tally(expected, Reading(text), [is_cited(check) for check in expected.checks if check.page])


def by_markitdown(converter: Any, expected: Expected) -> Counter[str]:
    """It cites nothing, so its own marks between pages and slides are counted for it."""
    try:
        reading = Reading(converter.convert(expected.path).markdown)
    except Exception as error:
        reading = Reading("", str(error))
    pages = _SLIDE.split(reading.text)[1:] or reading.text.split("\f")
    paged = (check for check in expected.checks if check.page)
    return tally(expected, reading, [holds("".join(pages[c.page - 1 : c.page]), c.phrase) for c in paged])
