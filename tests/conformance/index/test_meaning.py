"""With a model, a document matches if its words do or if it is among the nearest. On PostgreSQL, through pgvector."""

import pytest

from sheaf import v1
from sheaf_indexer.store import backup
from tests.support.conversations import Session, chat, event
from tests.support.harness import on_new_collections
from tests.support.meaning import CAR, NOTES, QUESTIONS, embedded
from tests.support.measures import content_of, passages_of, paths_of
from tests.support.processes import eventually


@pytest.fixture(scope="module")
def fresh(start, tmp_path_factory):
    with start(tmp_path_factory.mktemp("data"), embedding_model="english") as shared:
        yield on_new_collections(shared)


@pytest.fixture(scope="module")
def notes(fresh):
    sheaf = fresh()
    sheaf.write(NOTES)
    assert embedded(sheaf) == v1.Embedding(model="english", done=len(NOTES), pending=0)
    return sheaf


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_in_other_words_finds_its_note(notes, question):
    batch = notes.batch(question)
    assert (batch.batch.retrieval, paths_of([batch])[0]) == (v1.RETRIEVAL_HYBRID, QUESTIONS[question])
    assert all(p.text in NOTES[document.path] for document in batch.documents for p in document.passages)
    assert (
        notes.find(question)[0]
        == notes.call("Retrieve", query=question).candidates[0].path
        == QUESTIONS[question]
    )


def test_words_alone_can_still_be_asked_for(notes):
    hybrid, words = notes.batch(CAR), notes.batch(CAR, retrieval=v1.RETRIEVAL_WORDS)
    assert (words.batch.retrieval, words.batch.matched_total) == (v1.RETRIEVAL_WORDS, 0)
    again = notes.batch(CAR)
    assert again.cache.hit
    assert content_of(again) == content_of(hybrid)


def test_confidence_is_higher_where_there_is_an_answer(notes):
    answered = [notes.batch(question).batch.confidence for question in QUESTIONS]
    assert min(answered) > notes.batch("tectonic plates under the Pacific").batch.confidence


def test_a_quoted_phrase_binds_the_nearest_too(notes):
    assert notes.find(f'{CAR} "hot oven"') == ["home/bread.md"]


def test_a_follow_up_is_embedded_with_what_came_before(notes):
    assert paths_of([notes.batch("and what then?", history=[CAR])])[0] == "home/car.md"


def test_history_does_not_outweigh_a_question_that_stands_alone(notes):
    assert (
        paths_of([notes.batch("vacation allowance", history=[NOTES["home/car.md"]] * 2)])[0]
        == "work/leave.md"
    )


def test_a_walk_in_path_order_has_the_nearest_too(notes):
    ranked = paths_of(notes.walk(f"{CAR} wages", max_docs=1))
    walked = notes.walk(f"{CAR} wages", order=v1.ORDER_PATH, max_docs=1)
    assert {"home/car.md", "work/pay.md"} <= set(ranked)
    assert paths_of(walked) == sorted(ranked)
    assert walked[0].batch.matched_total == len(ranked)


def test_a_filter_applies_before_the_cut(sheaf):
    nearer = {f"garage/{n}.md": f"Automobile {n} fails to crank in the morning." for n in range(130)}
    sheaf.write(
        nearer | {"home/boat.md": "The outboard motor is dead.", "home/tea.md": "Steep green leaves briefly."}
    )
    embedded(sheaf)
    assert "home/boat.md" not in sheaf.find(CAR, limit=200)
    found = sheaf.find(CAR, filter=v1.Filter(path_prefix="home"))
    assert found[0] == "home/boat.md"
    assert not nearer.keys() & found


def test_a_sentence_with_none_of_the_questions_words_is_the_one_picked(sheaf):
    wanted = "Dogs and cats are not allowed in the rooms."
    rules = [
        "Breakfast is served from seven until ten in the garden wing.",
        "The front desk can store luggage after checkout for a small fee.",
        wanted,
        "Towels are changed every second day unless you ask for more.",
        "The pool closes at nine in the evening during the winter months.",
    ]
    sheaf.write(NOTES | {"hotel.md": " ".join(rules)})
    embedded(sheaf)
    assert [
        p.text for p in passages_of(sheaf.batch("may I bring my pet?", max_docs=1, max_chars_per_doc=70))
    ] == [wanted]


def test_rewritten_and_deleted_text_is_no_longer_found(sheaf):
    sheaf.write(NOTES)
    embedded(sheaf)
    assert sheaf.find(CAR)[0] == "home/car.md"
    sheaf.write(
        {"home/car.md": NOTES["home/plants.md"], "home/bread.md": None, "shed.md": NOTES["home/car.md"]}
    )
    assert embedded(sheaf).done == len(NOTES)
    assert sheaf.find(CAR)[0] == "shed.md"
    assert "home/bread.md" not in sheaf.find("baking sourdough")


def test_a_new_modification_time_keeps_the_vectors(sheaf):
    sheaf.write(NOTES)
    embedded(sheaf)
    before = sheaf.ranking(CAR)
    write = v1.DocumentWrite(
        path="home/car.md", content=NOTES["home/car.md"].encode(), modify_time={"seconds": 5}
    )
    sheaf.call("WriteDocuments", writes=[write])
    assert (embedded(sheaf).done, sheaf.ranking(CAR)) == (len(NOTES), before)


