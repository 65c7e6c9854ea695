"""The index narrows a literal search down, and loses no match by it."""

import re
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sheaf import v1
from sheaf_indexer.browse import grep
from tests.support.folders import pages, places
from tests.support.harness import reason_of
from tests.support.measures import chars, json_of, lines_of

PIECES = [
    *("Running", "the", "load_user_prefs", "camelCase", "C++", "OPS-731", "3.14", "don't", "café", "ДОМ"),
    *(
        "동기화를",
        "재고관리",
        "図書館で",
        "ห้องสมุด",
        "ＡＢ",
        "🧭",
        " ",
        " ",
        " ",
        ".",
        '"',
        "\n",
        "\r\n",
        "\r",
        "# ",
    ),
]
texts = st.lists(st.sampled_from(PIECES), min_size=3, max_size=20).map("".join)


@settings(max_examples=60)
@given(st.lists(texts, min_size=1, max_size=3), st.data())
def test_any_substring_is_found_wherever_it_stands(fresh, bodies, data):
    sheaf = fresh()
    documents = {f"{n}.md": f"---\nkind: plan\n---\n{body}" for n, body in enumerate(bodies)}
    sheaf.write(documents)
    for _ in range(4):
        line = data.draw(st.sampled_from([*lines_of(bodies[0]), "kind: plan"])).rstrip("\r\n")
        query = line[data.draw(st.integers(0, len(line) // 2)) :][: data.draw(st.integers(1, 30))]
        if query.strip():
            assert places(sheaf, query.upper(), max_results=3) == [
                (path, number, chars(line[: match.start()]) + 1)
                for path, text in documents.items()
                for number, line in enumerate(lines_of(text), 1)
                for match in re.finditer(re.escape(query), line, re.IGNORECASE)
            ]


@pytest.mark.parametrize(
    ("before", "word", "query"),
    [
        (normalize("NFD", "지난 "), normalize("NFD", "회의록"), "회의록"),
        ("Straße İ 🧭 ", "Maße", "MASSE"),
        ("axb ", "a.b(", "a.b("),
        ("a b", "  ", "  "),
    ],
)
def test_a_column_counts_the_original_characters(sheaf, before, word, query):
    sheaf.write({"a.md": f"first\n{before}{word} end"})
    assert places(sheaf, query) == [("a.md", 2, chars(before) + 1)]


def test_pages_hold_their_cap_and_repeat_the_scan(sheaf):
    sheaf.write({f"in/{n}.md": 'an "otter" \\ 잎\n' * 9 for n in range(5)} | {"inbox.md": "otter"})
    replies = pages(sheaf, "SearchText", query="otter", max_chars=700, filter=v1.Filter(path_prefix="in"))
    assert max(chars(json_of(reply)) for reply in replies) <= 700
    assert len({(match.path, match.line) for reply in replies for match in reply.matches}) == 45
    assert {(r.page.total, r.scan.complete, r.scan.documents) for r in replies} == {(45, True, 5)}
    cursor = replies[0].page.next_cursor
    assert reason_of(sheaf.call, "SearchText", query="heron", cursor=cursor) == "TOKEN_INVALID"


def test_the_index_spares_documents_that_cannot_match(sheaf, monkeypatch):
    monkeypatch.setattr(grep, "MAX_SCANNED_BYTES", 250)
    sheaf.write({f"{n}.md": "heron " * 30 for n in range(9)} | {"z.md": "one grey otter swims"})
    reply = sheaf.call("SearchText", query="ey otter sw")
    assert ([match.path for match in reply.matches], reply.scan.complete) == (["z.md"], True)


def test_a_later_page_counts_again_after_a_write(sheaf):
    sheaf.write({"a.md": "otter " * 5})
    first = sheaf.call("SearchText", query="otter", max_results=2)
    sheaf.write({"b.md": "otter"})
    assert (first.page.total, sheaf.call("SearchText", cursor=first.page.next_cursor).page.total) == (5, 6)
