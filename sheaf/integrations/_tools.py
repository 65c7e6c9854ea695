"""Sheaf's tools as functions, whose signatures and docstrings the frameworks show to a model."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from sheaf.client.asynchronous import off_the_loop
from sheaf.client.session import Session
from sheaf.contract.batch_notes import corrections_note
from sheaf.contract.blocks import carried_text
from sheaf.contract.events import searchable_text
from sheaf.errors import Reason, SheafError
from sheaf.integrations._handles import AnyClient, AnySession, blocking_client, blocking_session
from sheaf.text.strings import char_count, first_chars, line_ends

Function = Callable[..., Awaitable[str]]

_CHARS_A_TOKEN = 3
_MOST_MATCHES = 20
# A model can mend these by calling otherwise. Any other failure is the program's to handle.
_MISTAKES = (
    Reason.TOPIC_REQUIRED,
    Reason.INVALID_ARGUMENT,
    Reason.INVALID_PATH,
    Reason.LIMIT_EXCEEDED,
    Reason.DOCUMENT_NOT_FOUND,
    Reason.EVENT_NOT_FOUND,
)


def functions(client: AnyClient, session: AnySession | None, max_tokens: int) -> list[Function]:
    sheaf = blocking_client(client)

    async def collect_context(question: str) -> str:
        """Use this first to answer from the documents. Returns verbatim passages, each after its path and lines.

        Args:
            question: A question that stands alone, or keywords.
        """

        def collect() -> str:
            batch = next(sheaf.collect(question, format="prompt", max_tokens=max_tokens))
            return (batch.prompt or "Nothing matches.") + corrections_note(batch.batch)

        return await off_the_loop(lambda: answered(collect))

    async def read(path: str, start_line: int = 1) -> str:
        """Use this to see more of a document than a passage shows.

        Args:
            path: The document's path.
            start_line: The first line to show.
        """

        def page() -> str:
            reply = sheaf.read(path, start_line=start_line, max_chars=_CHARS_A_TOKEN * max_tokens)
            last = reply.start_line + line_ends(reply.content.rstrip("\r\n"))
            return f"[{reply.path}:{reply.start_line}-{last}] of {reply.total_lines} lines\n{reply.content}"

        return await off_the_loop(lambda: answered(page))

    async def search(text: str) -> str:
        """Use this to find where an exact string occurs, such as an identifier. It ignores case.

        Args:
            text: The string, which is not a pattern.
        """

        def matches() -> str:
            reply = sheaf.search(
                text, max_results=_MOST_MATCHES, max_chars=max(_CHARS_A_TOKEN * max_tokens, 2000)
            )
            lines = [f"[{match.path}:{match.line}] {match.text}" for match in reply.matches]
            return "\n".join(lines + ["There are more."] * bool(reply.page.next_cursor)) or "Nothing matches."

        return await off_the_loop(lambda: answered(matches))

    async def session_read(sequence: int, offset: int = 0) -> str:
        assert session
        return await off_the_loop(lambda: reopened(blocking_session(session), sequence, offset, max_tokens))

    session_read.__doc__ = SESSION_READ
    return [collect_context, read, search, *([session_read] if session else [])]


SESSION_READ = """Use this to read a part of this conversation that has the mark [cut: ReadEvent N].

Args:
    sequence: The N of the mark.
    offset: The offset that stands before the mark, if there is one.
"""


def reopened(session: Session, sequence: int, offset: int, max_tokens: int) -> str:
    """The text of an event's blocks, such as a document's, follows its content."""

    def page() -> str:
        event = session._whole_event(sequence)
        text = "\n".join(filter(None, [searchable_text(event), carried_text(event)]))
        rest = text[len(first_chars(text, offset)) :]
        shown = first_chars(rest, _CHARS_A_TOKEN * max_tokens)
        return shown if shown == rest else f"{shown}\n… more at offset {offset + char_count(shown)}"

    return answered(page)


def answered(call: Callable[[], str]) -> str:
    try:
        return call()
    except SheafError as error:
        if error.reason not in _MISTAKES:
            raise
        return str(error)
