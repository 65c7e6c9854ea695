"""Opens the ZIP and OLE files that most formats are, within a limit on what they unpack to."""

from __future__ import annotations

from io import BytesIO
from zipfile import ZipFile

from olefile import OleFileIO

from sheaf_indexer.convert.problems import encrypted, past_limit

MAX_UNPACKED_BYTES = 512 << 20
_PASSWORD_RECORD = b"\x2f\x00"


def open_zip(content: bytes) -> ZipFile:
    """A member that holds more than it declares is stopped by the worker's limit on memory."""
    archive = ZipFile(BytesIO(content))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise encrypted()
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise past_limit("it unpacks to more than 512 MiB")
    return archive


def check_ole(content: bytes) -> None:
    """Office keeps an encrypted file in an OLE container, whatever its name."""
    if _is_encrypted(OleFileIO(BytesIO(content))):
        raise encrypted()


def _is_encrypted(container: OleFileIO) -> bool:
    if not container.exists("Workbook"):
        return bool(container.exists("EncryptedPackage"))
    # In an XLS file, the second record says so.
    head = container.openstream("Workbook").read(64)
    return bool(head[4 + int.from_bytes(head[2:4], "little") :].startswith(_PASSWORD_RECORD))
