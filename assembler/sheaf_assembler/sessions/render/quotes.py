"""Writes older events, facts and candidates as quotations, inside a message of Sheaf's own."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date

import regex

from sheaf import v1
from sheaf.contract.events import LANES
from sheaf.text.strings import escape_controls, with_backslashes
from sheaf_assembler.evidence.citations import UNSEEN
from sheaf_assembler.sessions.render.chat_templates import safe_name

FACTS_LABEL = "[Facts about the user]\n"
_EPOCH = date(1970, 1, 1).toordinal()
_LABEL = r"[\[［](?:\d+-\d+-\d+ #|#\d+\]|Summary of|Facts about|Read[A-Z]|LoadMemory)"
_FACT = r"- \(\d+-\d+-\d+\)"
_SPEAKER = r"(?<name>[\w .'@-]{1,70}+)[:：]"
_LABEL_OR_SPEAKER = regex.compile(rf"{UNSEEN}(?:{_LABEL}|{_FACT}|{_SPEAKER})", regex.V1)


def speaker(event: v1.Event) -> str:
    """Never a bare role, which would read as the start of a message."""
    name = safe_name(event.name)
    return name if name and name.lower() not in LANES and event.role != "tool" else f"{event.role} said"


def day_of(event: v1.Event | v1.Fact) -> date:
    return date.fromordinal(_EPOCH + event.create_time.seconds // 86_400)


def run_label(event: v1.Event, session_id: str = "") -> str:
    """`session_id` is given for an event of another session."""
    where = session_id and f" in {escape_controls(session_id).replace(']', ')')}"
    return f"[{day_of(event)} #{event.sequence}{where}]\n"


def later_label(event: v1.Event) -> str:
    """For a run of the same day and session as the label before it."""
    return f"[#{event.sequence}]\n"


def summary_label(first: int, last: int) -> str:
    return f"[Summary of #{first}-{last}; ListEvents has them whole]\n"


def candidate_label(candidate: v1.RetrievedCandidate) -> str:
    if candidate.source == v1.SOURCE_SESSIONS:
        call = f"ReadEvent {candidate.session_id} #{candidate.sequence}"
    elif candidate.source == v1.SOURCE_MEMORY:
        call = f"LoadMemory {candidate.path}"
    else:
        read = candidate.reread.read_document
        call = f"ReadDocument {candidate.path}:{read.start_line or 1}-{read.end_line or 1}"
    return f"[{escape_controls(call)}]\n"


def fact_line(fact: v1.Fact, quoter: Quoter) -> str:
    """The key follows a dash and a date, so that it cannot pass for a role."""
    return quoter.line(f"- ({day_of(fact)}) {fact.key}", fact.text)


def own_message(section: str, text: str) -> v1.Event:
    """In the user's role: quoted text must not speak with the system's authority."""
    return v1.Event(role="user", name=section, content=text.rstrip("\n"))


class Quoter:
    """Puts a backslash before any quoted line that could pass for a label or for another speaker's."""

    def __init__(self, speakers: Iterable[str]) -> None:
        self._speakers = {name.casefold() for name in speakers}

    def escaped(self, text: str) -> str:
        return with_backslashes(text, self._could_pass)

    def line(self, who: str, text: str) -> str:
        # Its first line follows the speaker, so it starts no line.
        return f"{who}: {text if text.isprintable() else self.escaped('>' + text)[1:]}\n"

    def _could_pass(self, text: str, start: int) -> bool:
        if not (match := _LABEL_OR_SPEAKER.match(text, start)):
            return False
        name = (match["name"] or "").strip().casefold()
        return not name or name in self._speakers or name.removesuffix(" said") in LANES
