"""EPUB books: the chapters in the order of the spine."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from sheaf.text.encoding import decode
from sheaf_indexer.convert import html
from sheaf_indexer.convert.blocks import Block, Heading, Notice
from sheaf_indexer.convert.containers import open_zip
from sheaf_indexer.convert.problems import encrypted

_ENCRYPTION = "META-INF/encryption.xml"
# An HTML parser would take XHTML's `<title/>` or `<script/>` to hold the rest of the chapter.
_SELF_CLOSED = re.compile(r"<(?:title|script|style|a|span|iframe)\b[^<>]*/>")


def epub(content: bytes) -> Iterator[Block]:
    archive = open_zip(content)
    location = (
        fromstring(archive.read("META-INF/container.xml")).findall(".//{*}rootfile")[0].attrib["full-path"]
    )
    package = fromstring(archive.read(location))
    paths = {
        item.get("id"): posixpath.normpath(
            posixpath.join(posixpath.dirname(location), unquote(item.attrib["href"]))
        )
        for item in package.iterfind(".//{*}item")
        if "html" in item.get("media-type", "") and "nav" not in item.get("properties", "").split()
    }
    chapters = [paths[id] for ref in package.iterfind(".//{*}itemref") if (id := ref.get("idref")) in paths]
    if _encrypted_members(archive).intersection(chapters):
        raise encrypted()
    names = set(archive.namelist())
    if missing := len(set(chapters) - names):
        yield Notice("DAMAGED", f"{missing} of its chapters are missing; get a fresh copy")
    texts = [
        html.fragment(_SELF_CLOSED.sub("", decode(archive.read(c)).text)) for c in chapters if c in names
    ]
    texts = [chapter for chapter in texts if chapter.text.strip()]
    title = package.findtext(".//{*}title") or ""
    if texts and not texts[0].text.lstrip().startswith(f"# {title}"):
        yield Heading(title, 1)
    yield from texts


def _encrypted_members(archive: ZipFile) -> set[str]:
    """A free book may list its fonts here."""
    if _ENCRYPTION not in archive.namelist():
        return set()
    listed = fromstring(archive.read(_ENCRYPTION)).iterfind(".//{*}CipherReference")
    return {unquote(reference.get("URI", "")) for reference in listed}
