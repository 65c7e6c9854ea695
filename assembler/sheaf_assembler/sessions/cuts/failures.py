"""Whether a line of a tool's output says that something went wrong. The words are English and Korean."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import cache
from typing import NamedTuple


class Severity(IntEnum):
    NONE, WARNING, TROUBLE, FAILURE = range(4)


class _Patterns(NamedTuple):
    # A quick test that any of the others may match.
    hint: re.Pattern[str]
    failure: re.Pattern[str]
    trouble: re.Pattern[str]
    warning: re.Pattern[str]
    success: re.Pattern[str]
    constant: re.Pattern[str]


def severity_of(line: str, *, is_log: bool) -> Severity:
    """Prose and source code talk of failures that have not happened, so there only a log's own forms count."""
    patterns = _patterns()
    if not patterns.hint.search(line.lower()) or patterns.success.search(line):
        return Severity.NONE
    if patterns.failure.search(line):
        return Severity.FAILURE
    if not is_log:
        return Severity.NONE
    words = patterns.constant.sub(" ", line).lower()
    if patterns.trouble.search(words):
        return Severity.TROUBLE
    return Severity.WARNING if patterns.warning.search(words) else Severity.NONE


@cache
def _patterns() -> _Patterns:
    # Not in a path or a module's name, not counted as none, and not a key with nothing under it.
    before = r"(?<![\w./-])(?<!\b0 )(?<!\bno )"
    after = r"""(?![\w/]|\.\w)(?!["']?\s*[:=]\s*(?:null|none|nil|false|0\b|""|\[\]|\{\}))"""
    status = r"""(?:http/[\d.]+"? |status(?:_?code)?"?[=: ]+|\b(?:get|post|put|patch|delete) \S+ )"""
    troubles = (
        "errors?|fail(?:ed|ures?|ing|s)?|fatal|exception|denied|refused|rejected|timed out|abort(?:ed|ing)?|killed"
        "|crash(?:ed)?|corrupt(?:ed)?|cannot|can't|could not|unable|invalid|not found|no such|out of memory|deadlock"
        "|unreachable|unexpected(?:ly)?|undefined reference"
    )
    korean = "오류|에러|실패|예외|거부|장애"
    return _Patterns(
        hint=re.compile(
            "err|fa[ti]|crit|severe|panic|trace|caused|fault|exce|den|ref|rej|timed|abort|kill|crash|corrupt|can|could"
            rf"|un[aerd]|invalid|no[t ]|memory|deadlock|warn|deprecat|\b[45]\d\d\b|^e  |[✗✘✕●]|경고|{korean}"
        ),
        failure=re.compile(
            r"\b(?:ERROR|ERR!|FATAL|CRITICAL|SEVERE|PANIC|FAIL(?:ED|URE)?|Traceback|Caused by|Segmentation fault)\b"
            r"|(?:Error|Exception):(?!\s*$)|^[\w.$]*(?:Error|Exception)$"
            r"|(?:^|[:\]] )(?:fatal )?(?:error|fatal|panic)(?:\[\w+\]| \w+\d)?: |panicked at"
            r"""|^E {2,}\S|^\s*(?:not ok|[✗✘✕●])\s|(?:level|severity|status)"?[=:] ?"?(?:error|fatal|critical|fail)"""
            rf"|(?i:{status})5\d\d\b"
        ),
        trouble=re.compile(rf"{before}(?:{troubles}){after}|{status}4\d\d\b|{korean}"),
        warning=re.compile(rf"{before}(?:warn(?:ings?)?|deprecated){after}|warning:|경고"),
        success=re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok$|^\s*(?:ok|[✓✔])\s"),
        # As in NOT_FOUND.
        constant=re.compile(r"(?<=[A-Z])_(?=[A-Z])"),
    )
