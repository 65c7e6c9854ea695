"""Servers and Sheaf's own processes die without warning."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import pytest

from sheaf import SheafError, v1
from sheaf.rpc.channel import Channel
from tests.support.conversations import Session, event
from tests.support.harness import reason_of
from tests.support.measures import paths_of
from tests.support.processes import Command, eventually
from tests.support.texts import notes


@pytest.mark.parametrize("name", ["postgres", "opensearch"])
def test_a_server_that_restarts_gives_unavailable_and_then_all_that_it_had(indexes, request, direct, name):
    server = request.getfixturevalue(name)
    direct.write(notes(5))
    session = Session(direct, [event("user", "heron")])
    first = direct.batch("otter", max_docs=2)
    server.stop()
    with ThreadPoolExecutor() as pool:
        try:
            assert reason_of(direct.find, "otter") == "UNAVAILABLE"
            assert reason_of(direct.after, first) == "UNAVAILABLE"
            assert reason_of(direct.write, {"late.md": "heron"}) == "UNAVAILABLE"
            assert reason_of(direct.services.engine.check) == "UNAVAILABLE"
        finally:
            starting = pool.submit(server.start)

        def answers():
            if starting.done():
                starting.result()  # raises, with the server's log, if it could not start
            try:
                return [direct.find("otter")]
            except SheafError as error:
                assert error.reason == "UNAVAILABLE"

        assert sorted(*eventually(answers, seconds=180)) == list(notes(5))
        starting.result()
    rest = direct.walk(continuation_token=first.batch.continuation_token)
    assert sorted(paths_of([first, *rest])) == list(notes(5))
    direct.write({"late.md": "heron"})
    assert direct.find("heron") == ["late.md"]
    assert "heron" in session.prompt(query="heron").prompt


class Fleet(ExitStack):
    """Two indexers and two assemblers as processes. Each link spreads its calls over both of a role."""

    def start(self, folder, *options):
        self.processes = {}
        indexers = self._pair(folder, "indexer", *options)
        assemblers = self._pair(folder, "assembler", *options, "--indexer", indexers)
        self.indexer = self.enter_context(closing(Channel(indexers, "indexer")))
        self.assembler = self.enter_context(closing(Channel(assemblers, "assembler")))

    def _pair(self, folder, role, *options):
        self.processes[role] = [
            self.enter_context(Command(folder / f"{role}{n}").serving(role, *options, "--log-level", "error"))
            for n in range(2)
        ]
        return "ipv4:" + ",".join(process.addresses[role] for process in self.processes[role])


def until_answered(call, *arguments):
    def attempt():
        try:
            return [call(*arguments)]
        except SheafError as error:
            assert error.reason == "UNAVAILABLE", error

    return eventually(attempt)[0]


def test_nothing_is_lost_or_repeated_when_an_indexer_and_an_assembler_are_killed(
    join, index_settings, database_url, redis_server, tmp_path
):
    steady, stop = notes(24), threading.Event()
    join(**index_settings).write(steady)
    stored, appended, rounds = {}, [], [0] * 5

    def write(worker, number):
        chance = random.Random(f"{worker} {number}")
        path = f"notes/{chance.randrange(8):03}-{worker}.md"
        text = None if chance.random() < 0.3 else f"otter mark{worker}x{number}"
        one = v1.DocumentWrite(path=path, content=(text or "").encode(), delete=not text)
        until_answered(fleet.indexer.call, v1.WriteDocumentsRequest(writes=[one]), v1.WriteDocumentsResponse)
        stored[path] = text

    def append(_, number):
        request = v1.AppendEventsRequest(session_id="s", events=[event("user", "hi", event_id=str(number))])
        until_answered(fleet.assembler.call, request, v1.AppendEventsResponse)
        appended.append(str(number))

    def walk(worker, _):
        order = [v1.ORDER_RELEVANCE, v1.ORDER_PATH][worker % 2]
        request, batches = v1.CollectContextRequest(topic="otter", order=order, max_docs=4, max_batches=1), []
        while not batches or request.continuation_token:
            batches += until_answered(list_of_batches, request)
            request.continuation_token = batches[-1].batch.continuation_token
        paths = paths_of(batches)
        assert len(paths) == len(set(paths))
        assert steady.keys() <= set(paths)

    def list_of_batches(request):
        return list(fleet.assembler.stream(request, v1.CollectContextResponse))

    def repeat(worker, job):
        for number in count():
            if stop.is_set():
                return
            job(worker, number)
            rounds[worker] += 1

    def let_each_work():
        goals = [done + 3 for done in rounds]
        eventually(lambda: any(w.done() for w in workers) or all(map(int.__ge__, rounds, goals)), seconds=90)

    options = ["--database-url", database_url, "--redis-url", redis_server.url]
    with Fleet() as fleet, ThreadPoolExecutor(5) as pool:
        fleet.start(tmp_path, *options, *(f"--opensearch-url={url}" for url in index_settings.values()))
        workers = [pool.submit(repeat, *job) for job in enumerate([write, write, append, walk, walk])]
        try:
            for role in ("indexer", "assembler"):
                let_each_work()
                fleet.processes[role][0].kill()
            let_each_work()
        finally:
            stop.set()
        for worker in workers:
            worker.result()
        everything = v1.FindCandidatesRequest(query="otter", limit=1000)
        found = fleet.indexer.call(everything, v1.FindCandidatesResponse).candidates

    kept = {path: text for path, text in stored.items() if text}
    assert {candidate.path for candidate in found} == {*steady, *kept}
    after = join(**index_settings)
    assert all(after.find(text.split()[1])[0] == path for path, text in kept.items())
    assert [logged.event_id for logged in Session(after).events(page_size=100)] == appended
