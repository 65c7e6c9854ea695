import pytest
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.platypus import PageBreak, Paragraph, Table

from tests.support.converting import converted, markdown_of, prompt_for
from tests.support.folders import places, warnings_of
from tests.support.made.pdfs import STYLES, drawn, flowed, lines, scan

FILLER = "The kiln is loaded from the back, and each shelf is checked before the door is closed. " * 6


def text(words, style="Normal"):
    return Paragraph(words, STYLES[style])


def running(canvas, document):
    canvas.setFont("Helvetica", 9)
    canvas.drawString(72, 810, "Harbour Pottery Handbook")
    canvas.drawString(280, 30, f"Page {document.page} of 3")


def handbook():
    first = [text("Studio handbook", "Title"), text("Firing", "Heading2"), text(FILLER), PageBreak()]
    second = [text("Glazes", "Heading2"), text("Celadon needs a reducing atmosphere. " + FILLER), PageBreak()]
    return flowed([*first, *second, text("Tenmoku runs when it is thick."), text(FILLER)], running)


def test_headings_and_pages_are_found_and_running_text_stays_out():
    assert markdown_of("a.pdf", handbook()).split("\n\n")[:6] == [
        "<!-- page 1 -->",
        "# Studio handbook",
        "## Firing",
        FILLER.strip(),
        "<!-- page 2 -->",
        "## Glazes",
    ]
    assert "Harbour" not in markdown_of("a.pdf", handbook()) and "of 3" not in markdown_of(
        "a.pdf", handbook()
    )


def test_a_passage_names_its_page_and_its_lines_are_those_of_the_markdown(sheaf):
    sheaf.write({"a.pdf": handbook()})
    (document,) = sheaf.batch("tenmoku", max_output_chars=900).documents
    (passage,) = (passage for passage in document.passages if "Tenmoku" in passage.text)
    assert (document.title, passage.page, passage.heading) == ("Studio handbook", 3, "Glazes")
    assert all("<!--" not in passage.text for passage in document.passages)
    assert places(sheaf, "Tenmoku") == [("a.pdf", passage.start_line, 1)]
    assert prompt_for(sheaf, "tenmoku", 40).startswith(
        f"[a.pdf:{passage.start_line}] page 3, Glazes\nTenmoku"
    )


def test_an_empty_page_keeps_its_number_and_text_cannot_pass_for_a_page_mark(sheaf):
    sheaf.write(
        {"a.pdf": drawn(lines("<!-- page 7 -->"), lines(), lines("# An otter", "```", "swims here."))}
    )
    passages = sheaf.batch("otter swims").documents[0].passages
    assert [(p.page, p.heading) for p in passages if "otter" in p.text] == [(3, "")]


@pytest.mark.parametrize("line_by_line", [False, True])
def test_two_columns_are_read_one_after_the_other(line_by_line):
    left = [f"the left column goes on in line {n} and" for n in "abcdef"]
    right = [f"the right column goes on in line {n} and" for n in "abcdef"]

    def draw(canvas):
        cells = [(column, row) for column in range(2) for row in range(6)]
        for column, row in sorted(cells, key=lambda cell: cell[::-1]) if line_by_line else cells:
            lines((left, right)[column][row], left=72 + 240 * column, top=680 - 14 * row)(canvas)

    assert " ".join(left + right) in markdown_of("a.pdf", drawn(draw))


def test_a_row_on_a_later_page_comes_with_the_header(sheaf):
    rows = [["City", "Staff", "Desks"], *([f"Town{n}", str(100 + n), str(n)] for n in range(90))]
    sheaf.write({"a.pdf": flowed([Table(rows)])})
    prompt = prompt_for(sheaf, "Town85", 70)
    assert "| City | Staff | Desks |" in prompt and "| Town85 | 185 | 85 |" in prompt
    assert "page 3" in prompt and "page 1" not in prompt


def test_a_cell_of_several_lines_stays_one_cell():
    long = "Fire slowly to nine hundred degrees and hold it there for twenty minutes before cooling"
    rows = [["Ware", "Schedule", "Cone"], ["Bisque", text(long), "06"], ["Glaze", text(long), "10"]]
    assert f"| Glaze | {long} | 10 |" in markdown_of("a.pdf", flowed([Table(rows, [70, 150, 50])]))


