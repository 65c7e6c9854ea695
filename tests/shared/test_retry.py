"""The retry loop, and which RPCs a channel gives to it."""

import random
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from sheaf import Client, SheafError, v1
from sheaf.retry import RetryPolicy
from sheaf.rpc import channel
from sheaf.rpc.server import Listener, Server
from tests.support.harness import reason_of


class Script:
    """Raises or returns its outcomes in order, and then the last one for ever."""

    def __init__(self, *outcomes):
        self.outcomes, self.attempts = outcomes, 0

    def __call__(self, *_):
        self.attempts += 1
        outcome = self.outcomes[min(self.attempts, len(self.outcomes)) - 1]
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def policy(pauses=(0, 0), **options):
    return RetryPolicy(lambda error: isinstance(error, OSError), pauses, **options)


def test_it_returns_the_first_result_and_reports_each_retry():
    retries = Script(None)
    assert policy(on_retry=retries).run(Script(OSError(), OSError(), "done")) == "done"
    assert retries.attempts == 2


@pytest.mark.parametrize(
    ("pauses", "errors"),
    [
        ((0, 0), [OSError(1), OSError(2), OSError(3)]),
        ((), [OSError()]),
        ((0, 0), [ValueError()]),
        ((0, 0), [OSError(), ValueError()]),
        ((0, 0), [OSError(), KeyboardInterrupt()]),
    ],
)
def test_it_raises_the_last_error_when_the_pauses_run_out_or_an_error_is_not_retryable(pauses, errors):
    with pytest.raises(type(errors[-1])) as raised:
        policy(pauses).run(Script(*errors, "too late"))
    assert raised.value is errors[-1]


def test_with_a_duration_it_outlasts_its_pauses_and_still_ends():
    assert policy(seconds=1000).run(Script(*[OSError()] * 20, "done")) == "done"
    with pytest.raises(OSError):
        policy([0.001], seconds=0.01).run(Script(OSError()))


def test_its_jitter_leaves_the_programs_random_numbers_alone():
    before = random.getstate()
    policy().run(Script(OSError(), "done"))
    assert random.getstate() == before


def test_a_command_that_meets_no_failure_does_not_import_tenacity(tmp_path):
    script = "import sys; from sheaf_app.cli.main import run; sys.exit(run() or 'tenacity' in sys.modules)"
    arguments = ["collect", "keys", "--from", "examples/notes", "--data-dir", tmp_path]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)


@pytest.fixture
def serving(monkeypatch):
    """Starts a server that answers every method of a public service with one function."""
    monkeypatch.setattr(channel, "_PAUSES_SECONDS", (0, 0, 0))
    with ExitStack() as stack:

        def start(service, answer):
            servicer = type("Servicer", (), {"__getattr__": lambda *_: answer})()
            server = Server("test", {f"sheaf.v1.{service}": servicer}, listener=Listener("127.0.0.1:0"))
            stack.callback(server.stop)
            return server.address

        yield start


SHED, DOWN = SheafError("OVERLOADED", "shed"), SheafError("UNAVAILABLE", "down")


def test_a_write_waits_out_overload_but_is_not_repeated_if_it_may_have_been_done(serving):
    answer = Script(*[SHED] * 10, DOWN, v1.WriteDocumentsResponse(results=[{}]))
    with Client(indexer=serving("IndexerService", answer)) as client:
        assert reason_of(client.write, {"a.md": "otter"}) == "UNAVAILABLE"
    assert answer.attempts == 11


def test_a_walk_is_retried_briefly_at_its_start_and_for_long_once_it_has_a_token(serving):
    first = v1.CollectContextResponse(batch={"has_more": True, "continuation_token": "next"})
    last = v1.CollectContextResponse()
    answer = Script(*[DOWN] * 4, [first], *[DOWN, SHED] * 5, [last])
    with Client(serving("AssemblerService", answer)) as client:
        assert reason_of(next, client.collect("otter")) == "UNAVAILABLE"
        assert answer.attempts == 4
        assert list(client.collect("otter")) == [first, last]


def test_a_stream_is_retried_only_until_its_first_reply(serving):
    def one_reply_then_failure():
        yield v1.CollectContextResponse(prompt="first")
        raise DOWN

    answer = Script(DOWN, one_reply_then_failure())
    with closing(channel.Channel(serving("AssemblerService", answer), "assembler")) as assembler:
        replies = assembler.stream(v1.CollectContextRequest(), v1.CollectContextResponse)
        assert next(replies).prompt == "first"
        assert reason_of(next, replies) == "UNAVAILABLE"
    assert answer.attempts == 2
