import codecs
import hashlib

import pytest

from sheaf import v1
from sheaf.text.encoding import Decoded, decode
from sheaf_indexer.extract.pipeline import parse
from tests.support.folders import listing, text_of, warnings_of

KOREAN = "창고 정리를 이번 주 금요일까지 끝낸다"
GUESSED = [
    ("cp949", KOREAN),
    ("cp949", "# 회의록\r\n\r\n- API 키 교체 (담당: 운영팀)\r\n"),
    ("cp949", "TODO: 백업"),
    ("shift_jis", "明日は図書館で勉強します。"),
    ("shift_jis", "# 議事録\r\n\r\nサーバーの再起動は金曜日です。\r\n"),
    ("gbk", "我们明天在图书馆开会，请带上报告。"),
    ("gbk", "# 会议记录\n\n服务器 backup 每周五执行。\n"),
    ("cp1252", "The café’s menu – “crème brûlée” – costs €5."),
    ("cp1252", "Größere Änderungen müssen geprüft werden."),
    ("cp1252", "A reunião de manutenção é amanhã."),
    ("cp1252", "It’s done."),
    ("cp1250", "Zgłoś błąd w ciągu dziewięćdziesięciu dni."),
    ("iso8859-2", "Zgłoś błąd w ciągu dziewięćdziesięciu dni."),
    ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
    ("koi8-r", "Резервные копии хранятся девяносто дней."),
    ("cp1254", "Yedekler doksan gün boyunca saklanır, sonra silinir."),
    ("cp874", "สำรองข้อมูลทุกวันศุกร์"),
    ("cp932", "パスは C:\\data です。"),
    ("utf-16-le", "plain words\r\n"),
    ("utf-16-be", KOREAN),
]


@pytest.mark.parametrize(("encoding", "text"), GUESSED)
def test_an_unmarked_encoding_is_read_with_a_warning(sheaf, encoding, text):
    (result,) = sheaf.write({"a.md": text.encode(encoding)}).results
    assert text_of(sheaf, "a.md") == text
    assert "guess" in result.message
    assert "save it as UTF-8" in result.message
    assert warnings_of(sheaf) == [("a.md", "ENCODING")]


def test_a_coloured_log_in_a_code_page_is_read_with_a_warning():
    decoded = decode("\x1b[31mfailed\x1b[0m: Größe\n".encode("cp1252"))
    assert "failed" in decoded.text
    assert "save it as UTF-8" in decoded.warning


def test_a_known_encoding_is_not_guessed_again():
    content = "Zgłoś błąd w ciągu dziewięćdziesięciu dni.".encode("cp1250")
    assert parse("a.md", content).metadata.encoding == "cp1250"
    head = parse("a.md", content, "cp1252").metadata
    assert (head.encoding, head.summary) == ("cp1252", content.decode("cp1252"))


def test_a_guess_covers_the_whole_file():
    text = "plain words\n" * 30_000 + "Größere Änderungen müssen geprüft werden."
    assert decode(text.encode("cp1252")).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_is_obeyed_and_dropped(sheaf, encoding):
    content = f"\ufeff{KOREAN} 🧭".encode(encoding)
    sheaf.write({"a.txt": content})
    page = sheaf.call("ReadDocument", path="a.txt")
    assert (page.content, page.sha256) == (f"{KOREAN} 🧭", hashlib.sha256(content).hexdigest())
    assert sheaf.find("창고") == ["a.txt"]
    assert warnings_of(sheaf) == []


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_front_matter_and_line_numbers_survive_any_line_end(sheaf, mark, end):
    sheaf.write({"a.md": mark + "---\ntitle: Kiln\ntags: [clay]\n---\nglaze\n".replace("\n", end).encode()})
    (document,) = sheaf.batch("glaze").documents
    assert (document.title, document.tags) == ("Kiln", ["clay"])
    assert [(passage.text, passage.start_line) for passage in document.passages] == [("glaze", 5)]
    assert sheaf.call("SearchText", query="glaze").matches[0].line == 5
    assert text_of(sheaf, "a.md").startswith("---")


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("damage", [b" \xff end", b" \xed\x95"])
def test_a_damaged_byte_gets_a_warning_that_says_what_to_do(sheaf, mark, damage):
    (result,) = sheaf.write({"a.md": mark + f"{KOREAN} otter".encode() + damage}).results
    assert "save it as UTF-8" in result.message
    assert sheaf.find("otter") == ["a.md"]
    assert warnings_of(sheaf) == [("a.md", "ENCODING")]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1 +AGE- 2 +ZeVnLIqe-",
        "+/v8/src/api.cc",
        "~{<:Ky2;S{#,NpJ)l6HK!#~}",
        "# coding: shift_jis\npath = 'C:\\~data'",
        "# -*- coding: cp037 -*-",
        '<meta charset="utf-16">',
        '<meta charset="windows-1252">Zgłoś',
        "# coding: cp864\n100%",
        "GIF89a is a format",
        "\x1b[31mfailed\x1b[0m\n",
        "\x1b(B\x1b[m\x1b[2J\x07done\x08\n",
        f"\x1b[31m오류\x1b[0m {KOREAN}\n",
        f"{KOREAN}\0\n",
        "a real \ufffd",
    ],
)
def test_clean_utf8_is_read_as_it_is_whatever_it_looks_like(text):
    assert decode(text.encode()) == Decoded(text, "utf-8")


@pytest.mark.parametrize(
    "content", [b"\x89PNG\r\n\x1a\n", b"PK\x03\x04", b"%PDF-1.7\n", bytes(range(256)) * 4, b"\0" * 64]
)
def test_binary_content_is_refused_with_a_reason(sheaf, content):
    refused, kept = sheaf.write({"a.md": content, "b.md": "fine"}).results
    assert (refused.outcome, refused.reason) == (v1.OUTCOME_REJECTED, "NOT_TEXT")
    assert kept.outcome == v1.OUTCOME_CREATED
    assert list(listing(sheaf)) == ["b.md"]


@pytest.mark.parametrize("name", ["a.txt", "a.rst", "a.py", "Makefile"])
def test_other_text_files_have_no_markup(sheaf, name):
    sheaf.write({name: "---\ntitle: No\n---\n# otter #tag [[gone]]\n"})
    (document,) = sheaf.batch("otter").documents
    assert (document.title, document.tags) == (name.partition(".")[0], [])
    assert sheaf.call("Validate").ok


@pytest.mark.parametrize(
    ("content", "encoding", "title"),
    [("# Zgłoś".encode("cp1250"), "cp1252", "Zg³oœ"), (b"%PDF-1.7\n# Kiln", "utf-8", "Kiln")],
)
def test_a_given_encoding_is_used_as_it_is(content, encoding, title):
    parsed = parse("a.md", content, encoding)
    assert (parsed.metadata.title, parsed.metadata.encoding, parsed.warnings) == (title, encoding, [])
