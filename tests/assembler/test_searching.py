import random
import re
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sheaf import v1
from sheaf_indexer.browse import grep, literal_match
from tests.support.folders import pages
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


def places(sheaf, query, **fields):
    replies = pages(sheaf, "SearchText", query=query, **fields)
    return [(match.path, match.line, match.column) for reply in replies for match in reply.matches]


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


def test_a_scan_stops_at_ten_thousand_results(sheaf):
    sheaf.write({"a.txt": "k " * 10_001})
    reply = sheaf.call("SearchText", query="k", max_results=999)
    assert (len(reply.matches), reply.page.total, reply.scan.complete) == (100, 10_000, False)


def test_a_scan_that_reads_its_fill_goes_on_from_a_cursor(sheaf, monkeypatch):
    monkeypatch.setattr(grep, "MAX_SCANNED_BYTES", 250)
    sheaf.write({f"{n}.md": "x" * 100 + "?" * (n % 3 == 2) for n in range(9)})
    replies = pages(sheaf, "SearchText", query="?")
    assert [match.path for reply in replies for match in reply.matches] == ["2.md", "5.md", "8.md"]
    assert [reply.scan.complete for reply in replies] == [False] * 4 + [True]


def test_the_index_spares_documents_that_cannot_match(sheaf, monkeypatch):
    monkeypatch.setattr(grep, "MAX_SCANNED_BYTES", 250)
    sheaf.write({f"{n}.md": "heron " * 30 for n in range(9)} | {"z.md": "one grey otter swims"})
    reply = sheaf.call("SearchText", query="ey otter sw")
    assert ([match.path for match in reply.matches], reply.scan.complete) == (["z.md"], True)


def test_a_search_warns_of_files_read_by_a_guess(sheaf):
    sheaf.write({"a.md": "창고 정리".encode("cp949")})
    assert [warning.path for warning in sheaf.call("SearchText", query="otter").warnings] == ["a.md"]
    assert reason_of(sheaf.call, "SearchText") == "TOPIC_REQUIRED"


@pytest.mark.parametrize("documents", [1, 300])
def test_paging_reads_each_match_a_few_times_and_not_once_a_page(sheaf, monkeypatch, documents):
    monkeypatch.setattr(literal_match, "_WINDOW_BYTES", 1000)
    found, occurrences = [], literal_match.occurrences
    monkeypatch.setattr(
        literal_match, "occurrences", lambda *both: [found.append(at) or at for at in occurrences(*both)]
    )
    sheaf.write({f"{n}.md": "An otter swims by the mill.\n" * (3000 // documents) for n in range(documents)})
    assert len(set(places(sheaf, "otter", max_results=100, max_chars=50_000))) == 3000
    assert 3000 <= len(found) < 4 * 3000


def test_a_later_page_counts_again_after_a_write(sheaf):
    sheaf.write({"a.md": "otter " * 5})
    first = sheaf.call("SearchText", query="otter", max_results=2)
    sheaf.write({"b.md": "otter"})
    assert (first.page.total, sheaf.call("SearchText", cursor=first.page.next_cursor).page.total) == (5, 6)


@pytest.mark.parametrize("query", ["aa", "회의", "ß"])
def test_matches_across_the_scans_windows_are_found_once(sheaf, monkeypatch, query):
    chance = random.Random(query)
    text = "".join(chance.choices(["a", "aaa", "회의", normalize("NFD", "회의"), "ß", "🧭", "\n"], k=600))
    sheaf.write({"a.txt": text})
    whole = places(sheaf, query, max_results=7)
    monkeypatch.setattr(literal_match, "_WINDOW_BYTES", 1)
    assert places(sheaf, query, max_results=7) == whole != []


@pytest.mark.parametrize("before", ["", "---\nkind: otter\n---\n", "A heron.\r\n\r\n", "x " * 3000 + "\r"])
def test_a_page_far_into_a_long_line_reads_little_of_it(sheaf, monkeypatch, before):
    line, decoded, hits = (
        "".join(f"otter {n} 🧭 수달. " + "Reeds. " * 20 for n in range(200)),
        [],
        literal_match._hits,
    )
    monkeypatch.setattr(
        literal_match, "_hits", lambda text, *rest: hits(decoded.append(len(text)) or text, *rest)
    )
    sheaf.write({"a.md": before + line})
    matches = [m for reply in pages(sheaf, "SearchText", query="수달", max_results=3) for m in reply.matches]
    assert [(match.line, match.column, match.text) for match in matches] == [
        (len(lines_of(before + line)), chars(line[:at]) + 1, line[max(at - 100, 0) : at + 142])
        for at in (found.start() for found in re.finditer("수달", line))
    ]
    assert max(decoded) < len(line) / 4
