"""Why a file cannot be converted. Whatever gives no text is `NOT_TEXT`, and the message names the cause."""

from __future__ import annotations

from sheaf.errors import Reason, SheafError, missing_extra
from sheaf.text.strings import escape_controls, shortened


def damaged(cause: str) -> SheafError:
    advice = "get a fresh copy, or open it and save it again"
    return SheafError(Reason.NOT_TEXT, f"it is damaged ({escape_controls(shortened(cause, 120))}); {advice}")


def encrypted() -> SheafError:
    return SheafError(Reason.NOT_TEXT, "it is encrypted; save a copy without the password or protection")


def past_limit(problem: str) -> SheafError:
    return SheafError(Reason.LIMIT_EXCEEDED, f"{problem}; split it")


def too_much_text() -> SheafError:
    return past_limit("its text is longer than the 8 MiB that a document may have")


def needs_extra() -> SheafError:
    return SheafError(Reason.NOT_TEXT, missing_extra("reading it", "documents").message)
