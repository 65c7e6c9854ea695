"""Which documents a query and a filter find."""

from datetime import UTC, datetime
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf import v1
from tests.support.measures import paths_of

DOCUMENTS = {
    "ja.md": "明日は図書館で勉強します",
    "ko.md": "재고관리시스템 점검",
    "sync.md": "동기화 설정",
    "zh.md": "我们明天去北京开会",
    "th.md": "ฉันไปห้องสมุดทุกวัน",
    "a.md": "OPS-731 breaks load_user_prefs in C++",
    "b.md": "vitamin C",
    "marks.md": "todo: copy etc/app.ini and .npmrc",
    "stem.md": "She rotated the keys at the Café.",
    "nfd.md": normalize("NFD", "회의록"),
    "p1.md": "The quick\n**brown** fox jumps.",
    "p2.md": "A brown quick fox, and a quick brownie.",
}
FIRSTS = {
    "ja.md": ["図書館"],
    "ko.md": ["관리"],
    "sync.md": ["동기화를", "동기화란"],
    "zh.md": ["北京"],
    "th.md": ["ห้องสมุด"],
    "a.md": ["OPS-731", "load_user_prefs", "prefs", "C++", "C++로", "ＯＰＳ"],
    "marks.md": ["etc/app.ini", ".npmrc", "todo: copy", '"copy', "(copy", "NOT OR copy"],
    "stem.md": ["rotating a key", "cafe", "CAFÉ"],
    "nfd.md": ["회의록"],
}


@pytest.fixture(scope="module")
def engine(fresh):
    sheaf = fresh()
    sheaf.write(DOCUMENTS)
    return sheaf


@pytest.mark.parametrize(("path", "query"), [(path, query) for path in FIRSTS for query in FIRSTS[path]])
def test_the_right_note_comes_first(engine, path, query):
    assert engine.find(query)[0] == path
    document = engine.batch(query).documents[0]
    assert (document.path, document.passages[0].text) == (path, DOCUMENTS[path])


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('"quick brown"', ["p1.md"]),
        ('vitamin "Brown Quick"', ["p2.md"]),
        ('"quick brown" "brown quick"', []),
        ('"관리시스템"', ["ko.md"]),
        ('"회의록"', ["nfd.md"]),
        ('"etc/app.ini"', ["marks.md"]),
        ('"" vitamin', ["b.md"]),
        ("?!", []),
    ],
)
def test_a_quoted_phrase_must_occur(engine, query, found):
    assert engine.find(query) == found


@given(st.data())
def test_any_run_of_a_notes_words_is_found_as_a_phrase(engine, data):
    path = data.draw(st.sampled_from(list(DOCUMENTS)))
    words = DOCUMENTS[path].split()
    start = data.draw(st.integers(0, len(words) - 1))
    assert path in engine.find('"' + " ".join(words[start : start + data.draw(st.integers(1, 4))]) + '"')


@given(st.text(st.characters(codec="utf-8") | st.sampled_from('"*?:()[]\\ \u0301\u200b'), max_size=30))
def test_no_text_around_a_word_breaks_a_query(engine, noise):
    query = f"vitamin {noise}"
    found = engine.find(query)
    assert "b.md" in found or noise.count('"') > 1
    assert paths_of(engine.walk(query)) == found


def test_ties_go_by_path_and_a_limit_keeps_the_total(sheaf):
    sheaf.write(dict.fromkeys(["🧭/n.md", "b/n.md", "～b/n.md", "B/n.md"], "otter"))
    reply = sheaf.call("FindCandidates", query="otter", limit=3)
    assert ([c.path for c in reply.candidates], reply.matched_total) == (["B/n.md", "b/n.md", "～b/n.md"], 4)


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


@pytest.fixture(scope="module")
def described(fresh):
    texts = {
        "ops/a.md": "---\ntags: [Red, blue]\nkind: runbook\nrepo: [api, web]\n---\notter",
        "ops/b.md": "---\nkind: log\n---\notter #red",
        "opsx/c.md": "otter otter",
    }
    sheaf = fresh()
    writes = [
        v1.DocumentWrite(path=path, content=text.encode(), modify_time=day(number))
        for number, (path, text) in enumerate(texts.items(), 1)
    ]
    sheaf.call("WriteDocuments", writes=writes)
    return sheaf


@pytest.mark.parametrize(
    ("filter", "names"),
    [
        ({"path_prefix": "ops"}, "ab"),
        ({"path_prefix": "ops/"}, "ab"),
        ({"path_prefix": "op"}, ""),
        ({"tags": ["red"]}, "ab"),
        ({"tags": ["red", "blue"]}, "a"),
        ({"tags": ["green"]}, ""),
        ({"fields": {"repo": "web"}}, "a"),
        ({"fields": {"kind": "log"}, "tags": ["blue"]}, ""),
        ({"modified_after": day(2)}, "bc"),
        ({"modified_before": day(2)}, "a"),
    ],
)
def test_a_filter_selects_alike_with_and_without_a_query(described, filter, names):
    for found in (
        described.find("otter", filter=filter),
        paths_of(described.walk("otter", filter=filter, max_docs=1)),
        paths_of(described.walk(scope=v1.SCOPE_ALL, filter=filter, max_docs=1)),
    ):
        assert sorted(path[-4] for path in found) == list(names)
    assert len(described.find("otter", filter=filter, limit=1)) == len(names[:1])
