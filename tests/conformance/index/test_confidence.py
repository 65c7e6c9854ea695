"""`confidence` and `min_confidence`."""

import pytest

from sheaf import v1
from tests.quality.questions import DATA, QUESTIONS
from tests.support.harness import error_of

FORMATS = [v1.FORMAT_STRUCTURED, v1.FORMAT_PROMPT]
ANSWERED = "how much should a litre of glaze weigh?"
UNANSWERED = [
    "how much does the bus to the airport cost?",
    "which kiln did the Romans build in Trier?",
    "is there a glaze for doughnuts without sugar?",
]


@pytest.fixture(scope="module")
def studio(fresh):
    sheaf, folder = fresh(), DATA / "documents"
    sheaf.write({file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")})
    return sheaf


@pytest.mark.parametrize("form", FORMATS)
def test_it_is_lower_for_what_the_documents_do_not_answer(studio, form):
    answered = sorted(studio.batch(topic, format=form).batch.confidence for topic in QUESTIONS["documents"])
    unanswered = [studio.batch(topic, format=form).batch.confidence for topic in UNANSWERED]
    assert 0 < max(unanswered) < answered[len(answered) // 4] < answered[-1] <= 1


@pytest.mark.parametrize("form", FORMATS)
def test_a_batch_below_the_minimum_is_empty_and_ends_the_walk(studio, form):
    asked = {"format": form, "max_docs": 1}
    shown = studio.batch(UNANSWERED[1], **asked).batch
    assert shown.has_more
    (withheld,) = studio.walk(UNANSWERED[1], min_confidence=shown.confidence + 0.01, **asked)
    assert (list(withheld.documents), withheld.prompt, withheld.batch.continuation_token) == ([], "", "")
    assert (withheld.batch.confidence, withheld.batch.has_more) == (shown.confidence, False)


def test_the_minimum_binds_only_the_first_batch(studio):
    plain = studio.walk(ANSWERED, max_docs=1)
    bound = studio.walk(ANSWERED, max_docs=1, min_confidence=plain[0].batch.confidence)
    assert [batch.documents for batch in bound] == [batch.documents for batch in plain]
    assert bound[-1].batch.confidence < bound[0].batch.confidence


@pytest.mark.parametrize("minimum", [-0.1, 50, float("nan")])
def test_a_minimum_that_is_no_chance_is_refused(studio, minimum):
    assert "from 0 to 1" in error_of(studio.batch, ANSWERED, min_confidence=minimum).message
