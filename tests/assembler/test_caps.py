"""No batch passes its cap, and what it shows is the document's own text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sheaf import SheafError, v1
from sheaf_assembler.budget.tokenizers import TOKENIZERS, counter
from tests.support.harness import error_of
from tests.support.measures import chars, json_of, lines_of, paths_of
from tests.support.texts import awkward_documents, notes

FORMATS = [v1.FORMAT_STRUCTURED, v1.FORMAT_PROMPT]
LABEL = re.compile(r"(?:\A|\n\n)\[([^\n\]]+\.(?:md|txt|py)):(\d+)(?:-(\d+))?\][^\n]*")

sizes = st.fixed_dictionaries(
    {
        "max_output_chars": st.just(0) | st.integers(1, 900) | st.integers(900, 6000),
        "max_tokens": st.just(0) | st.integers(1, 300) | st.integers(300, 1500),
        "tokenizer": st.sampled_from(TOKENIZERS),
        "max_chars_per_doc": st.just(0) | st.integers(1, 400),
        "max_docs": st.integers(0, 4),
        "order": st.sampled_from([v1.ORDER_RELEVANCE, v1.ORDER_PATH]),
    }
)


def measured(batch, format):
    return batch.prompt if format == v1.FORMAT_PROMPT else json_of(batch)


def assert_fits(batch, format, max_output_chars=0, max_tokens=0, tokenizer="o200k_base", **_):
    text = measured(batch, format)
    assert chars(text) <= (max_output_chars or (100_000 if max_tokens else 5200))
    assert not max_tokens or counter(tokenizer)(text) <= max_tokens
    assert len(json_of(batch).encode()) <= 256 << 10


def raised_caps(error):
    assert error.reason == "BUDGET_TOO_SMALL", error
    others = {k.removeprefix("minimum_"): int(v) for k, v in error.metadata.items() if "minimum_" in k}
    return {error.metadata["field"]: int(error.metadata["minimum"]), **others}


def checked_walk(sheaf, topic, format, sizes, **fields):
    """Each batch on its own call. A cap that is too small is raised to the error's minimum, which must work."""
    batches, token = [], ""
    while not batches or token:
        request = {"format": format, "continuation_token": token, **fields}
        try:
            batch = sheaf.batch(topic, **request, **sizes)
        except SheafError as error:
            sizes = sizes | raised_caps(error)
            batch = sheaf.batch(topic, **request, **sizes)
        assert_fits(batch, format, **sizes)
        for document in batch.documents:
            assert sum(chars(p.text) for p in document.passages) <= (sizes.get("max_chars_per_doc") or 1800)
        batches.append(batch)
        token = batch.batch.continuation_token
        assert bool(token) == batch.batch.has_more
        assert batch.batch.processed_docs or not token
    return batches


def walk_of(sheaf, documents, topic, format, sizes):
    sheaf.write({path: front + body for path, (front, body) in documents.items()})
    wanted = sheaf.find(topic) if topic else list(documents)
    scope = v1.SCOPE_TOPIC if topic else v1.SCOPE_ALL
    by_path = not topic or sizes["order"] == v1.ORDER_PATH
    batches = checked_walk(sheaf, topic, format, sizes, scope=scope)
    return batches, sorted(wanted, key=str.encode) if by_path else wanted


topics = st.sampled_from(["", "otter", "otter 수달 図書館", "secret river"])


@settings(max_examples=120)
@given(awkward_documents(), topics, sizes)
def test_structured_batches_fit_and_quote_each_match_once(fresh, documents, topic, sizes):
    batches, wanted = walk_of(fresh(), documents, topic, v1.FORMAT_STRUCTURED, sizes)
    assert paths_of(batches) == wanted
    for document in (document for batch in batches for document in batch.documents):
        front, body = documents[document.path]
        units, end = (front + body).encode("utf-16-le"), chars(front)
        assert bool(document.passages) == bool(body.strip())
        for passage in document.passages:
            assert passage.start_offset >= end, "it overlaps the front matter or the passage before"
            end = passage.start_offset + chars(passage.text)
            assert units[2 * passage.start_offset : 2 * end].decode("utf-16-le") == passage.text
            before = units[: 2 * passage.start_offset].decode("utf-16-le")
            assert passage.start_line == len(lines_of(before + passage.text[0]))
            assert passage.end_line == len(lines_of(before + passage.text))
        shown = "".join(passage.text for passage in document.passages)
        assert document.truncated == ("".join(shown.split()) != "".join(body.split()))


