"""Mail, as EML and as Outlook's MSG: its headers, its body and its attachments."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from email import message_from_binary_file, policy
from email.message import MIMEPart
from email.parser import HeaderParser
from io import BytesIO

from oxmsg import Message

from sheaf.errors import SheafError, quoted
from sheaf.text.encoding import decode, decode_as
from sheaf_indexer.convert import html
from sheaf_indexer.convert.blocks import Block, Heading, Notice, Page, Paragraph
from sheaf_indexer.convert.markdown import one_line
from sheaf_indexer.convert.problems import encrypted
from sheaf_indexer.model.media import is_media

# From an attachment's name and bytes.
Attached = Callable[[str, bytes], list[Block]]

_ENCRYPTED_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
# Mail programs name a character set and write its superset.
_SUPERSETS = {"euc_kr": "cp949", "gb2312": "gb18030", "shift_jis": "cp932", "iso8859-1": "cp1252"}
_NARROW_KOREAN = re.compile(r"=\?(?:euc-kr|ks_c_5601-1987)\?", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\r?\n\s*\n")


def eml(content: bytes, text: str, attached: Attached) -> Iterator[Block]:
    """`text` is the start of the file as text, since some programs write headers in a code page without saying so."""
    source = BytesIO(content.removeprefix(codecs.BOM_UTF8).lstrip())
    message = message_from_binary_file(source, policy=policy.default)
    if message.get_content_type() in _ENCRYPTED_TYPES:
        raise encrypted()
    if message.get_content_maintype() == "multipart" and not message.is_multipart():
        del message["Content-Type"]  # its boundary never appears
    written = HeaderParser().parsestr(text.lstrip())
    yield from _opening({name: written.get(name, "") for name in ("Subject", "From", "To", "Cc", "Date")})
    bodies = {kind: message.get_body((kind,)) for kind in ("plain", "html")}
    yield from _body(*(_text(part) if part else "" for part in bodies.values()))
    yield from _attachments(_other_parts(message, list(bodies.values())), attached)


def outlook(content: bytes, attached: Attached) -> Iterator[Block]:
    message = Message.load(content)
    if message.message_class.upper() == "IPM.NOTE.SMIME":
        raise encrypted()
    recipients = ", ".join(
        " ".join(dict.fromkeys([to.name, to.email_address])) for to in message.recipients if to.name
    )
    sent = f"{message.sent_date:%Y-%m-%d %H:%M} UTC" if message.sent_date else ""
    yield from _opening(
        {"Subject": message.subject, "From": message.sender or "", "To": recipients, "Date": sent}
    )
    yield from _body(message.body or "", message.html_body or "")
    files = ((file.file_name or "message", file.file_bytes or b"") for file in message.attachments)
    yield from _attachments(files, attached)


def paragraphs(text: str) -> Iterator[Block]:
    return map(Paragraph, _BLANK_LINE.split(text))


def _opening(headers: dict[str, str]) -> Iterator[Block]:
    # Each is read as free text, so that a malformed address is no error.
    unfolded = {name: _NARROW_KOREAN.sub("=?cp949?", one_line(value)) for name, value in headers.items()}
    decoded = {
        name: str(policy.default.header_factory("Comments", value)) for name, value in unfolded.items()
    }
    yield Heading(decoded.pop("Subject"), 1)
    yield Paragraph("\n".join(f"{name}: {value}" for name, value in decoded.items() if value))


def _body(plain: str, marked_up: str) -> Iterator[Block]:
    """HTML keeps the tables, and its plain twin is often only a note that it exists."""
    if plain.lstrip().startswith("-----BEGIN PGP MESSAGE-----"):
        raise encrypted()
    converted = html.fragment(marked_up, spells_addresses=True)
    return iter([converted]) if converted.text.strip() else paragraphs(plain)


def _text(part: MIMEPart) -> str:
    data = _payload(part)
    try:
        charset = codecs.lookup(part.get_content_charset() or "ascii").name
    except LookupError:
        charset = "ascii"
    return decode(data).text if charset == "ascii" else decode_as(data, _SUPERSETS.get(charset, charset))


def _payload(part: MIMEPart) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _other_parts(part: MIMEPart, bodies: list[MIMEPart | None]) -> Iterator[tuple[str, bytes]]:
    if part.get_content_type() == "message/rfc822":
        yield part.get_filename() or "message.eml", part.get_content().as_bytes()
    elif part.is_multipart():
        for inner in part.iter_parts():
            yield from _other_parts(inner, bodies)
    elif all(part is not body for body in bodies):
        if name := part.get_filename():
            yield name, b"" if is_media(name) else _payload(part)
        elif part.get_content_type() in ("text/plain", "text/html"):
            yield f"text.{'html' if 'html' in part.get_content_type() else 'txt'}", _text(part).encode()


def _attachments(files: Iterable[tuple[str, bytes]], attached: Attached) -> Iterator[Block]:
    for name, content in files:
        if is_media(name) or name.endswith((".p7s", ".asc")):
            continue
        yield Heading(f"Attachment: {name}", 2)
        try:
            blocks = attached(name, content)
        except SheafError as error:
            blocks = [Notice("ATTACHMENT", error.message)]
        for block in blocks:
            if isinstance(block, Notice):
                yield Notice("ATTACHMENT", f"its attachment {quoted(name)}: {block.message}")
            elif not isinstance(block, Page):
                yield block._replace(level=block.level + 2) if isinstance(block, Heading) else block
