"""What a file's name says: whether it is converted, how large it may be, and what its pages are called."""

from __future__ import annotations

from sheaf.errors import Reason, SheafError

MAX_TEXT_BYTES = 8 << 20
MAX_CONVERTED_BYTES = 128 << 20

# By suffix, the name of the converter. These are always converted.
BINARY_FORMATS = {
    "pdf": "pdf",
    **dict.fromkeys(("docx", "docm"), "word"),
    **dict.fromkeys(("pptx", "pptm"), "slides"),
    **dict.fromkeys(("xlsx", "xlsm", "xls"), "sheets"),
    **dict.fromkeys(("hwp", "hwpx"), "hangul"),
    "epub": "epub",
    "msg": "outlook",
}
# These are text already, and are converted on request.
TEXT_FORMATS = {
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    "ipynb": "notebook",
    "eml": "mail",
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
}


def suffix_of(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def depends_on_convert(path: str) -> bool:
    """A workbook's name may hide a web page."""
    suffix = suffix_of(path)
    return suffix in TEXT_FORMATS or BINARY_FORMATS.get(suffix) == "sheets"


def becomes_markdown(path: str, *, convert: bool) -> bool:
    """JSON stays JSON, and so has no pictures or markup to lose."""
    suffix = suffix_of(path)
    return suffix in BINARY_FORMATS or (convert and TEXT_FORMATS.get(suffix, "json") != "json")


def size_problem(path: str, size: int, *, convert: bool) -> SheafError | None:
    if size <= MAX_TEXT_BYTES:
        return None
    if not becomes_markdown(path, convert=convert):
        limit = "a document may have 8 MiB"
    elif size > MAX_CONVERTED_BYTES:
        limit = "a file that is converted may have 128 MiB"
    else:
        return None
    return SheafError(Reason.LIMIT_EXCEEDED, f"it has {size:,} bytes, and {limit}; split it")


def page_and_place(path: str, page: int, place: str) -> str:
    """As a citation gives them: "page 3, Results"."""
    if not page:
        return place
    unit = "slide" if BINARY_FORMATS.get(suffix_of(path)) == "slides" else "page"
    return f"{unit} {page}, {place}" if place else f"{unit} {page}"
