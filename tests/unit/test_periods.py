from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf.text.periods import period_in


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * 10**6


# A Wednesday.
NOW = at("2026-06-17T15:00")
CASES = {
    "2026-06-17 2026-06-17": ["what did I say today?", "this morning", "오늘 뭐 했지"],
    "2026-06-16 2026-06-16": [
        "Yesterday's plan",
        "last night",
        "지난밤에",
        "어제는 뭐 먹었지?",
        "on Tuesday",
    ],
    "2026-06-15 2026-06-15": [
        "the day before yesterday",
        "two days ago",
        "그저께",
        "이틀 전에",
        "last Monday",
    ],
    "2026-06-08 2026-06-14": ["what did I cook last week?", "지난주에 뭐 했더라", "저번 주"],
    "2026-06-01 2026-06-07": ["지지난주", "the week before last"],
    "2026-06-15 2026-06-21": ["this week", "이번 주에"],
    "2026-06-13 2026-06-14": ["last weekend", "over the weekend", "지난 주말에"],
    "2026-06-09 2026-06-09": ["지난주 화요일", "on Tuesday last week", "last week on Tuesday"],
    "2026-06-10 2026-06-10": ["last Wednesday", "지난 수요일"],
    "2026-05-31 2026-06-06": ["two weeks ago", "2주 전에"],
    "2026-06-10 2026-06-17": ["in the past week", "the last 7 days", "최근 일주일"],
    "2026-03-19 2026-06-17": ["the past three months", "지난 3개월 동안"],
    "2026-05-01 2026-05-31": ["last month", "in May", "지난달에", "5월에"],
    "2026-03-01 2026-03-31": [
        "How many did I go to in March?",
        "3월에 어디 갔지",
        "March 2026",
        "2026년 3월",
    ],
    "2026-03-05 2026-03-05": [
        "on March 5th",
        "on Mar 5",
        "on the 5th of March",
        "3월 5일에",
        "2026-03-05",
        "March 5",
    ],
    "2025-11-01 2025-11-30": ["in November", "last November", "11월"],
    "2025-03-01 2025-03-31": ["in March last year", "작년 3월", "in March 2025"],
    "2025-06-01 2025-06-30": ["last June"],
    "2025-01-01 2025-12-31": ["last year", "in 2025", "작년에", "지난해", "2025년에"],
    "2026-03-01 2026-06-17": ["since March", "3월부터"],
}


@pytest.mark.parametrize(("question", "days"), [(q, days) for days, some in CASES.items() for q in some])
def test_a_phrase_names_its_days(question, days):
    period = period_in(question, NOW)
    found = (date(1970, 1, 1) + timedelta(microseconds=time) for time in (period.start, period.end - 1))
    assert " ".join(map(str, found)) == days


@pytest.mark.parametrize(
    "text",
    [
        "May I ask what we did on the second day?",
        "the last week of the project",
        "it lasts a week",
        "we march on",
        "on February 30",
        "13월",
        "지난 주문 내역",
        "일 전체를 보여줘",
        "port 2026",
        "before the morning",
        "twenty-one days ago",
        "1.5 years ago",
        "half a year ago",
        "on Friday next week",
        "다음 주 화요일에",
        "내년 3월",
        "이번 해결책",
        "지난 달력",
        "오늘날",
        "this may work",
    ],
)
def test_other_words_name_none(text):
    assert period_in(text, NOW) is None


def test_last_week_counts_most_and_the_days_since_less():
    times = np.array([at(day) for day in ("2026-06-05", "2026-06-10", "2026-06-16")])
    earlier, inside, since = period_in("last week", NOW).closeness(times)
    assert earlier == 0 < since < inside == 1


@given(
    st.sampled_from([q for some in CASES.values() for q in some]),
    st.sampled_from(["0001-01-01", "9999-12-31"]),
)
def test_the_ends_of_the_calendar_are_no_error(question, day):
    period = period_in(question, at(day))
    assert period is None or period.start < period.end
