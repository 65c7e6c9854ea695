"""Builds a session's view, and checks what it reports about itself."""

from sheaf import SheafError


def view_or_least(session, budget, **fields):
    """The view and its budget, which is the error's minimum if `budget` is refused."""
    try:
        return session.prompt(budget, **fields), budget
    except SheafError as error:
        refusal = error
    assert refusal.reason == "BUDGET_TOO_SMALL"
    minimum = int(refusal.metadata["minimum"])
    assert minimum > budget
    return session.prompt(minimum, **fields), minimum


def assert_pressure_is_true(view, events):
    pressure = view.pressure
    dropped = {n for run in pressure.dropped_ranges for n in range(run.first_sequence, run.last_sequence + 1)}
    assert len(dropped) == pressure.dropped_events == len(events) - pressure.included_events
    shown = {message.sequence: message for message in view.messages if message.sequence}
    assert not dropped & shown.keys()
    recalled = "".join(message.content for message in view.messages if message.name == "recalled")
    for sequence, given in enumerate(events, 1):
        if sequence in shown and not shown[sequence].truncated:
            assert given.content.strip() in shown[sequence].content
        elif sequence in shown:
            assert f"ReadEvent {sequence}]" in shown[sequence].content
            assert "EVENTS_CUT" in pressure.reasons
        elif sequence not in dropped:
            assert given.content.split("\n")[0][:30] in recalled or f"ReadEvent {sequence}]" in recalled
    question = max((n for n, given in enumerate(events, 1) if given.role == "user"), default=0)
    assert not question or question in shown
    guarded = {
        n
        for n, given in enumerate(events, 1)
        if given.role == "system" or (n >= question and given.role in ("user", "assistant", "tool"))
    }
    assert ("PROTECTED_DROPPED" in pressure.reasons) == bool(guarded & dropped)
    # A late result brings its call, from an older turn, under protection.
    older = sum(n < question and events[n - 1].role in ("assistant", "tool") for n in shown)
    assert len(guarded & shown.keys()) <= pressure.protected_events <= len(guarded - dropped) + older
