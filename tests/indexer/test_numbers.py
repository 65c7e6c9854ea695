"""Tables of figures have postings of their own, and are found like any other text."""

import random

from sheaf_indexer.index.local import hashed_postings
from tests.support.files import holding
from tests.support.processes import eventually


def table(seed, rows=2500):
    chance = random.Random(seed)
    cells = [[chance.randrange(10**9), f"{chance.random():.6f}", chance.randrange(50)] for _ in range(rows)]
    return "".join(f"{a},{b},{c},{'otter' * (c == 7)}\n" for a, b, c in cells)


TABLES = {f"{n}.csv": table(n) for n in range(10)}
QUERIES = ["otter", "17", *(text.split("\n")[99].partition(",")[0] for text in TABLES.values())]


def rankings(sheaf):
    for path, text in TABLES.items():
        sheaf.write({path: text, f"{path}.md": "An otter, 17 years old."})
    sheaf.write({"3.csv": None})
    return [sheaf.ranking(query) for query in QUERIES]


def test_they_rank_as_ordinary_postings_do_through_merges_and_deletions(fresh, monkeypatch):
    assert hashed_postings.numeric([TABLES["0.csv"]] * 2)
    hashed = rankings(fresh())
    monkeypatch.setattr(hashed_postings, "numeric", lambda _: [])
    assert hashed == rankings(fresh())
    assert [[path for path, _ in found] for found in hashed[4:7]] == [["2.csv"], [], ["4.csv"]]


def test_a_figure_is_searched_and_cited_after_a_restart_and_erased(start, tmp_path):
    text, figure = TABLES["0.csv"] + table(-1), QUERIES[2]
    with start(tmp_path) as sheaf:
        sheaf.write({"0.csv": text, "a.md": "An otter."})
    assert list(tmp_path.rglob(f"*{hashed_postings.SUFFIX}"))
    with start(tmp_path) as sheaf:
        assert [match.line for match in sheaf.call("SearchText", query=f"{figure},").matches] == [100]
        assert figure in str(sheaf.batch(figure).documents[0].passages)
        sheaf.write({"0.csv": None})
        eventually(lambda: not (holding(tmp_path, figure) or list(tmp_path.rglob("*.num"))), 60)
