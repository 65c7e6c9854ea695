"""Web pages, books, notebooks, mail and records."""

import json
import struct
from email.message import EmailMessage

import pytest

from sheaf import v1
from tests.support.converting import converted, markdown_of, prompt_for, write_one
from tests.support.folders import places, text_of
from tests.support.harness import error_of, reason_of
from tests.support.made.containers import ole, zipped
from tests.support.made.office import word

PAGE = """<!doctype html><html><head><title>Kiln guide</title><style>p { color: red }</style></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav><script>track("visit")</script><form>
<h2>Loading</h2>
<p>Stack <b>each</b>&nbsp;shelf.<img src="data:image/png;base64,AAAA"> See <a href="cones.html">cones</a>
and <a href="https://example.org/long">the maker</a>.</p><p hidden>Unseen.</p><p>&lt;!-- typed</p>
<div class="menu">Soup and bread are served at noon.</div>
<table><tr><td>Ware</td><td>Cone</td></tr><tr><td>Bisque</td><td>06</td></tr></table>
<table><tr><td><h2>Cooling</h2><ol><li>Wait</li><li>Open</li></ol></td></tr></table>
</form><footer>All rights reserved</footer></body></html>"""


def test_a_page_keeps_what_is_read_and_loses_what_surrounds_it():
    assert markdown_of("a.html", PAGE).strip().split("\n\n") == [
        "# Kiln guide",
        "## Loading",
        "Stack each shelf. See [cones](cones.html) and the maker.",
        "\\<!-- typed",
        "Soup and bread are served at noon.",
        "| Ware | Cone |\n| --- | --- |\n| Bisque | 06 |",
        "## Cooling",
        "1. Wait\n2. Open",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949"])
def test_a_page_reads_the_same_in_any_encoding(encoding):
    page = "<p>휴가를 쓰려는 직원은 사흘 전까지 팀장에게 신청서를 내야 한다.</p>"
    assert markdown_of("a.htm", page.encode(encoding)) == page[3:-4] + "\n"


def test_html_is_read_back_as_it_was_written_unless_its_writer_asked_otherwise(sheaf):
    assert write_one(sheaf, "a.html", PAGE).outcome == v1.OUTCOME_CREATED
    assert text_of(sheaf, "a.html") == text_of(sheaf, "a.html", original=True) == PAGE
    assert write_one(sheaf, "a.html", PAGE, convert=True).outcome == v1.OUTCOME_UPDATED
    assert text_of(sheaf, "a.html").startswith("# Kiln guide")
    assert (sheaf.find("track"), sheaf.find("shelf")) == ([], ["a.html"])
    assert write_one(sheaf, "a.html", PAGE, convert=True).outcome == v1.OUTCOME_UNCHANGED
    first = sheaf.call("ReadDocument", path="a.html", original=True, max_chars=400)
    assert first.content + sheaf.call("ReadDocument", cursor=first.next_cursor, max_chars=900).content == PAGE
    cursor = sheaf.call("ReadDocument", path="a.html", max_chars=50).next_cursor
    assert write_one(sheaf, "a.html", PAGE).outcome == v1.OUTCOME_UPDATED
    assert (text_of(sheaf, "a.html"), sheaf.find("track")) == (PAGE, ["a.html"])
    assert reason_of(sheaf.call, "ReadDocument", cursor=cursor) == "TOKEN_STALE"


def test_a_binary_file_has_no_original_text(sheaf):
    sheaf.write({"a.docx": word("An otter.")})
    assert "leave original out" in error_of(text_of, sheaf, "a.docx", original=True).message


def test_text_under_a_documents_name_stays_text_but_for_an_exported_table(sheaf):
    table = "<table><tr><td>Ware</td><td>Cone</td></tr><tr><td>Bisque</td><td>06</td></tr></table>"
    for path, content in {"a.pdf": "An otter.", "b.msg": "Fix the kiln", "c.xls": table}.items():
        write_one(sheaf, path, content)
        assert text_of(sheaf, path) == content
    write_one(sheaf, "c.xls", table, convert=True)
    assert "| Bisque | 06 |" in text_of(sheaf, "c.xls")


def test_a_book_is_read_in_the_order_of_its_spine():
    items = "".join(f'<item id="{n}" href="{n}%20x.xhtml" media-type="application/xhtml+xml"/>' for n in "ab")
    spine = '<spine><itemref idref="b"/><itemref idref="a"/></spine>'
    members = {
        "META-INF/container.xml": '<container><rootfile full-path="book/p.opf"/></container>',
        "book/p.opf": f"<package><title>Otters</title><manifest>{items}</manifest>{spine}</package>",
        "book/a x.xhtml": "<html><head><title/></head><body><p>Last.</p></body></html>",
        "book/b x.xhtml": "<html><body><h2>Rivers</h2><p>First.</p></body></html>",
    }
    assert markdown_of("a.epub", zipped(members)) == "# Otters\n\n## Rivers\n\nFirst.\n\nLast.\n"
    locked = members | {"META-INF/encryption.xml": '<e><CipherReference URI="book/a%20x.xhtml"/></e>'}
    assert "encrypted" in error_of(converted, "a.epub", zipped(locked)).message


def test_a_notebook_gives_its_cells_and_what_they_printed():
    outputs = [
        {"output_type": "stream", "text": ["10%\r100%\n", "\x1b[32mdone\x1b[0m\n"]},
        {
            "output_type": "display_data",
            "data": {"image/png": "iVBORw0KGgo", "text/plain": ["<Figure size 6x4>"]},
        },
        {"output_type": "error", "ename": "KeyError", "evalue": "'cone'", "traceback": ["long"]},
    ]
    cells = [
        {
            "cell_type": "markdown",
            "source": ["# 소성 기록\n", "![plot](data:image/png;base64,AAAA)\n\n", "```\nopen"],
        },
        {"cell_type": "code", "source": "fire()", "outputs": outputs},
    ]
    book = json.dumps({"cells": cells, "metadata": {"language_info": {"name": "python"}}})
    assert markdown_of("a.ipynb", book).split("\n\n") == [
        "# 소성 기록\nplot",
        "```\nopen\n```",
        "```python\nfire()\n```",
        "```output\n100%\ndone\nKeyError: 'cone'\n```\n",
    ]


def test_mail_gives_its_headers_its_body_and_its_attachments():
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["Received"] = "가마 점검", "studio@example.org", "by relay"
    mail.set_content("See the HTML.")
    mail.add_alternative(
        "<p>똠방각하 on Friday.</p>".encode("cp949"), "text", "html", params={"charset": "euc-kr"}
    )
    for name, content in {
        "plan.docx": word("Bring gloves."),
        "logo.png": b"\x89PNG",
        "b.zip": zipped({"a": ""}),
    }.items():
        mail.add_attachment(content, "application", "octet-stream", filename=name)
    text, _, warnings = converted("a.eml", mail.as_bytes())
    assert text.decode().strip().split("\n\n") == [
        "# 가마 점검",
        "From: studio@example.org",
        "똠방각하 on Friday.",
        "## Attachment: plan.docx",
        "Bring gloves.",
        "## Attachment: b.zip",
    ]
    assert warnings == [("ATTACHMENT", "its attachment 'b.zip': the content is binary, not text")]


def test_outlook_mail_gives_the_same():
    texts = {0x0037: "가마 점검", 0x1000: "On Friday.\r\n\r\nBring gloves.", 0x0C1F: "studio@example.org"}
    streams = {f"__substg1.0_{tag:04X}001F": text.encode("utf-16-le") for tag, text in texts.items()}
    listed = b"".join(struct.pack("<HHIQ", 0x1F, tag, 6, 2 * len(text) + 2) for tag, text in texts.items())
    content = ole({"__properties_version1.0": bytes(32) + listed, **streams})
    assert (
        markdown_of("a.msg", content)
        == "# 가마 점검\n\nFrom: <studio@example.org>\n\nOn Friday.\n\nBring gloves.\n"
    )


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize(
    "above",
    [
        "",
        "Offices\n\n",
        "Offices, by size{0}{0}{0}\nUnit:{0}people{0}{0}\n",
        "sep={0}\n",
        "Date{0}2026-03-01\n\n",
    ],
)
def test_a_row_comes_with_its_column_names(sheaf, separator, above):
    rows = [["City", "Staff", "Desks", "Floor"], *([f"Town{n}", str(100 + n), "7", "1"] for n in range(200))]
    sheaf.write({"a.csv": above.format(separator) + "".join(separator.join(row) + "\n" for row in rows)})
    prompt = prompt_for(sheaf, "Town150", 60)
    assert separator.join(rows[0]) in prompt and separator.join(rows[151]) in prompt


def test_a_json_line_is_a_record_and_escaped_letters_are_found(sheaf):
    records = [
        {"city": f"Town{n}", "note": "휴가 신청 🦦" if n == 70 else 'a "b" \\u00e9\u2028'} for n in range(99)
    ]
    written = "".join(json.dumps(record) + "\n" for record in records)
    write_one(sheaf, "a.jsonl", written, convert=True)
    assert [line for _, line, _ in places(sheaf, "휴가 신청 🦦")] == [71]
    assert prompt_for(sheaf, "휴가", 100) == '[a.jsonl:71]\n{"city": "Town70", "note": "휴가 신청 🦦"}'
    assert list(map(json.loads, text_of(sheaf, "a.jsonl").splitlines())) == records
    assert text_of(sheaf, "a.jsonl", original=True) == written


def test_content_that_looks_like_a_control_or_stands_outside_main_stays():
    page = """<header><a href="/">Shop</a></header><h1>Plans</h1><p>Team costs $40.</p><span>Close</span><main>
    <h2><button>Refunds?</button></h2><button>Copy</button><div role="tabpanel" hidden>Within 10<sup>2</sup> days.</div>
    </main><aside>Never restart the primary.</aside>"""
    expected = [
        "# Plans",
        "Team costs $40.",
        "## Refunds?",
        "Within 10^2 days.",
        "Never restart the primary.",
    ]
    assert markdown_of("a.html", page).strip().split("\n\n") == expected


def test_a_pages_merged_cells_give_each_row_and_each_column_its_name():
    table = """<table><tr><td><table><caption>Sales</caption>
    <tr><th rowspan="2">Team</th><th colspan="2">Half</th></tr><tr><th>First</th><th>Second</th></tr>
    <tr><td rowspan="2">North</td><td>1</td><td>2</td></tr><tr><td>3</td><td>4</td></tr></table></td></tr></table>"""
    assert markdown_of("a.html", table).splitlines() == [
        "Sales",
        "",
        "| Team | Half First | Half Second |",
        "| --- | --- | --- |",
        "| North | 1 | 2 |",
        "| North | 3 | 4 |",
    ]


def test_mail_that_breaks_the_rules_is_still_read():
    mail = "Subject: 다음 주 가마 점검 안내\nTo: <\nContent-Type: multipart/mixed; boundary=x\n\n"
    mail += "금요일 오전에 점검합니다."
    assert (
        markdown_of("a.eml", mail.encode("cp949"))
        == "# 다음 주 가마 점검 안내\n\nTo: <\n\n금요일 오전에 점검합니다.\n"
    )


def test_mail_keeps_the_address_of_a_link():
    mail = 'Content-Type: text/html\n\nJoin <a href="https://meet.example/abc">here</a>.'
    assert markdown_of("a.eml", mail) == "Join here (https://meet.example/abc).\n"


def test_an_output_that_is_only_html_is_kept():
    data = {"text/plain": "<IPython.core.display.HTML object>", "text/html": "<p>Forty bowls</p>"}
    book = json.dumps({"cells": [{"cell_type": "code", "source": "show()", "outputs": [{"data": data}]}]})
    assert "```output\nForty bowls\n```" in markdown_of("a.ipynb", book)
