"""Says what an extra that is not installed would do for a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sheaf.contract.file_formats import becomes_markdown, suffix_of
from sheaf.errors import install_advice
from sheaf.text.strings import counted
from sheaf_app.folder.scanner import Scan
from sheaf_indexer import extras
from sheaf_indexer.model.source_files import grammar_of

_GAINS = {
    extras.DOCUMENTS: "as text with their headings, tables and pages",
    extras.CODE: "by their functions and classes",
}


def extra_hints(missing: Sequence[str], scan: Scan) -> list[str]:
    hints = []
    for extra in _GAINS.keys() & missing:
        paths = [path for path, found in scan.files.items() if _helps(extra, path, found.convert)]
        if paths:
            kinds = ", ".join(f".{suffix}" for suffix, _ in Counter(map(suffix_of, paths)).most_common(6))
            hints.append(
                f"the extra sheaf-context[{extra}] would read {counted(len(paths), 'file')} ({kinds}) {_GAINS[extra]}; "
                f"{install_advice(extra)}"
            )
    return sorted(hints, reverse=True)


def _helps(extra: str, path: str, convert: bool) -> bool:
    if extra == extras.CODE:
        return bool(grammar_of(path))
    # This leaves JSON out, most of which has no escapes.
    return becomes_markdown(path, convert=convert)
