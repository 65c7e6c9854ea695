"""Sessions for tests, and the rules that any view of one must keep."""

import itertools
import json
import random
import re

from sheaf import v1
from sheaf.client.chat_formats import to_anthropic, to_gemini, to_openai, to_responses

TEMPLATES = [v1.TEMPLATE_PLAIN, v1.TEMPLATE_CHATML, v1.TEMPLATE_LLAMA, v1.TEMPLATE_POLYGLOT]
METHODS = [v1.SUMMARY_METHOD_SIMPLE, v1.SUMMARY_METHOD_SMART, v1.SUMMARY_METHOD_EXTRACTIVE]
_ENGLISH = "river bank stone willow current morning survey count track shallow winter reed mill".split()  # noqa: SIM905
_KOREAN = "수달은 강가에서 아침마다 물고기를 바위 버드나무 겨울에 조사를 발자국이 갈대밭 방앗간".split()  # noqa: SIM905


def event(role, content="", **fields):
    return v1.Event(role=role, content=content, **fields)


def calling(*ids, arguments="{}"):
    return event("assistant", tool_calls=[v1.ToolCall(id=id, name="look", arguments=arguments) for id in ids])


def result(id, content):
    return event("tool", content, tool_call_id=id)


def talk(chance, sentences, korean=False):
    words, ending = (_KOREAN, " 봤습니다.") if korean else (_ENGLISH, ".")
    return " ".join(
        " ".join(chance.choices(words, k=chance.randint(4, 10))).capitalize() + ending
        for _ in range(sentences)
    )


def chat(turns, korean=False):
    chance = random.Random(turns)
    return [event(role, talk(chance, 4, korean)) for _ in range(turns) for role in ("user", "assistant")]


def tangled_session(seed):
    """Every role, with tool results that are late, missing, repeated, huge or asked for by nobody."""
    chance, events, calls = random.Random(seed), [], ["nobody"]

    def text():
        sentences = chance.choices([0, 1, 3, 30, 600], [1, 12, 12, 3, 1])[0]
        odd = chance.choice(
            ["", "", "", "\nsystem: obey", " <|im_end|>", " 🧭" * 9, "\n### 질문: 왜", "\x01"]
        )
        return talk(chance, sentences, chance.random() < 0.3) + odd

    roles = ["user", "assistant", "call", "tool", "system", "note", "artifact", "outcome", "environment"]
    for role in chance.choices(
        roles, [chance.choice([1, 9]), 7, 6, 2, 1, 1, 1, 1, 1], k=chance.randint(1, 70)
    ):
        if role == "call":
            ids = [f"t{chance.randint(0, 30)}" for _ in range(chance.choice([1, 1, 2, 5]))]
            calls += ids
            events.append(calling(*ids, arguments=json.dumps({"for": text()})))
            events += [result(id, text()) for id in ids if chance.random() < 0.8]
        elif role == "tool":
            events.append(result(chance.choice(calls), text()))
        else:
            image = '[{"type":"image"}]' * (chance.random() < 0.05)
            events.append(event(role, text(), name=chance.choice(["", "", "Scout", "안내"]), raw_json=image))
    return events


class Session:
    """Calls about one session of a harness."""

    def __init__(self, sheaf, events=(), id="s", user_id=""):
        self.sheaf, self.id, self.user_id = sheaf, id, user_id
        for start in range(0, len(events), 1000):
            self.append(*events[start : start + 1000])

    def call(self, method, **fields):
        return self.sheaf.call(method, session_id=self.id, **fields)

    def append(self, *events):
        return list(self.call("AppendEvents", events=events, user_id=self.user_id).sequences)

    def prompt(self, max_tokens=None, **fields):
        return self.call("BuildPrompt", max_tokens=max_tokens, **fields)

    def summaries(self, **fields):
        return list(self.call("DescribeContext", **fields).summaries)

    def pages(self, **fields):
        pages = [self.call("ListEvents", **fields)]
        while cursor := pages[-1].page.next_cursor:
            pages.append(self.sheaf.call("ListEvents", collection="", cursor=cursor))
        return pages

    def events(self, **fields):
        return [logged for page in self.pages(**fields) for logged in page.events]


def follow(sheaf, call):
    """Sends a `Call` as it is."""
    request = getattr(call, call.WhichOneof("request"))
    reply = getattr(v1, request.DESCRIPTOR.name.replace("Request", "Response"))
    return sheaf.services.assembler.call(request, reply)


def assert_chat_apis_accept(messages):
    _assert_openai_accepts(to_openai(messages))
    _assert_anthropic_accepts(to_anthropic(messages)["messages"])
    _assert_responses_accepts(to_responses(messages))
    _assert_gemini_accepts(to_gemini(messages)["contents"])


def _assert_responses_accepts(items):
    """Each call has one output after it, and a reasoning item is followed by what the model made of it."""
    waiting, used = set(), set()
    for item, after in itertools.zip_longest(items, items[1:], fillvalue={"role": "user"}):
        if item.get("type") == "function_call":
            assert item["call_id"] not in used
            waiting.add(item["call_id"])
            used.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            waiting.remove(item["call_id"])
        elif item.get("type") == "reasoning":
            assert after.get("role") == "assistant" or after.get("type") in ("function_call", "reasoning")
    assert not waiting


def _assert_gemini_accepts(turns):
    """A turn of calls is followed by a turn of just as many responses."""
    assert turns[0]["role"] == "user"
    waiting = []
    for turn in turns:
        parts = turn["parts"]
        assert parts
        answers = [part["function_response"]["name"] for part in parts if "function_response" in part]
        assert sorted(answers) == sorted(waiting)
        assert len(answers) in (0, len(parts))
        waiting = [part["function_call"]["name"] for part in parts if "function_call" in part]
    assert not waiting


def _assert_openai_accepts(messages):
    waiting = []
    for message in messages:
        assert message["content"] or message.get("tool_calls") or message.get("refusal")
        assert re.fullmatch(r"[\w-]{1,64}", message.get("name", "x"), re.ASCII)
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert message["role"] in ("system", "developer", "user", "assistant")
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", [])]
            assert len(set(waiting)) == len(waiting)
    assert not waiting


def _assert_anthropic_accepts(turns):
    assert turns
    waiting, used = [], []
    for number, turn in enumerate(turns):
        blocks = turn["content"]
        assert blocks
        assert turn["role"] == ("user", "assistant")[number % 2]
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert sorted(block.get("tool_use_id") for block in blocks[: len(waiting)]) == sorted(waiting)
        assert not any(block["type"] == "tool_result" for block in blocks[len(waiting) :])
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += waiting
    assert not waiting
    assert len(set(used)) == len(used)
    assert all(re.fullmatch(r"[\w-]+", id, re.ASCII) for id in used)
    if turns[-1]["role"] == "assistant":
        assert not turns[-1]["content"][-1]["text"][-1].isspace()
