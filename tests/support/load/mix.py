"""The calls that make up the load. Each checks its reply against the cap that it asked for."""

from __future__ import annotations

import random
from collections.abc import Callable

from sheaf import SheafError, v1
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter
from tests.support.client import Client
from tests.support.measures import chars, json_of
from tests.support.stage import Stage

OVER_CAP = "OVER_CAP"
_SESSIONS = 8
_REWRITTEN_PATHS = 50
_WRITTEN_BYTES = 4000


def _within(size: int, cap: int) -> None:
    if size > cap:
        raise SheafError(OVER_CAP, f"{size} is over the cap of {cap}")


class Mix:
    """Fills the collection, then makes calls. A call's number decides all about it."""

    def __init__(self, stage: Stage, client: Client, *, writes_documents: bool = True) -> None:
        self._client, self._topics, self._files = client, stage.topics, stage.files
        self._tokens = counter(DEFAULT_TOKENIZER)
        client.write(stage.files)
        self._paths = sorted(client.stored_paths())
        for number in range(_SESSIONS):
            client.append(f"session-{number}", "first", stage.topics[0])
        self._calls: dict[str, tuple[int, Callable[[random.Random], None]]] = {
            "collect, structured": (30, self._collect),
            "collect, prompt": (20, self._collect_prompt),
            "read": (20, self._read),
            "append an event": (15, self._append),
            "build a prompt": (10, self._build_prompt),
            "write a document": (5 * writes_documents, self._write),
        }

    def call(self, number: int) -> tuple[str, str]:
        """The kind of call that it was, and the reason if it failed."""
        chance = random.Random(number)
        (kind,) = chance.choices(list(self._calls), [weight for weight, _ in self._calls.values()])
        try:
            self._calls[kind][1](chance)
        except SheafError as error:
            return kind, error.reason
        return kind, ""

    def _collect(self, chance: random.Random) -> None:
        cap = chance.choice((2800, 5200))
        batch = self._client.batch(topic=chance.choice(self._topics), max_output_chars=cap)
        _within(chars(json_of(batch)), cap)
        if batch.batch.has_more and chance.random() < 0.2:
            _within(
                chars(json_of(self._client.batch(continuation_token=batch.batch.continuation_token))), cap
            )

    def _collect_prompt(self, chance: random.Random) -> None:
        cap = chance.choice((500, 1000))
        batch = self._client.batch(topic=chance.choice(self._topics), max_tokens=cap, format=v1.FORMAT_PROMPT)
        _within(self._tokens(batch.prompt), cap)

    def _read(self, chance: random.Random) -> None:
        cap = chance.choice((1500, 12_000))
        page = self._client.call("ReadDocument", path=chance.choice(self._paths), max_chars=cap)
        _within(chars(page.content), cap)

    def _append(self, chance: random.Random) -> None:
        text = ". ".join(chance.choices(self._topics, k=3))
        self._client.append(f"session-{chance.randrange(_SESSIONS)}", f"{chance.getrandbits(64):x}", text)

    def _build_prompt(self, chance: random.Random) -> None:
        session, cap = f"session-{chance.randrange(_SESSIONS)}", chance.choice((500, 2000))
        reply = self._client.call(
            "BuildPrompt", session_id=session, max_tokens=cap, query=chance.choice(self._topics)
        )
        _within(self._tokens(reply.prompt), cap)

    def _write(self, chance: random.Random) -> None:
        text = self._files[chance.choice(self._paths)][:_WRITTEN_BYTES].decode(errors="ignore")
        self._client.write({f"written/{chance.randrange(_REWRITTEN_PATHS)}.md": text.encode()})