def test_a_hyphen_at_a_line_end_goes_unless_the_document_writes_it_elsewhere():
    page = lines(
        "We want a well-known and tried glaze for the pot-",
        "tery of the old harbour, which is a well-",
        "known place.",
    )
    assert "for the pottery of the old harbour, which is a well-known place." in markdown_of(
        "a.pdf", drawn(page)
    )


def test_korean_words_that_a_line_end_broke_are_joined():
    pdfmetrics.registerFont(UnicodeCIDFont("HYSMyeongJo-Medium"))
    broken = [
        "휴가를 쓰려는 직원은 사흘 전까지 팀장에게 신청서",
        "를 내야 하며 승인을 받은 뒤에만 자리를 비울 수가 ",
        "있다.",
    ]
    assert "신청서를 내야 하며 승인을 받은 뒤에만 자리를 비울 수가 있다." in markdown_of(
        "a.pdf", drawn(lines(*broken, font="HYSMyeongJo-Medium"))
    )


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_turned_text_reads_as_upright_text_does(degrees):
    def draw(canvas):
        canvas.translate(306, 396)
        canvas.rotate(degrees)
        lines("The otter swims down the river and", "then it climbs out on the far bank.", left=-100, top=0)(
            canvas
        )

    assert "down the river and then it climbs" in markdown_of("a.pdf", drawn(draw))


def test_what_was_filled_into_a_form_is_read():
    def draw(canvas):
        lines("Applicant:")(canvas)
        canvas.acroForm.textfield(name="who", value="Harbour Pottery", x=160, y=670, width=200, height=20)

    assert "Harbour Pottery" in markdown_of("a.pdf", drawn(draw))


def test_lines_that_differ_only_in_their_numbers_are_no_running_header():
    pages = [
        lines(f"Invoice {n} is paid.", "", "", "", "Thank you for the order.", top=750) for n in range(1, 9)
    ]
    assert markdown_of("a.pdf", drawn(*pages)).count("is paid.") == 8


def test_scanned_pages_are_named_in_a_warning(sheaf):
    content = drawn(lines("An otter swims."), scan, lines(), scan, scan, scan)
    assert converted("a.pdf", content).warnings[0][1].startswith("pages 2, 4-6 are scanned")
    assert "run OCR" in sheaf.write({"a.pdf": content}).results[0].message
    assert warnings_of(sheaf) == [("a.pdf", "SCANNED_PAGES")]
    assert sheaf.find("otter") == ["a.pdf"]


def test_a_header_that_a_table_repeats_and_its_small_numbers_are_no_running_text():
    rows = [["Item", "Count"], *([f"Part{n}", str(n % 3 + 1)] for n in range(90))]
    markdown = markdown_of("a.pdf", flowed([Table(rows, repeatRows=1)]))
    assert markdown.count("| Item | Count |") == markdown.count("<!-- page") == 3
    assert all(f"| {name} | {count} |" in markdown for name, count in rows)


def test_what_only_looks_like_running_text_stays():
    def page(number):
        def draw(canvas):
            lines("Risks", size=28, top=750)(canvas)
            lines(f"Invoice No. {1040 + number}", top=715)(canvas)
            lines("The kiln is loaded from the back, shelf by shelf.", top=400)(canvas)
            lines("Total due: 500 USD", top=40)(canvas)
            canvas.rotate(90)
            lines("Turned label", left=300, top=-300)(canvas)

        return draw

    markdown = markdown_of("a.pdf", drawn(*map(page, range(3))))
    counts = [markdown.count(text) for text in ("# Risks", "Invoice No.", "Turned label", "Total due")]
    assert counts == [3, 3, 3, 1]


def test_a_new_table_that_opens_a_page_keeps_its_own_header():
    first = Table([["Ware", "Price", "Stock"], ["Bowl", "10", "20"], ["Cup", "5", "30"]])
    second = Table([["Country", "2025", "2026"], ["Korea", "51", "52"], ["Japan", "125", "124"]])
    assert "<!-- page 2 -->\n\n| Country |" in markdown_of("a.pdf", flowed([first, PageBreak(), second]))


def test_an_exponent_does_not_join_its_number():
    assert "10^6 times" in markdown_of("a.pdf", flowed([text("It is 10<super>6</super> times as strong.")]))
