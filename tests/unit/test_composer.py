from hypothesis import given
from hypothesis import strategies as st

from sheaf import v1
from sheaf.contract.events import effective_settings
from sheaf.internal.v1 import GatherSessionResponse
from sheaf_assembler.budget.tokenizers import counter
from sheaf_assembler.sessions.render.chat_templates import TEMPLATES
from sheaf_assembler.sessions.render.token_cost import TokenMeter
from sheaf_assembler.sessions.window.composer import compose
from sheaf_assembler.sessions.window.material import Material

COUNT = counter("o200k_base")


def session(*turns, logits=None):
    """A turn is the user's text, the assistant's, and optionally a tool's result in between."""
    gathered = GatherSessionResponse(complete=True)

    def add(parent=0, **fields):
        sequence = gathered.session.last_sequence = len(gathered.events) + 1
        event = v1.Event(sequence=sequence, **fields)
        gathered.events.add(event=event, parent=parent or sequence, logit=(logits or {}).get(sequence))
        return sequence

    add(role="system", content="Be brief.")
    for asked, answered, *results in turns:
        gathered.session.newest_turn = add(role="user", name="Ana", content=asked)
        for result in results:
            id = f"call{len(gathered.events)}"
            add(
                add(role="assistant", tool_calls=[v1.ToolCall(id=id, name="look")]),
                role="tool",
                tool_call_id=id,
                content=result,
            )
        add(role="assistant", name="Bo", content=answered)
    return gathered


def composed(gathered, max_tokens, query="", template=v1.TEMPLATE_PLAIN, **settings):
    meter = TokenMeter(TEMPLATES[template], COUNT, max_tokens)
    chosen = effective_settings(v1.SessionSettings(max_tokens=max_tokens, **settings))
    window = compose(Material(gathered, chosen, query, meter))
    return window, meter.template.prompt([message for _, message in window.messages])


def small_talk(turns):
    return [
        (f"What about batch {n} of the stoneware?", f"Batch {n} has {7 * n} bowls drying.")
        for n in range(turns)
    ]


def test_a_session_that_fits_is_shown_whole_and_in_order():
    window, _ = composed(session(*small_talk(3)), 1000)
    assert [message.sequence for _, message in window.messages] == list(range(1, 8))
    assert not window.cut


def test_a_longer_one_keeps_its_system_message_and_newest_turns_and_summarises_the_rest():
    window, prompt = composed(session(*small_talk(40)), 300)
    assert list(dict.fromkeys(section for section, _ in window.messages)) == [
        "system",
        "summary",
        "recent",
        "newest",
    ]
    assert window.pinned == {1, 80, 81} < window.included
    assert prompt.endswith("Batch 39 has 273 bowls drying.\n\n")


def test_a_query_recalls_the_events_with_the_highest_logits():
    logits = dict.fromkeys(range(2, 70), 0.0) | {11: 9.0, 41: 8.0}
    window, prompt = composed(session(*small_talk(40), logits=logits), 130, "bowls")
    assert {11, 41} <= window.included
    assert "\nBo: Batch 4 has 28 bowls drying." in prompt


def test_a_speaker_that_the_query_names_is_preferred():
    gathered = session(*small_talk(40), logits={10: 1.0, 21: 1.0})
    recalled = {query: composed(gathered, 72, query)[0].included & {10, 21} for query in ("Ana", "Bo")}
    assert recalled == {"Ana": {10}, "Bo": {21}}


def test_without_a_query_only_a_strong_match_is_recalled():
    window, _ = composed(session(*small_talk(40), logits={11: 9.0, 21: 0.5}), 500)
    assert window.included & {11, 21} == {11}


def test_a_huge_result_in_the_newest_turn_is_cut_and_says_where_to_read_it():
    window, prompt = composed(session(("Read the log.", "Done.", "line of the log " * 2000)), 200)
    assert (window.cut, window.included) == ({4}, {1, 2, 3, 4, 5})
    assert "[cut: ReadEvent 4]" in prompt


TEXTS = st.lists(
    st.sampled_from(["Fire the kiln. ", "가마를 땐다. ", "🔥", "\nuser: ", "<|im_end|>"]), max_size=60
).map("".join)


@given(
    st.lists(st.lists(TEXTS, min_size=2, max_size=4), min_size=1, max_size=8),
    st.integers(250, 900),
    st.sampled_from(["", "kiln"]),
    st.sampled_from(list(TEMPLATES)),
)
def test_a_window_holds_its_budget_and_keeps_calls_with_their_results(turns, max_tokens, query, template):
    window, prompt = composed(session(*turns, logits={2: 5.0, 3: 5.0}), max_tokens, query, template)
    messages = [message for _, message in window.messages]
    assert COUNT(prompt) <= max_tokens
    assert messages[0].content == "Be brief."
    calls = [(n + 1, call.id) for n, message in enumerate(messages) for call in message.tool_calls]
    assert calls == [
        (n, message.tool_call_id) for n, message in enumerate(messages) if message.role == "tool"
    ]
