"""Loads the sets whose questions are about conversations."""

from __future__ import annotations

import json
import random
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.recall.document_sets import unpacked
from benchmarks.recall.measure import Question, seeded_sample

_QUESTIONS_PER_DIALOGUE = 50
_UNANSWERABLE_CATEGORY = 5
_PREFERENCE_CHATS = 8


class Message(NamedTuple):
    role: str
    name: str
    content: str
    create_time: datetime | None = None
    # Which of the user's chats it is from, where the set says.
    chat: int = 0

    @property
    def line(self) -> str:
        """As a peer shows it."""
        return f"{self.name or self.role}: {self.content}\n"


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    questions: list[Question]


def _dated_turns(record: dict[str, Any]) -> Iterator[tuple[dict[str, Any], datetime]]:
    endings = (key.removeprefix("session_") for key in record)
    for number in sorted(filter(str.isdigit, endings), key=int):
        began = datetime.strptime(record[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in record[f"session_{number}"]:
            yield turn, began.replace(tzinfo=UTC)


def _dialogue(record: dict[str, Any]) -> Conversation:
    """Whoever speaks first is the user."""
    turns = [(turn, time) for turn, time in _dated_turns(record) if turn["text"].strip()]
    user = turns[0][0]["speaker"]
    messages = [
        Message("user" if turn["speaker"] == user else "assistant", turn["speaker"], turn["text"], time)
        for turn, time in turns
    ]
    texts = {turn["dia_id"]: turn["text"] for turn, _ in turns}
    questions = []
    for asked in record["qa"]:
        cited = asked["evidence"]
        if cited and texts.keys() >= set(cited) and asked["category"] != _UNANSWERABLE_CATEGORY:
            questions.append(Question(asked["question"], [texts[id] for id in cited]))
    return Conversation(messages, seeded_sample(questions, _QUESTIONS_PER_DIALOGUE))


def _load_locomo(file: Path) -> list[Conversation]:
    with zipfile.ZipFile(file) as archive:
        members = [member for member in sorted(archive.namelist()) if member.endswith(".json")]
        return [_dialogue(json.loads(archive.read(member))) for member in members]


def _meeting(record: dict[str, Any]) -> Conversation:
    turns = [Message("user", turn["speaker"], turn["content"]) for turn in record["meeting_transcripts"]]
    questions = []
    for asked in record["specific_query_list"]:
        cited = [
            turn for start, end in asked["relevant_text_span"] for turn in turns[int(start) : int(end) + 1]
        ]
        if evidence := [turn.content for turn in cited if turn.content.strip()]:
            questions.append(Question(asked["query"], evidence))
    return Conversation([turn for turn in turns if turn.content.strip()], questions)


def _load_qmsum(file: Path) -> list[Conversation]:
    with file.open("rb") as lines:
        return [_meeting(json.loads(line)) for line in lines]


def _ending_on_a_question(messages: list[Message]) -> list[Message]:
    """A prompt is built after a message of the user's."""
    spoken = [message for message in messages if message.content.strip()]
    return [*spoken, Message("user", "", "One more question.", spoken[-1].create_time, -1)]


def _months_of_chat(record: dict[str, Any]) -> Conversation:
    times = [
        datetime.strptime(date, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)
        for date in record["haystack_dates"]
    ]
    messages, evidence = [], []
    for number in sorted(range(len(times)), key=times.__getitem__):
        for turn in record["haystack_sessions"][number]:
            messages.append(Message(turn["role"], "", turn["content"], times[number], number))
            evidence += [turn["content"]] * bool(turn.get("has_answer"))
    asked = [Question(record["question"], evidence)] * bool(evidence)
    return Conversation(_ending_on_a_question(messages), asked)


def _load_longmemeval(file: Path) -> list[Conversation]:
    return [_months_of_chat(json.loads(data)) for data in unpacked(file).values()]


def _load_prefeval(file: Path) -> list[Conversation]:
    """Each conversation is the set's filler chats, shuffled together with one stated preference of each topic."""
    members, generator = unpacked(file), random.Random(0)
    chats = [
        [Message(turn["role"], "", turn["content"]) for turn in chat["conversation"]]
        for chat in json.loads(members["benchmark_dataset/filtered_inter_turns.json"])
    ]
    drawn = [
        generator.sample(json.loads(data), _PREFERENCE_CHATS)
        for name, data in members.items()
        if "explicit_preference" in name
    ]
    conversations = []
    for number in range(_PREFERENCE_CHATS):
        stated = [topic[number] for topic in drawn]
        mixed = chats + [
            [Message("user", "", s["preference"]), Message("assistant", "", "Noted.")] for s in stated
        ]
        generator.shuffle(mixed)
        questions = [Question(each["question"], [each["preference"]]) for each in stated]
        conversations.append(Conversation(_ending_on_a_question(list(chain(*mixed))), questions))
    return conversations


class ConversationSource(NamedTuple):
    read: Callable[[Path], list[Conversation]]
    location: str
    # By words, and with a model.
    targets: tuple[float, float | None]
    # The others fit only what a model adds. Their evidence is so seldom a reply that a fit would hide all replies.
    fits_words: bool = True
    # Whether it is also measured with each chat as a session of its own.
    has_chats: bool = False
    model: str = "english"

    def load(self, data: Path) -> list[Conversation]:
        return self.read(data / self.location)


CONVERSATION_SETS = {
    "locomo": ConversationSource(_load_locomo, "locomo/locomo10.zip", (0.84, None)),
    "qmsum": ConversationSource(_load_qmsum, "qmsum/val.jsonl", (0.45, None)),
    "longmemeval": ConversationSource(
        _load_longmemeval, "longmemeval/longmemeval.tar.xz", (0.86, 0.9), fits_words=False, has_chats=True
    ),
    "prefeval": ConversationSource(_load_prefeval, "prefeval/prefeval.tar.xz", (0.3, 0.8), fits_words=False),
}
