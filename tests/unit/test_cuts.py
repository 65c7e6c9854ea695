"""What a cut keeps of a tool's result."""

import json
import re
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf_assembler.sessions.cuts.result import Result

GAP = re.compile(r"… [\d,]+ \w+ at offset (\d+) \[cut: ReadEvent 7\]")
COUNT = re.compile(r"… \d+ such lines in all")


def cut(text, question="", share=20):
    return Result(text, question).cut(len(text) // share, 7)


def log_with(line, at=300):
    lines = [f"12:00:{n % 60:02} INFO served request {n:x}a{n} in {n % 90} ms" for n in range(600)]
    return "\n".join([*lines[:at], line, *lines[at:]])


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ("12:05:00 ERROR served request 9 in 3 ms", ""),
        ("12:05:00 INFO the disk was remounted read-only", ""),
        ("12:05:00 INFO 결제 승인 실패", ""),
        ("12:05:00 INFO served request 77a123456 in 3 ms", "What became of 77a123456?"),
    ],
    ids=["error", "rare", "korean", "asked for"],
)
def test_a_log_keeps_the_line_that_matters_and_counts_its_repeats(line, question):
    kept = cut(log_with(line), question).split("\n")
    assert line in kept
    assert any(re.fullmatch(r"… 60[01] such lines in all", each) for each in kept)
    assert len(kept) < 20


def test_a_thousand_errors_of_one_kind_do_not_hide_another():
    text = log_with("12:05:00 FATAL the ledger is corrupt").replace("INFO served", "ERROR refused")
    assert "the ledger is corrupt" in cut(text)


def test_a_traceback_keeps_its_head_and_its_end():
    def descend(depth):
        return (descend if depth % 2 else lambda n: descend(n))(depth - 1) if depth else {}["otter"]

    try:
        descend(60)
    except KeyError:
        trace = traceback.format_exc()
    kept, lines = cut(log_with(trace), share=25), trace.splitlines()
    assert [line for line in lines[:3] + lines[-3:] if line not in kept] == []
    assert kept.count("in descend") < 10


@pytest.mark.parametrize("row", ["| {} | {} | {} |", "{},{},{}", "{}\t{}\t{}", "{:10}  {:8}  {}"])
def test_a_table_keeps_its_header_and_the_matching_rows(row):
    rows = [row.format(f"Town{n}", "Gunsan" if n in (211, 377) else "Seoul", n * 3) for n in range(500)]
    header = row.format("Town", "Office", "Staff")
    kept = cut("\n".join(["The query took 3 ms.", "", header, *rows]), "Who is in Gunsan?").split("\n")
    assert {header, rows[211], rows[377]} <= set(kept)


@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_json_stays_json_with_its_shape_its_first_item_and_the_matching_one(style):
    orders = [{"id": n, "buyer": "법인카드" if n == 333 else f"buyer {n}", "error": None} for n in range(600)]
    orders[450]["error"] = "The card was declined."
    kept = json.loads(cut(json.dumps({"page": 1, "orders": orders, "next": "abc"}, **style), "법인카드 주문"))
    assert (kept["page"], kept["next"], kept["orders"][0]) == (1, "abc", orders[0])
    assert orders[333] in kept["orders"]
    assert orders[450] in kept["orders"]
    gaps = [int(item.split()[1]) for item in kept["orders"] if isinstance(item, str)]
    assert sum(gaps) + len(kept["orders"]) - len(gaps) == 600


def test_a_log_inside_json_is_cut_by_its_lines():
    kept = json.loads(cut(json.dumps({"exit_code": 1, "stdout": log_with("12:05:00 ERROR no space left")})))
    assert kept["exit_code"] == 1
    assert "12:05:00 ERROR no space left" in kept["stdout"].split("\n")


def test_source_code_keeps_its_head_and_what_was_asked_for_in_one_piece():
    source = json.decoder.__loader__.get_source("json.decoder")
    kept = cut(source, "What does JSONArray do?", share=8)
    assert kept.startswith(source[:60])
    assert source[source.index("def JSONArray") :][:150] in kept


LINES = st.lists(
    st.sampled_from(["ok 1\n", "ERROR 🧭 x\r\n", "\n", "a,b\n", "수달 " * 30, "  at f()\n", "word " * 300])
)


@given(LINES, st.integers(160, 900))
def test_what_is_kept_is_verbatim_and_each_gap_says_where_it_begins(lines, chars):
    text = "".join(lines * 6) + "end"
    kept = Result(text, "수달").cut(chars, 7)
    at = 0
    for run, offset in zip(*[iter([*GAP.split(kept), None])] * 2, strict=True):
        for piece in COUNT.split(run.removesuffix("… [cut: ReadEvent 7]")):
            at = text.index(piece.strip("\n"), at) + len(piece.strip("\n"))
        if offset:
            before = text.encode("utf-16-le")[: 2 * int(offset)].decode("utf-16-le")
            assert before.rstrip("\n").endswith(COUNT.sub("", run).strip("\n").rpartition("\n")[2])
    assert len(kept) < 2 * chars + 100


VALUES = st.recursive(
    st.sampled_from([1, None, "", 'a "b"\n' * 90, "수달 🧭" * 99, "\\n" * 300]),
    lambda inner: (
        st.lists(inner, max_size=9) | st.dictionaries(st.sampled_from(["a", "b]", '"', "error"]), inner)
    ),
    max_leaves=40,
)


@given(VALUES, st.integers(300, 2000), st.sampled_from([None, 1]))
def test_any_json_stays_json(value, chars, indent):
    assert json.loads(Result(json.dumps([0, value], indent=indent), "b").cut(chars, 7))[0] == 0
