import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf import SheafError, v1
from sheaf.contract.json_form import json_form
from sheaf.text.strings import char_count
from sheaf_assembler.budget.tokenizers import TOKENIZERS, counter
from sheaf_assembler.collect.packer import pack
from sheaf_assembler.collect.request import Plan
from tests.unit.evidence import gathered

SENTENCES = [
    'The kiln is "hot". ',
    "가마는 뜨겁다. ",
    "🔥🔥 kiln\\ ",
    "Nothing else. ",
    "\n\n",
    "\t\x01 ",
    "x" * 90 + " ",
]
DOCUMENTS = st.lists(
    st.lists(
        st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=9).map("".join), min_size=1, max_size=3
    ),
    min_size=1,
    max_size=5,
)
NOTES = [[f"Note {n}: the kiln is fired again. " + f"It cools for {n} hours. " * 5] for n in range(12)]


def packed(documents, **fields):
    plan = Plan.of(v1.CollectContextRequest(topic="kiln", **fields))
    return pack(plan, gathered("kiln", *documents)).batch


@given(
    DOCUMENTS,
    st.sampled_from([v1.FORMAT_PROMPT, v1.FORMAT_STRUCTURED]),
    st.sampled_from([v1.ORDER_RELEVANCE, v1.ORDER_PATH]),
    st.sampled_from(TOKENIZERS),
    st.integers(1, 2500),
    st.integers(1, 700),
)
def test_a_batch_holds_its_caps_or_the_error_names_caps_that_work(
    documents, format, order, tokenizer, chars, tokens
):
    caps, options = {"max_output_chars": chars, "max_tokens": tokens}, {"format": format, "order": order}
    try:
        batch = packed(documents, tokenizer=tokenizer, **caps, **options)
    except SheafError as error:
        named = error.metadata
        caps[named["field"]] = int(named["minimum"])
        caps |= {key.removeprefix("minimum_"): int(named[key]) for key in named if key.startswith("minimum_")}
        batch = packed(documents, tokenizer=tokenizer, **caps, **options)
    sent = batch.response.prompt if format == v1.FORMAT_PROMPT else json_form(batch.response)
    assert char_count(sent) <= caps["max_output_chars"]
    assert counter(tokenizer)(sent) <= caps["max_tokens"]
    assert 1 <= batch.response.batch.processed_docs == batch.next.cursor
    assert batch.response.batch.has_more == (batch.next.cursor < len(documents))


def test_a_prompt_uses_nearly_all_of_its_budget():
    assert 0.9 < packed(NOTES, format=v1.FORMAT_PROMPT, max_tokens=200).budget_used <= 1


def test_optional_fields_come_only_when_every_document_has_fitted():
    roomy, tight = (packed(NOTES, max_output_chars=chars).response for chars in (20_000, 1500))
    assert [document.HasField("stats") for document in roomy.documents] == [True] * len(NOTES)
    assert tight.batch.has_more and not any(document.HasField("stats") for document in tight.documents)


@pytest.mark.parametrize(("per_doc", "is_cut"), [(1000, False), (50, True)])
def test_a_document_says_whether_it_was_cut(per_doc, is_cut):
    response = packed(NOTES[:1], max_chars_per_doc=per_doc).response
    assert response.documents[0].truncated == response.compression.truncated == is_cut
    assert response.documents[0].passages[0].text.startswith("Note 0: the kiln is fired again.")


def test_findings_are_kept_only_for_a_note():
    assert not packed(NOTES[:1]).HasField("findings")
    (finding,) = packed(NOTES[:1], memory_mode=v1.MEMORY_MODE_BOTH).findings.sources
    assert [fact.text for fact in finding.facts] == ["Note 0: the kiln is fired again."]
