import datetime

import docx
import pptx
import pytest

from tests.support.converting import markdown_of, prompt_for
from tests.support.folders import issues_of
from tests.support.made.containers import unzipped, zipped
from tests.support.made.hangul import hwp, hwpx
from tests.support.made.office import saved, word, xls, xlsx

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def with_runs(runs, *relationships, **members):
    """A Word document whose one paragraph goes on with these runs."""
    parts = unzipped(word("Otters swim."))
    parts["word/document.xml"] = parts["word/document.xml"].replace(b"</w:r>", b"</w:r>" + runs.encode())
    name, added = "word/_rels/document.xml.rels", "".join(relationships) + "</Relationships>"
    parts[name] = parts[name].replace(b"</Relationships>", added.encode())
    return zipped(parts | {f"word/{member}.xml": content for member, content in members.items()})


def test_word_keeps_headings_lists_and_tables_and_loses_its_running_header():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_heading("Firing", 1)
    document.add_paragraph("Load the kiln", style="List Number")
    document.add_paragraph("Close the door", style="List Number")
    table = document.add_table(3, 2)
    for cell, text in zip(table._cells, ["Ware", "Cone", "Bisque", "06", "", "a|b"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    assert markdown_of("a.docx", saved(document)) == (
        "# Firing\n\n1. Load the kiln\n2. Close the door\n\n"
        "| Ware | Cone |\n|---|---|\n| Bisque | 06 |\n| Bisque | a\\|b |\n"
    )


def test_footnotes_and_text_boxes_stay_in_and_deleted_text_does_not():
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Not in winter.</w:t></w:r></w:p></w:footnote>'
    box = "<w:txbxContent><w:p><w:r><w:t>Mind the weir.</w:t></w:r></w:p></w:txbxContent>"
    content = with_runs(
        '<w:r><w:footnoteReference w:id="2"/></w:r><w:del><w:r><w:delText>Struck out.</w:delText></w:r></w:del>'
        f"<w:r><w:pict><v:shape><v:textbox>{box}</v:textbox></v:shape></w:pict></w:r>",
        f'<Relationship Id="n" Type="{RELATION}/footnotes" Target="footnotes.xml"/>',
        footnotes=f'<w:footnotes xmlns:w="{docx.oxml.ns.nsmap["w"]}">{note}</w:footnotes>',
    )
    expected = ["Otters swim. [footnote 2]", "Mind the weir.", "[footnote 2] Not in winter."]
    assert markdown_of("a.docx", content).strip().split("\n\n") == expected


def test_a_link_to_another_file_is_followed_and_text_that_looks_like_one_is_not(sheaf):
    link = f'<Relationship Id="l" Type="{RELATION}/hyperlink" Target="river map.md" TargetMode="External"/>'
    linking = with_runs('<w:hyperlink r:id="l"><w:r><w:t>Map</w:t></w:r></w:hyperlink>', link)
    sheaf.write(
        {"a.docx": linking, "b.docx": word("[Table 1](draft) [[x]] #tag", "---"), "c.md": "[b](b.docx)"}
    )
    assert [(path, code) for path, _, code in issues_of(sheaf)] == [("a.docx", "BROKEN_LINK")]
    sheaf.write({"river map.md": "The river."})
    assert issues_of(sheaf) == []
    assert sheaf.find("table", filter={"tags": ["tag"]}) == []


def test_a_passage_names_its_slide_and_speaker_notes_stay_in(sheaf):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Spring firing"
    deck.slides.add_slide(deck.slide_layouts[6])
    third = deck.slides.add_slide(deck.slide_layouts[6])
    third.shapes.add_textbox(0, 0, 100, 100).text = "Shelves are stacked."
    third.notes_slide.notes_text_frame.text = "Mention the cracked lid."
    sheaf.write({"a.pptx": saved(deck)})
    passages = sheaf.batch("cracked lid").documents[0].passages
    assert [(p.page, p.heading) for p in passages if "cracked lid" in p.text] == [(3, "Slide 3")]
    assert "] slide 3\n" in prompt_for(sheaf, "cracked lid")


@pytest.mark.parametrize(("name", "make"), [("a.xlsx", xlsx), ("a.xls", xls), ("renamed.xls", xlsx)])
def test_a_row_comes_with_its_sheet_and_the_header_under_the_title(sheaf, name, make):
    rows = [["Offices in 2026"], ["Unit:", "people"], [], ["City", "Staff", "Desks", "Floor"]]
    rows += [[f"Town{n}", 100 + n, n / 10, 1] for n in range(200)]
    sheaf.write({name: make({"Notes": [["None"]], "Empty": [], "Offices": rows})})
    prompt = prompt_for(sheaf, "Town150", 70)
    assert "| City | Staff | Desks | Floor |" in prompt and "| Town150 | 250 | 15 | 1 |" in prompt
    assert {p.heading for p in sheaf.batch("Town150").documents[0].passages} == {"Offices"}


def test_two_tables_on_a_sheet_keep_their_own_headers_and_a_gap_between_rows_starts_none():
    rows = [
        ["City", "Staff"],
        ["Oslo", 3],
        [],
        ["Rome", 4],
        [],
        ["Item", "Due"],
        ["Rent", datetime.date(2026, 2, 7)],
    ]
    assert markdown_of("a.xlsx", xlsx({"S": rows})).split("\n\n")[1:] == [
        "| City | Staff |\n|---|---|\n| Oslo | 3 |\n| Rome | 4 |",
        "| Item | Due |\n|---|---|\n| Rent | 2026-02-07 |\n",
    ]


def test_merged_cells_give_each_row_and_each_column_its_name():
    def merge(book):
        for cells, text in (("A1:A2", "Team"), ("B1:C1", "Sales"), ("A3:A4", "North")):
            book.worksheets()[0].merge_range(cells, text)

    rows = [[], ["", "Q1", "Q2"], ["", 1, 2], ["", 3, 4]]
    table = "| Team | Sales Q1 | Sales Q2 |\n|---|---|---|\n| North | 1 | 2 |\n| North | 3 | 4 |"
    assert table in markdown_of("a.xlsx", xlsx({"S": rows}, merge))


def test_a_sheet_of_over_a_million_cells_and_lines_keeps_its_header(sheaf, monkeypatch):
    monkeypatch.setattr("sheaf_indexer.extract.markdown._MAX_MARKS", 1000)
    sheaf.write({"a.xlsx": xlsx({"S": [list("ABCDEFGH"), *([f"key{n}", *range(7)] for n in range(400))]})})
    assert "| A | B | C |" in prompt_for(sheaf, "key333", 90)


@pytest.mark.parametrize(("name", "make"), [("a.hwp", hwp), ("a.hwpx", hwpx), ("renamed.hwp", hwpx)])
def test_hangul_documents_get_headings_from_their_numbering(name, make):
    content = make(
        [["Ⅰ.", "모집 개요"]],
        ("header", "대외비"),
        "1. 신청 방법",
        "신청서를\t제출한다.",
        ("footNote", "우편은 받지 않는다."),
        "가. 사진",
        "나. 이력서",
        [["구분", "인원"], ["일반", "70명"]],
    )
    assert markdown_of(name, content).strip().split("\n\n") == [
        "## Ⅰ. 모집 개요",
        "#### 1. 신청 방법",
        "신청서를 제출한다.",
        "[footnote] 우편은 받지 않는다.",
        "가. 사진",
        "나. 이력서",
        "| 구분 | 인원 |\n|---|---|\n| 일반 | 70명 |",
    ]


BODY = [["Item", "Cost", "Owner"], ["Taxi", 12, "Lee"], ["Hotel", 90, "Kim"], ["Meal", 20, "Lee"]]


@pytest.mark.parametrize(
    "above",
    [
        [["Expenses"], ["Prepared by", "Kim"], ["Date", "March"], []],
        [["Prepared by", "Kim"]],
        [["Report date", "2026-03-01", "Final"], []],
        [["Ware", "Price", "Stock"], ["Bowl", 1, 2], [], ["Travel"]],
        [[f"Note {letter}"] for letter in "abcdefghij" * 5],
    ],
)
def test_the_header_is_found_under_whatever_stands_above_it(above):
    assert "| Item | Cost | Owner |\n|---|---|---|\n| Taxi |" in markdown_of(
        "a.xlsx", xlsx({"S": above + BODY})
    )


def test_years_name_columns_and_a_missing_value_does_not():
    rows = [*BODY, [], ["Bus", "n/a", "Park"], [], ["Country", 2025, 2026], ["Korea", 51, 52]]
    markdown = markdown_of("a.xlsx", xlsx({"S": rows}))
    assert "| Meal | 20 | Lee |\n| Bus | n/a | Park |\n\n| Country | 2025 | 2026 |\n|---" in markdown


def test_a_sheets_text_boxes_and_comments_stay_in():
    def annotate(book):
        book.worksheets()[1].insert_textbox("F2", "Overdue.")
        book.worksheets()[1].write_comment("B2", "No receipt.")

    markdown = markdown_of("a.xlsx", xlsx({"First": BODY, "Second": BODY}, annotate))
    assert markdown.partition("## Second")[2].endswith("Overdue.\n\nComment on B2: No receipt.\n")


def test_word_keeps_its_title_its_exponents_and_the_columns_that_a_row_skips():
    document = docx.Document()
    document.add_heading("Glazes", 0)
    document.add_paragraph("10").add_run("6").font.superscript = True
    parts = unzipped(saved(document))
    first, second, third = (f"<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>" for text in "ABc")
    rows = f'<w:tr>{first}{second}</w:tr><w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{third}</w:tr>'
    table = f"<w:tbl>{rows}</w:tbl><w:sectPr".encode()
    parts["word/document.xml"] = parts["word/document.xml"].replace(b"<w:sectPr", table)
    assert markdown_of("a.docx", zipped(parts)) == "# Glazes\n\n10^6\n\n| A | B |\n|---|---|\n|  | c |\n"
