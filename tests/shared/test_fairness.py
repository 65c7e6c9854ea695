"""The order in which collections' calls are served. `make load` measures what that is worth."""

import threading

import pytest

from sheaf.rpc import fairness
from sheaf.rpc.admission import AdmissionControl, Permit
from sheaf_indexer.ingest.workers import Workers
from tests.support.conversations import chat
from tests.support.harness import reason_of
from tests.support.processes import eventually


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(fairness, "_LONGEST_WAIT_SECONDS", 60)


def test_a_flood_delays_another_collection_by_one_place():
    slots, served, threads = fairness.Slots(lambda: 1), [], []

    def call(collection):
        slots.take(collection)
        served.append(collection)
        slots.give_back()

    slots.take("flood")
    for collection in [*["flood"] * 5, "other"]:
        threads.append(threading.Thread(target=call, args=(collection,)))
        threads[-1].start()
        eventually(lambda: sum(map(len, list(slots._queues.values()))) == len(threads))
    slots.give_back()
    for thread in threads:
        thread.join()
    assert served == ["flood", "other", *["flood"] * 4]


def admitted(admission, collection):
    permit = admission.admit()
    try:
        permit.assign(collection, writes=False)
    except Exception:
        permit.leave()
        raise
    return permit


def test_a_collection_fills_a_server_only_while_it_is_alone():
    admission = AdmissionControl("indexer", 8)
    for permit in [admitted(admission, "flood") for _ in range(8)]:
        permit.leave()
    admitted(admission, "other").leave()
    for _ in range(6):
        admitted(admission, "flood")
    assert reason_of(admitted, admission, "flood") == "OVERLOADED"
    assert admitted(admission, "other").collection == "other"


def test_long_work_rests_until_another_collections_short_call_has_ended(monkeypatch):
    monkeypatch.setattr(fairness, "_LONGEST_REST_SECONDS", 60)
    long_calls = fairness.LongCallLane()
    long_calls.count_short_call("scans", 1)
    long_calls.count_short_call("other", 1)
    resting = threading.Thread(target=long_calls.rest, args=("scans", 60))
    resting.start()
    resting.join(0.1)
    assert resting.is_alive()
    long_calls.count_short_call("other", -1)
    resting.join(30)
    assert not resting.is_alive()


def test_a_collections_calls_divide_one_allowance_on_a_shared_server():
    admission = AdmissionControl("indexer", 16)
    for _ in range(4):
        admitted(admission, "flood")
    alone = admission.allowance("flood")
    admitted(admission, "other")
    assert alone > admission.allowance("other") == 4 * admission.allowance("flood")


@pytest.fixture
def steps(monkeypatch):
    """The role and the collection of each call that passes a checkpoint."""
    passed = []
    monkeypatch.setattr(Permit, "checkpoint", lambda it: passed.append((it.admission.role, it.collection)))
    return passed


@pytest.mark.parametrize(
    ("work", "roles"),
    [
        (lambda sheaf: sheaf.batch("otter", max_docs=40, max_output_chars=50_000), ["indexer", "assembler"]),
        (
            lambda sheaf: sheaf.call("BuildPrompt", session_id="s", max_tokens=2000, max_turns=100),
            ["indexer", "assembler"],
        ),
        (lambda sheaf: sheaf.call("Retrieve", query="otter", limit=40), ["indexer"]),
        (lambda sheaf: sheaf.call("FindCandidates", query='"otter swims"'), ["indexer"]),
        (lambda sheaf: sheaf.call("SearchText", query="otter"), ["indexer"]),
    ],
)
def test_work_that_grows_passes_a_checkpoint_for_each_item(sheaf, steps, work, roles):
    sheaf.write({f"{n}.md": f"Otter {n}: an otter swims." for n in range(40)})
    sheaf.call("AppendEvents", session_id="s", events=chat(300))
    steps.clear()
    work(sheaf)
    assert all(steps.count((role, sheaf.collection)) >= 40 for role in roles)


def test_a_call_with_only_a_token_counts_as_its_collections(sheaf, steps):
    sheaf.write({"a.md": "An otter.", "b.md": "Another otter."})
    first = sheaf.batch("otter", max_docs=1)
    steps.clear()
    sheaf.after(first)
    assert set(steps) == {("indexer", sheaf.collection), ("assembler", sheaf.collection)}


@pytest.mark.parametrize("shared", [False, True])
def test_a_write_of_some_size_is_parsed_in_a_worker_on_a_shared_server(sheaf, monkeypatch, shared):
    sent, in_a_worker = [], Workers.run
    monkeypatch.setattr(AdmissionControl, "is_shared", shared)
    monkeypatch.setattr(Workers, "run", lambda *args: sent.append(args) or in_a_worker(*args))
    sheaf.write({"a.md": "An otter swims.\n\n" * 3000})
    assert len(sent) == shared
    assert sheaf.call("SearchText", query="otter").page.total == 3000
