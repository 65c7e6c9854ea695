from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf import SheafError
from tests.support.folders import text_of
from tests.support.measures import chars, json_of, lines_of

texts = st.lists(
    st.sampled_from(["\n", "\r", "\r\n", "🧭", "\u2028", "\x85", "---\n", "가", "\ufeff"])
    | st.characters(codec="utf-8", exclude_categories=["Cc"]),
    max_size=40,
).map("".join)


def read_pages(sheaf, sizes, **fields):
    sizes = cycle(sizes)
    pages = [sheaf.call("ReadDocument", path="a.md", max_chars=next(sizes), **fields)]
    while cursor := pages[-1].next_cursor:
        pages.append(sheaf.call("ReadDocument", cursor=cursor, max_chars=next(sizes), collection=""))
    return pages


@given(texts, st.lists(st.integers(2, 12), min_size=1, max_size=5))
def test_pages_of_any_sizes_rejoin_to_the_text(fresh, text, sizes):
    sheaf, text = fresh(), text.lstrip("\ufeff")
    sheaf.write({"a.md": text})
    pages, read = read_pages(sheaf, sizes), ""
    for page, size in zip(pages, cycle(sizes)):
        assert chars(page.content) <= size
        assert page.start_line == len(lines_of(read + "x"))
        assert (page.total_lines, page.truncated) == (len(lines_of(text)), page is not pages[-1])
        read += page.content
    assert read == text


@given(texts, st.data())
def test_a_cursor_remembers_its_range_of_lines(fresh, text, data):
    sheaf, lines = fresh(), lines_of("a" + text)
    sheaf.write({"a.md": "".join(lines)})
    first = data.draw(st.integers(1, len(lines)))
    last = data.draw(st.integers(first, len(lines) + 2))
    pages = read_pages(sheaf, [5], start_line=first, end_line=last)
    assert "".join(page.content for page in pages) == "".join(lines[first - 1 : last])


@pytest.mark.parametrize(("text", "size"), [*(("ab🧭cd", size) for size in range(2, 7)), ("k" * 5000, 999)])
def test_every_page_advances_and_is_whole_characters(sheaf, text, size):
    sheaf.write({"a.md": text})
    contents = [page.content for page in read_pages(sheaf, [size])]
    assert all(0 < chars(content) <= size for content in contents)
    assert "".join(contents) == text


def test_a_cap_below_one_character_names_one_that_works(sheaf):
    sheaf.write({"a.md": "a🧭"})
    cursor = sheaf.call("ReadDocument", path="a.md", max_chars=1).next_cursor
    with pytest.raises(SheafError) as raised:
        sheaf.call("ReadDocument", cursor=cursor)
    assert raised.value.reason == "BUDGET_TOO_SMALL"
    assert text_of(sheaf, "", cursor=cursor, max_chars=int(raised.value.metadata["minimum"])) == "🧭"


def test_the_reply_ceiling_shortens_a_page(sheaf):
    text = "잎" * 120_000
    sheaf.write({"a.md": text})
    assert len(text_of(sheaf, "a.md")) == 12_000
    pages = read_pages(sheaf, [10**6])
    assert max(len(json_of(page).encode()) for page in pages) <= 256 << 10
    assert "".join(page.content for page in pages) == text