def test_a_message_is_recalled_by_its_meaning_and_only_in_its_own_session(sheaf):
    wanted, question = "I cannot eat peanuts, they make me ill.", "any food allergy?"
    session = Session(sheaf, [*chat(15), event("user", wanted), *chat(14)])
    other = Session(sheaf, [event("user", "Shellfish gives me a rash."), *chat(2)], "other")
    assert embedded(sheaf).done == 59 + 5
    view = session.call("BuildPrompt", query=question, max_tokens=300)
    assert (view.retrieval, wanted in view.prompt, "Shellfish" in view.prompt) == (
        v1.RETRIEVAL_HYBRID,
        True,
        False,
    )
    assert (
        wanted
        not in session.call(
            "BuildPrompt",
            query=question,
            max_tokens=300,
            retrieval=v1.RETRIEVAL_WORDS,
            enable_summarization=False,
        ).prompt
    )
    candidates = other.call("BuildPrompt", query=question, sources=[v1.SOURCE_SESSIONS]).candidates
    assert (candidates[0].snippet, {each.session_id for each in candidates}) == (wanted, {"s"})
    session.call("DeleteSession")
    assert embedded(sheaf).done == 5
    assert {each.session_id for each in sheaf.call("Retrieve", query=question).candidates} == {"other"}


def test_a_users_sessions_and_facts_are_found_by_meaning_and_by_nobody_else(sheaf):
    gluten, question = (
        "Gluten makes me ill, so bread and pasta are off the menu.",
        "which restaurant for dinner?",
    )
    Session(sheaf, [*chat(15), event("user", gluten), *chat(14)], "old", "ana")
    Session(sheaf, [event("user", "Shellfish gives me a rash.")], "other", "bo")
    for key, text in (("pet", "Has a cat called Miso."), ("transport", "Owns a red Volvo.")):
        sheaf.call("PutFact", user_id="ana", key=key, text=text)
    new = Session(sheaf, [event("user", "Hello.")], "new", "ana")
    assert embedded(sheaf).done == 59 + 1 + 2 + 1
    view = new.prompt(300, query=question).prompt
    assert (gluten in view, "Shellfish" in view) == (True, False)
    assert gluten not in new.prompt(300, query=question, retrieval=v1.RETRIEVAL_WORDS).prompt
    view = new.prompt(300, query="which car do I drive?").prompt
    assert ("Volvo" in view, "Miso" in view) == (True, False)
    assert not sheaf.call("Retrieve", query=question).candidates
    assert sheaf.call("Retrieve", query=question, user_id="ana").candidates[0].snippet == gluten
    sheaf.call("ForgetEvents", session_id="old", sequences=[31])
    sheaf.call("DeleteFact", user_id="ana", key="pet")
    assert embedded(sheaf).done == 61
    assert gluten not in new.prompt(300, query=question).prompt
    sheaf.call("ForgetUser", user_id="ana")
    assert embedded(sheaf).done == 1


def test_a_session_that_gets_an_owner_takes_its_vectors_along(sheaf):
    wanted, question = "I cannot eat peanuts, they make me ill.", "any food allergy?"
    Session(sheaf, [event("user", wanted), *chat(3)])
    embedded(sheaf)
    assert sheaf.call("Retrieve", query=question).candidates[0].snippet == wanted
    sheaf.call("AppendEvents", session_id="s", user_id="ana")
    assert embedded(sheaf).done == 7
    assert not sheaf.call("Retrieve", query=question).candidates
    assert sheaf.call("Retrieve", query=question, user_id="ana").candidates[0].snippet == wanted


def test_a_code_deep_in_a_long_reply_is_recalled_before_what_is_only_near(sheaf):
    reply = "Here is a long account of how such requests are usually handled by a support team. " * 14
    asked = [
        event(role, text)
        for n in range(40)
        for role, text in (("user", f"Any news of my support case, day {n}?"), ("assistant", reply))
    ]
    asked[21] = event("assistant", f"{reply}Your ticket is ZX4471.")
    session = Session(sheaf, [*asked, event("user", "Thanks.")])
    embedded(sheaf)
    assert "ZX4471" in session.call("BuildPrompt", query="ticket ZX4471", max_tokens=700).prompt


def test_retrieve_keeps_an_exact_code_ahead_of_what_is_only_near(sheaf):
    sheaf.write(NOTES)
    long = "We went through the options for the migration at some length. " * 14
    Session(
        sheaf,
        [
            event("assistant", f"{long}The ticket is OPS-4471."),
            *(event("user", f"I fixed bug {n}.") for n in range(60)),
        ],
    )
    embedded(sheaf)
    assert "OPS-4471" in sheaf.call("Retrieve", query="OPS-4471").candidates[0].snippet


def test_a_query_without_a_word_matches_nothing(notes):
    assert notes.batch("???").batch.matched_total == 0


def test_a_backup_holds_the_vectors(sheaf, tmp_path):
    database, file = sheaf.services.engine.database, tmp_path / "backup"
    sheaf.write(NOTES)
    embedded(sheaf)
    before = sheaf.ranking(CAR)
    backup.back_up(database, file, sheaf.collection)
    backup.restore(database, file, overwrite=True)
    assert sheaf.call("GetStatus").embedding.pending == 0
    eventually(lambda: sheaf.ranking(CAR) == before)
