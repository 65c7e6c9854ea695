"""Finds the period that a question names, such as "last week" or "3월에", in English or Korean. Days are UTC's.

Date libraries give a moment where a period is needed, take "we" for Wednesday, and cost as much as a whole view.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf.ranking.model import MODEL, Floats
from sheaf.text.dates import dates_in
from sheaf.text.scripts import normalised

_DAY_MICROSECONDS = 86_400 * 10**6
_EPOCH = date(1970, 1, 1)
_WEIGHTS = MODEL["period"]
# The first day, and the day after the last.
_Days = tuple[date, date]


class Period(NamedTuple):
    # In microseconds. The end is exclusive.
    start: int
    end: int
    # Until then it counts for less: people say "last week" of three days ago, and tell of a weekend on Monday.
    lingers_until: int
    # As the question has it.
    phrase: str
    # Whether the phrase means other days whenever it is said, as "yesterday" does and "March" hardly.
    is_relative: bool

    @property
    def reach(self) -> tuple[int, int]:
        """With a margin for the speaker's time zone."""
        margin = int(_WEIGHTS["margin_days"] * _DAY_MICROSECONDS)
        return self.start - margin, max(self.end + margin, self.lingers_until)

    def factors(self, times: NDArray[np.int64]) -> Floats:
        """For the scores of events at those times."""
        return np.interp(self.closeness(times), (0, 1), (_WEIGHTS["outside"], 1))

    def closeness(self, times: NDArray[np.int64]) -> Floats:
        """1 inside it, less within its reach, and 0 beyond."""
        first, last = self.reach
        beside = _WEIGHTS["beside"] * ((times >= first) & (times < last))
        return np.where((times >= self.start) & (times < self.end), 1.0, beside)


def _numbered(names: str, first: int = 0) -> dict[str, int]:
    return {name: n for n, group in enumerate(names.split(), first) for name in group.split("/")}


_MONTHS = _numbered(
    "january/jan february/feb march/mar april/apr may june/jun july/jul august/aug september/sep/sept"
    " october/oct november/nov"
    " december/dec",
    1,
)
_WEEKDAYS = _numbered(
    "monday/월요일 tuesday/화요일 wednesday/수요일 thursday/목요일 friday/금요일 saturday/토요일 sunday/일요일"
)
_COUNTS = _numbered(
    "a/one/한/일 two/couple/두/이 three/few/several/세/석/삼/몇 four/네 five/다섯 six/여섯"
    " seven eight nine ten eleven twelve",
    1,
)
_KOREAN_DAYS = {"하루": 1, "이틀": 2, "사흘": 3, "며칠": 3, "나흘": 4, "열흘": 10, "보름": 15}
_UNIT_DAYS = {
    "day": 1,
    "일": 1,
    "week": 7,
    "주": 7,
    "month": 30,
    "달": 30,
    "개월": 30,
    "year": 365,
    "년": 365,
    "해": 365,
}
_DAYS_BACK = _numbered(
    "today/tonight/morning/오늘 yesterday/night/어제/어젯밤/지난밤/어저께 before/그제/그저께/엊그제"
)
_STEPS_BACK = _numbered("this/이번/올/금 last/past/previous/지난/저번/작 지지난/저저번/재작")


def _any(names: dict[str, int]) -> str:
    return "|".join(sorted(names, key=len, reverse=True))


def _calendar(today: date, unit_days: int, back: int) -> _Days:
    """The week, month or year that is so many before today's."""
    if unit_days == 365:
        return date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    if unit_days == 30:
        months = today.year * 12 + today.month - 1 - back
        return _month(months // 12, months % 12 + 1)
    start = today - timedelta(today.weekday() + 7 * back)
    return start, start + timedelta(7)


def _month(year: int, month: int, day: int = 0) -> _Days:
    if day:
        return date(year, month, day), date(year, month, day) + timedelta(1)
    return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)


def _length(match: re.Match[str]) -> tuple[int, int]:
    """In days, and its unit's."""
    if days := match["days"]:
        return _KOREAN_DAYS[days], 1
    count, unit = match["count"], _UNIT_DAYS[match["unit"]]
    return unit * (int(count) if count.isdigit() else _COUNTS[count]), unit


