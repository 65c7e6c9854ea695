import random
import re
from unicodedata import normalize

import pytest

from sheaf_indexer.browse import grep, literal_match
from tests.support.folders import pages, places
from tests.support.harness import reason_of
from tests.support.measures import chars, lines_of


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
