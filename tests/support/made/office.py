"""Word, PowerPoint and Excel files."""

from io import BytesIO

import docx
import xlsxwriter
import xlwt

from tests.support.made.containers import ole

# What Office writes in place of a ZIP file when it has a password.
ENCRYPTED = ole({"EncryptionInfo": b"\x04\x00\x04\x00", "EncryptedPackage": bytes(100)})


def saved(document) -> bytes:
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def word(*paragraphs: str) -> bytes:
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return saved(document)


def xlsx(sheets: dict[str, list[list]], then=lambda book: None) -> bytes:
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        then(book)
    return file.getvalue()


def xls(sheets: dict[str, list[list]]) -> bytes:
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for number, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(number, column, value)
    return saved(book)
