"""Chooses a file's converter. The name says which, and the first bytes must agree, so text stays text."""

from __future__ import annotations

import re

from sheaf.contract.file_formats import BINARY_FORMATS, TEXT_FORMATS, suffix_of
from sheaf.errors import Reason, SheafError
from sheaf.text.binary import check_is_text
from sheaf_indexer.convert.problems import damaged

ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# A reader looks this far for a PDF's header.
_PDF_HEADER = re.compile(rb".{0,1024}?%PDF-\d\.\d\s+[%\d]", re.DOTALL)
_HTML = re.compile(rb"[^<]{0,100}<(?:!doctype html|html|table|meta|head)\b", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\\0?u\0?(?!0\0?0\0?[0-7])[0-9a-fA-F]")
_SAVE_AS = {"doc": "DOCX", "ppt": "PPTX", "odt": "DOCX", "odp": "PPTX", "ods": "XLSX", "xlsb": "XLSX"}


def format_of(path: str, content: bytes, *, convert: bool) -> str:
    """Empty for a file that is read as it is. Raises for a document that no converter could read."""
    suffix = suffix_of(path)
    if content.startswith(b"%PDF-") or (suffix == "pdf" and _PDF_HEADER.match(content)):
        return "pdf"
    if name := BINARY_FORMATS.get(suffix):
        if content.startswith((ZIP, OLE)) and name != "pdf":
            return name
        _check_is_misnamed_text(path, content)
        # Many web applications export a page with a table under the name of a workbook.
        return "html" if convert and name == "sheets" and _HTML.match(content) else ""
    if suffix in _SAVE_AS and content.startswith((ZIP, OLE)):
        raise SheafError(
            Reason.NOT_TEXT, f"Sheaf does not read .{suffix} files; save it as {_SAVE_AS[suffix]}"
        )
    name = TEXT_FORMATS.get(suffix, "") if convert else ""
    return "" if name == "json" and not _ESCAPE.search(content) else name


def _check_is_misnamed_text(path: str, content: bytes) -> None:
    if path.rpartition("/")[2].startswith("~$"):
        raise SheafError(Reason.NOT_TEXT, "it is the lock file of a document that is open in Office")
    if content.startswith(b"version https://git-lfs"):
        raise SheafError(Reason.NOT_TEXT, "it is only a Git LFS pointer; run `git lfs pull`")
    if content.startswith(b"HWP Document File V"):
        raise SheafError(Reason.NOT_TEXT, "Sheaf does not read HWP 3 or older; save it as HWPX")
    if not content:
        raise damaged("it has no bytes")
    try:
        check_is_text(content)
    except SheafError:
        raise damaged(f"it does not start as a .{suffix_of(path)} file does, which DRM also causes") from None
