"""A question finds its answer although it spells the words another way."""

import json

import pytest

from sheaf import v1
from tests.support.measures import passages_of
from tests.support.texts import notes

# The text, and the queries that find it.
SPELLINGS = {
    "inflection": ("Rechnung", ["Rechnungen"]),
    "umlaut": ("Die Verträge sind nicht gültig.", ["Vertrag"]),
    "french": ("Les chevaux sont dans le pré.", ["cheval"]),
    "spanish": ("Las canciones están en la caja.", ["canción"]),
    "portuguese": ("Mais informações em breve.", ["informação"]),
    "russian": ("Мы подписали договоры.", ["договор"]),
    "compound": ("Reisekostenabrechnung", ["Abrechnung"]),
    "hebrew": ("והתקציב", ["תקציב"]),
    "arabic": ("والعقد", ["العقد"]),
    "traditional": ("數據庫每週備份", ["数据库备份"]),
    "dotless": ("ışık", ["IŞIK"]),
    "number": ("We paid 12,500 for it.", ["12500"]),
    "date": ("Due on 2026-02-07.", ["7 February 2026", "2026년 2월 7일", "Feb 7, 2026"]),
    "version": ("Fixed in v3.14.2.", ["3.14.2"]),
    "escapes": (json.dumps({"subject": "법인카드"}), ["법인카드"]),
}
OTHERS = {
    "refunds.md": "A refund takes five days.",
    "prices.md": "There is a student discount.",
    "forms.md": "Fill in the form.",
    "sources.md": "It comes from Kiel.",
    "Apollo/notes.md": "The deadline is in March.",
    "Zephyr/notes.md": "The deadline is in June, we were told.",
    "for.md": "A for loop walks a list.",
    "repeat.md": "A while loop repeats until its test fails.",
    "keys.md": "Key rotation is monthly.",
    "turns.md": "The rotation of a key opens it.",
    "other-date.md": "Due on 2026-07-02, or 7 days after February.",
}


@pytest.fixture(scope="module")
def mixed(fresh):
    sheaf = fresh()
    sheaf.write({f"{n}.txt": text for n, (text, _) in enumerate(SPELLINGS.values())} | OTHERS | notes(20))
    return sheaf


def corrections_of(batch):
    return [(each.word, each.corrected) for each in batch.batch.corrections]


@pytest.mark.parametrize(("kind", "query"), [(kind, q) for kind in SPELLINGS for q in SPELLINGS[kind][1]])
def test_another_spelling_finds_the_text(mixed, kind, query):
    assert passages_of(mixed.batch(query))[0].text == SPELLINGS[kind][0]


def test_a_literal_search_ignores_case_in_any_script(mixed):
    assert [match.text for match in mixed.call("SearchText", query="IŞIK").matches] == ["ışık"]


def test_json_escapes_are_found_in_a_message(sheaf):
    said = [json.dumps({"subject": "법인카드"}), "Anything else?"]
    sheaf.call("AppendEvents", session_id="a", events=[v1.Event(role="user", content=text) for text in said])
    found = sheaf.call("Retrieve", query="법인카드", sources=[v1.SOURCE_SESSIONS]).candidates
    assert found[0].snippet == said[0]


@pytest.mark.parametrize("form", [v1.FORMAT_STRUCTURED, v1.FORMAT_PROMPT])
@pytest.mark.parametrize(
    ("query", "path", "corrections"),
    [
        ("refnud", "refunds.md", [("refnud", "refund")]),
        ("studnet discuont", "prices.md", [("studnet", "student"), ("discuont", "discount")]),
    ],
)
def test_a_misspelling_is_corrected_and_the_batch_says_so(mixed, form, query, path, corrections):
    assert mixed.find(query) == [path]
    assert corrections_of(mixed.batch(query, format=form)) == corrections


@pytest.mark.parametrize("query", ["form", "refunds", '"refnud"', "zeppelin"])
def test_what_exists_is_quoted_or_is_like_nothing_is_not_corrected(mixed, query):
    assert corrections_of(mixed.batch(query)) == []


def test_a_correction_follows_the_collection(sheaf):
    sheaf.write({"a.md": "A refund takes five days.", "b.md": "Nothing else."})
    assert corrections_of(sheaf.batch("refnud")) == [("refnud", "refund")]
    sheaf.write({"a.md": None})
    assert corrections_of(sheaf.batch("refnud")) == []
    sheaf.write({"a.md": "A refund takes five days.", "c.md": "The Refnud is a river."})
    assert (corrections_of(sheaf.batch("refnud")), sheaf.find("refnud")) == ([], ["c.md"])


def test_a_correction_never_comes_from_what_the_filter_hides(mixed):
    assert corrections_of(mixed.batch("refnud", filter=v1.Filter(paths=["!refunds.md"]))) == []


def test_a_correction_never_comes_from_another_collection(mixed, sheaf):
    sheaf.write({"a.md": "Nothing about money."})
    assert corrections_of(sheaf.batch("refnud")) == []


@pytest.mark.parametrize(
    ("query", "path"),
    [("Zephyr deadline", "Zephyr/notes.md"), ("while loop", "repeat.md"), ("for loop", "for.md")],
)
def test_folder_names_and_telling_stop_words_decide(mixed, query, path):
    assert mixed.find(query)[0] == path


def test_curly_quotes_make_a_phrase(mixed):
    assert mixed.find("“key rotation”") == ["keys.md"]