def _ago(match: re.Match[str], today: date) -> _Days:
    days, unit = _length(match)
    is_vague = re.search("couple|few|several|몇|며칠", match[0]) is not None
    day, slack = today - timedelta(days), timedelta(unit // 2 + unit * is_vague)
    return day - slack, day + slack + timedelta(1)


def _up_to_today(match: re.Match[str], today: date) -> _Days:
    return today - timedelta(_length(match)[0]), today + timedelta(1)


def _named_month(match: re.Match[str], today: date) -> _Days:
    """The newest such month or day that has begun, unless the year is named."""
    found = match.groupdict()
    month = _MONTHS.get(found["month"]) or int(found["month"])
    day = int(found["day"] or found.get("day_before") or 0)
    year = today.year - ((month, day) > (today.month, today.day))
    if step := found["year"]:
        year = today.year - _STEPS_BACK[step]
    elif found.get("word") == "last" and month == today.month:
        year = today.year - 1
    return _month(year, month, day)


def _weekday(match: re.Match[str], today: date) -> _Days:
    """The newest one before today. A weekend is over by then."""
    name = match["name"]
    is_weekend = name not in _WEEKDAYS
    last = today - timedelta((today.weekday() - _WEEKDAYS.get(name, 6) - 1) % 7 + 1)
    if step := match["week"] or match["week_after"]:
        last = _calendar(today, 7, _STEPS_BACK[step])[0] + timedelta(_WEEKDAYS.get(name, 6))
    return last - timedelta(is_weekend), last + timedelta(1)


def _stepped(match: re.Match[str], today: date) -> _Days:
    unit = _UNIT_DAYS[match["unit"]]
    if match["the"] or match["step"] == "past":
        return today - timedelta(unit), today + timedelta(1)
    return _calendar(today, unit, _STEPS_BACK[match["step"]])


def _before_last(match: re.Match[str], today: date) -> _Days:
    return _calendar(today, _UNIT_DAYS[match["unit"]], 2)


def _day(match: re.Match[str], today: date) -> _Days:
    day = today - timedelta(_DAYS_BACK[match["name"]])
    return day, day + timedelta(1)


def _year(match: re.Match[str], today: date) -> _Days:
    return _calendar(today, 365, today.year - int(match["year"]))


_STEP, _MONTH = _any(_STEPS_BACK), _any(_MONTHS)
_LENGTH = (
    rf"(?:(?:a (?=couple|few))?(?P<count>\d{{1,3}}|{_any(_COUNTS)})(?: of)? ?(?P<unit>{_any(_UNIT_DAYS)})[s일]?"
    rf"|(?P<days>{_any(_KOREAN_DAYS)}))"
)
_ORDINAL = r"(?:st|nd|rd|th)?\b"
# The first that matches wins, so the narrower come first.
_RULES: list[tuple[str, Callable[[re.Match[str], date], _Days]]] = [
    (r"(?:the )?(?P<unit>week|month|year) before last", _before_last),
    (rf"{_LENGTH} ?(?:ago\b|전(?![가-힣])|전[에쯤의])", _ago),
    (rf"(?:past|last|지난|최근) ?{_LENGTH}(?![a-z])", _up_to_today),
    (
        rf"(?:(?P<word>in|on|during|from|since|last|this(?! may)|early|late|mid|of)[ -]|(?=(?:{_MONTH}) \d))"
        rf"(?:(?:the )?(?P<day_before>\d\d?){_ORDINAL} (?:of )?)?(?P<month>{_MONTH})\b(?: (?P<day>\d\d?){_ORDINAL})?"
        r"(?: (?:of )?(?P<year>last|this) year)?",
        _named_month,
    ),
    (rf"(?:(?P<year>{_STEP})[년해] ?)?(?P<month>\d\d?)월(?: ?(?P<day>\d\d?)일)?", _named_month),
    (
        rf"(?:(?P<week>{_STEP}) ?(?:주 ?|(?=주말)|week on )|(?:last|past|on|over the) |지난 ?|(?=.요일에|주말에))"
        rf"(?P<name>{_any(_WEEKDAYS)}|weekend|주말)(?: (?P<week_after>last|this) week\b)?",
        _weekday,
    ),
    (
        r"(?:day (?=before yesterday)|last (?=night)|this (?=morning)|(?!before|night|morning))"
        rf"(?P<name>{_any(_DAYS_BACK)})(?: yesterday)?(?![a-z날])",
        _day,
    ),
    (
        rf"(?P<the>the )?(?P<step>{_STEP}) ?(?P<unit>week|month|year|[주달년해](?=[에는은도의엔랑와과부까]|\W|$))"
        r"(?![a-z]| of )",
        _stepped,
    ),
    (r"(?:(?:in|during|since) |(?=\d+년))(?P<year>(?:19|20)\d\d)(?!\d)", _year),
]
_RELATIVE = (_ago, _up_to_today, _day, _stepped, _before_last)
_FUTURE = re.compile(r"\bnext (?:week|month|year)|내년|다음 ?[주달]|담주")


@cache
def _compiled(rule: str) -> re.Pattern[str]:
    """On first use, since most commands ask about no conversation."""
    return re.compile(rf"(?<![\w.-])(?<!half ){rule}")


def period_in(question: str, now: int) -> Period | None:
    """`now` is in microseconds. A day that does not exist names no period."""
    text = normalised(question).lower()
    today = _EPOCH + timedelta(now // _DAY_MICROSECONDS)

    def period(days: _Days, start: int, end: int, read: object = None) -> Period:
        first, last = ((day - _EPOCH).days * _DAY_MICROSECONDS for day in days)
        if (
            text.startswith("since ", start)
            or text.endswith("since ", 0, start)
            or text.startswith(("부터", " 이후"), end)
        ):
            last = max(last, now + 1)
        until = last + int(_WEIGHTS["lingering_days"] * _DAY_MICROSECONDS)
        return Period(
            first, last, min(until, now + 1) if read is _stepped else last, text[start:end], read in _RELATIVE
        )

    for written in dates_in(text):
        with suppress(ValueError):
            return period(_month(*map(int, written.terms[-1].split("-"))), written.start, written.end)
    for rule, read in _RULES:
        # Nothing has been said yet on Friday of next week.
        if (match := _compiled(rule).search(text)) and not (
            read in (_weekday, _named_month) and _FUTURE.search(text)
        ):
            with suppress(ValueError, OverflowError):
                return period(read(match, today), *match.span(), read)
    return None
