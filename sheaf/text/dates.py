"""Finds dates however they are written, and gives each as the terms `2026-02-07` and `2026-02`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "jan january januar jänner janvier enero gennaio janeiro januari",
    "feb february februar février febrero febbraio fevereiro februari",
    "mar march märz mars marzo março maart",
    "apr april avril abril aprile",
    "may mai mayo maggio maio mei",
    "jun june juni juin junio giugno junho",
    "jul july juli juillet julio luglio julho",
    "aug august août agosto augustus",
    "sep sept september septembre septiembre settembre setembro",
    "oct okt october oktober octobre octubre ottobre outubro",
    "nov november novembre noviembre novembro",
    "dec dez december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_YEAR = re.compile(r"[12](?<!\d.)\d\d\d(?!\d)")
_AFTER_YEAR = re.compile(
    r"([-/.]) ?(?P<month>\d\d?)(?:\1 ?(?P<day>\d\d?)|(?<=-\d\d))(?!\d)"
    r"| ?[년年] ?(?P<cjk_month>\d\d?) ?[월月](?: ?(?P<cjk_day>\d\d?) ?[일日号])?"
)
# These are read backwards from the year, so that each is tried in one place only.
_NUMBERS_BEFORE = re.compile(r"([-/.])(\d\d?)\1(\d\d?)(?![\d.])")
_DAY = r"(?:ts|dn|dr|ht|re|\.)?(\d\d?)(?!\d)"
_NAME_BEFORE = re.compile(
    rf"\s(?:fo |ed )?,?(?:{_DAY}\s)?\.?([^\W\d_]{{3,10}})(?![^\W_])(?:\s(?:fo |ed )?{_DAY})?"
)
_REACH = 32
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
TERM = re.compile(r"[12]\d{3}-\d\d(?:-\d\d)?")


class Date(NamedTuple):
    start: int
    end: int
    terms: list[str]


def dates_in(text: str) -> Iterator[Date]:
    """Where the order of day and month is open, as in 7/2/2026, a date has the terms of both readings."""
    for year in _YEAR.finditer(text):
        start, end = year.span()
        if after := _AFTER_YEAR.match(text, end):
            end = after.end()
            readings = [(after["month"] or after["cjk_month"], after["day"] or after["cjk_day"])]
        else:
            length, readings = _before(text[max(start - _REACH, 0) : start][::-1])
            start -= length
        if terms := [term for month, day in readings for term in _terms(year[0], int(month), int(day or 0))]:
            yield Date(start, end, terms)


def date_terms(text: str) -> list[str]:
    # Most texts have no year, and this says so five times faster than the pattern does.
    if text.isascii() and b"0000" not in text.encode().translate(_ZEROS):
        return []
    return [term for date in dates_in(text) for term in date.terms]


def _before(backwards: str) -> tuple[int, list[tuple[str, str]]]:
    """How many characters before the year belong to its date, and each reading's month and day."""
    if numbers := _NUMBERS_BEFORE.match(backwards):
        second, first = numbers[2][::-1], numbers[3][::-1]
        return numbers.end(), [(second, first)] + [(first, second)] * (numbers[1] != "." and first != second)
    if (named := _NAME_BEFORE.match(backwards)) and (month := _MONTHS.get(named[2][::-1].lower())):
        return named.end(), [(str(month), (named[1] or named[3] or "")[::-1])]
    return 0, []


def _terms(year: str, month: int, day: int) -> list[str]:
    if not (1 <= month <= 12 and day <= 31):
        return []
    return [f"{year}-{month:02}", f"{year}-{month:02}-{day:02}"][: 1 + bool(day)]
