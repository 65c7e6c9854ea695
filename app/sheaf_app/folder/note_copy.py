"""Copies a memory note into the folder, where its owner can read it."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from sheaf import v1
from sheaf.contract.arguments import checked_path
from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf.errors import Reason, SheafError
from sheaf.rpc.channel import Channel
from sheaf_indexer.extract.pipeline import is_memory_note
from sheaf_indexer.model.document import is_markdown

_ATTEMPTS = 5


def copy_note(assembler: Channel, collection: str, root: Path, written: v1.MemoryWrite) -> None:
    """Marks `written` as failed if the copy cannot be made."""
    if written.status != v1.WRITE_STATUS_WRITTEN:
        return
    request = v1.LoadMemoryRequest(
        collection=collection, memory_path=written.path, quiet=True, include_note=True
    )
    try:
        copied = None
        # Another walk may store a newer note between the load and the copy.
        for _ in range(_ATTEMPTS):
            if (text := assembler.call(request, v1.LoadMemoryResponse).note) == copied:
                return
            _write(root, written.path, copied := text)
    except SheafError as error:
        written.status, written.reason = v1.WRITE_STATUS_FAILED, error.reason
    except OSError:
        written.status, written.reason = v1.WRITE_STATUS_FAILED, Reason.UNWRITABLE


def _write(root: Path, path: str, text: str) -> None:
    target = root / os.fsdecode(checked_path(path).encode())
    if (
        not is_markdown(path)
        or target.is_symlink()
        or not Path(os.path.realpath(target)).is_relative_to(root)
    ):
        raise SheafError(Reason.INVALID_PATH, "a note in a folder is a Markdown file inside that folder")
    if target.exists() and not (
        target.is_file() and target.stat().st_size <= MAX_TEXT_BYTES and is_memory_note(target.read_bytes())
    ):
        raise SheafError(Reason.NOT_A_MEMORY_NOTE, "another file is there")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".sheaf-{secrets.token_hex(6)}")
    try:
        with partial.open("xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
