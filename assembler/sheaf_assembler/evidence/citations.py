"""Source labels in a prompt, and keeping a document's text from passing for one."""

from __future__ import annotations

import regex

from sheaf.internal.v1 import EvidenceDocument
from sheaf.text.strings import escape_controls, with_backslashes

# For `regex.V1`: what may stand unseen at the start of a line.
UNSEEN = r"[[\s\p{C}\p{M}\p{Default_Ignorable_Code_Point}]--[\n\r]]{0,2000}+"
# A line that opens with a bracket and goes on to `:` and a number.
_LIKE_A_LABEL = regex.compile(
    rf"{UNSEEN}[\[［⟦﹇][^\n\r]{{0,4000}}?[:：][ \p{{Cf}}]*+\d[\d\p{{Pd}} \p{{Cf}}]*+[\]］⟧﹈]", regex.V1
)


def doc_hash(document: EvidenceDocument) -> str:
    return document.sha256.hex()[:12]


def label(path: str, start_line: int, end_line: int, heading: str = "") -> str:
    lines = f"{start_line}" if start_line == end_line else f"{start_line}-{end_line}"
    return escape_controls(f"[{path}:{lines}] {escaped(heading)}".rstrip())


def escaped(text: str) -> str:
    """`text` with a backslash before each line that could be read as a label."""
    return with_backslashes(text, _LIKE_A_LABEL.match) if ":" in text or "：" in text else text
