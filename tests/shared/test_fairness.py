"""The order in which collections' calls are served. `make load` measures what that is worth."""

import threading

import pytest

from sheaf.rpc import fairness
from sheaf.rpc.gate import Gate
from tests.support.harness import reason_of
from tests.support.processes import eventually


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(fairness, "_LONGEST_WAIT_SECONDS", 60)


def test_a_flood_delays_another_collection_by_one_place():
    turns, served, threads = fairness.Turns(lambda: 1), [], []

    def call(collection):
        turns.take(collection)
        served.append(collection)
        turns.give_back()

    turns.take("flood")
    for collection in [*["flood"] * 5, "other"]:
        threads.append(threading.Thread(target=call, args=(collection,)))
        threads[-1].start()
        eventually(lambda: sum(map(len, list(turns._queues.values()))) == len(threads))
    turns.give_back()
    for thread in threads:
        thread.join()
    assert served == ["flood", "other", *["flood"] * 4]


def admitted(gate, collection):
    ticket = gate.admit()
    try:
        ticket.assign(collection, writes=False)
    except Exception:
        ticket.leave()
        raise
    return ticket


def test_a_collection_fills_a_server_only_while_it_is_alone():
    gate = Gate("indexer", 8)
    for ticket in [admitted(gate, "flood") for _ in range(8)]:
        ticket.leave()
    admitted(gate, "other").leave()
    for _ in range(6):
        admitted(gate, "flood")
    assert reason_of(admitted, gate, "flood") == "OVERLOADED"
    assert admitted(gate, "other").collection == "other"


def test_long_work_rests_until_another_collections_short_call_has_ended(monkeypatch):
    monkeypatch.setattr(fairness, "_LONGEST_REST_SECONDS", 60)
    lane = fairness.Lane()
    lane.count_short_call("scans", 1)
    lane.count_short_call("other", 1)
    resting = threading.Thread(target=lane.rest, args=("scans", 60))
    resting.start()
    resting.join(0.1)
    assert resting.is_alive()
    lane.count_short_call("other", -1)
    resting.join(30)
    assert not resting.is_alive()