@settings(max_examples=120)
@given(awkward_documents(), topics, sizes)
def test_prompts_fit_and_quote_each_match_once(fresh, documents, topic, sizes):
    batches, wanted = walk_of(fresh(), documents, topic, v1.FORMAT_PROMPT, sizes)
    cited = []
    for batch in batches:
        lead, *parts = LABEL.split(batch.prompt)
        assert not (lead or batch.documents or batch.HasField("memory_packet"))
        cited += dict.fromkeys(parts[::4])
        for path, first, last, text in zip(*[iter(parts)] * 4, strict=True):
            front, body = documents[path]
            assert bool(text) == bool(body.strip())
            if text := text.removeprefix("\n"):
                lines = lines_of(front + body)[int(first) - 1 : int(last or first)]
                assert text in "".join(lines)
                assert len(lines_of(text)) == len(lines)
                assert int(first) > len(lines_of(front))
    assert cited == wanted


@pytest.mark.parametrize(
    ("tokenizer", "text", "count"),
    [
        ("o200k_base", "hello world", 2),
        ("cl100k_base", "hello world", 2),
        ("cl100k_base", "<|endoftext|>", 7),
    ],
)
def test_tokens_are_counted_exactly(tokenizer, text, count):
    assert counter(tokenizer)(text) == count


def test_escapes_count_towards_the_cap(sheaf):
    documents = {f"{number:02}.md": 'maple "잎" \\ ' * 400 for number in range(30)}
    sheaf.write(documents)
    batches = sheaf.walk("maple", max_output_chars=3000)
    assert max(chars(json_of(batch)) for batch in batches) <= 3000
    assert paths_of(batches) == list(documents)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("cap", ["max_output_chars", "max_tokens"])
def test_a_tiny_budget_names_one_that_works_and_the_token_stays_valid(sheaf, format, cap):
    sheaf.write({"a.md": "k" * 5000, "b.md": "k" * 5000})
    first = sheaf.batch(scope=v1.SCOPE_ALL, format=format, max_docs=1)
    error = error_of(sheaf.after, first, **{cap: 3})
    assert error.metadata["minimum"] in error.message
    second = sheaf.after(first, **raised_caps(error))
    assert_fits(second, format, **raised_caps(error))
    assert "b.md" in measured(second, format)
    assert "kkkk" in measured(second, format)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("cap", [{"max_output_chars": 1500}, {"max_tokens": 500}])
@pytest.mark.parametrize("topic", ["otter", "otter " + "수달은 어디에 사는가 " * 9, "otter " * 600], ids=len)
def test_1500_characters_or_500_tokens_are_always_enough(sheaf, format, cap, topic):
    sheaf.write(notes(3, paragraphs=6))
    batches = sheaf.walk(topic, format=format, memory_mode=v1.MEMORY_MODE_BOTH, **cap)
    assert sum(batch.batch.processed_docs for batch in batches) == 3
    for batch in batches:
        assert_fits(batch, format, **cap)


@pytest.mark.parametrize("cap", range(2, 7))
def test_no_cut_splits_an_emoji(sheaf, cap):
    sheaf.write({"a.md": "ab🧭cd"})
    (passage,) = sheaf.batch(scope=v1.SCOPE_ALL, max_chars_per_doc=cap).documents[0].passages
    assert "ab🧭cd".startswith(passage.text)
    assert 2 <= chars(passage.text) <= cap


@pytest.mark.parametrize("format", FORMATS)
def test_the_largest_cap_stays_under_the_reply_ceiling(sheaf, format):
    sheaf.write({f"{n}.md": "".join(f"수달은강에서산다{n}의{i}. " for i in range(5000)) for n in range(2)})
    caps = {"max_output_chars": 10**9, "max_chars_per_doc": 10**9}
    batch = sheaf.batch(scope=v1.SCOPE_ALL, format=format, **caps)
    assert 100 << 10 < len(json_of(batch).encode()) <= 256 << 10


@pytest.mark.parametrize(("mode", "cap"), [(v1.COMPRESSION_MODE_AGGRESSIVE, 2800), (0, 5200)])
def test_most_of_a_full_batch_is_source_text(sheaf, mode, cap):
    sheaf.write(notes(40, paragraphs=6))
    structured = sheaf.batch("otter", compression_mode=mode)
    prompt = sheaf.batch("otter", compression_mode=mode, format=v1.FORMAT_PROMPT).prompt
    assert 0.8 * cap < chars(json_of(structured)) <= cap
    assert 0.8 * cap < chars(prompt) <= cap
    assert 0 < chars(json_of(structured.memory_packet)) <= cap / 5
    if not mode:
        shown = sum(chars(p.text) for document in structured.documents for p in document.passages)
        assert shown >= 0.4 * chars(json_of(structured))
        assert chars(LABEL.sub("", prompt)) >= 0.75 * chars(prompt)


def test_special_tokens_are_plain_text(sheaf):
    text = "Samples stop at <|endoftext|> here."
    sheaf.write({"a.md": text})
    assert sheaf.batch(text, max_tokens=600).documents[0].passages[0].text == text
