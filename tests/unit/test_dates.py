import pytest

from sheaf.text.dates import date_terms

SEVENTH = ["2026-02", "2026-02-07"]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("2026-02-07T10:00:00Z", SEVENTH),
        ("Feb. 7th, 2026", SEVENTH),
        ("7. Februar 2026", SEVENTH),
        ("07.02.2026", SEVENTH),
        ("2026.02.07.", SEVENTH),
        ("2026년 2월 7일", SEVENTH),
        ("2026年2月7日", SEVENTH),
        ("March 2026", ["2026-03"]),
        ("13/2/2026", ["2026-02", "2026-02-13"]),
        ("2/7/2026", ["2026-07", "2026-07-02", *SEVENTH]),
        ("2026-13-45", []),
        ("We sold 2026 of them.", []),
    ],
)
def test_a_date_has_the_same_terms_however_it_is_written(text, terms):
    assert date_terms(text) == terms
