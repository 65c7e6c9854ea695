"""Summarises one message into points, by each of the three methods. It only ever quotes."""

from __future__ import annotations

import re
from collections import Counter

from sheaf import v1
from sheaf.contract.events import LANES, Lane
from sheaf.internal.v1 import Point
from sheaf.text import analyzer, sentences
from sheaf.text.analyzer import Script
from sheaf.text.stopwords import ENGLISH, korean_stem, language_of, stop_words
from sheaf.text.strings import shortened
from sheaf_assembler.budget import tokenizers
from sheaf_assembler.sessions.render.quotes import day_of, speaker
from sheaf_assembler.sessions.summary.importance import importances

_UNCHANGED_BELOW = 50
_SIMPLE_CHARS = 100
_SENTENCE_CHARS = 300
_READ_CHARS = 6000
_SMALL_TALK = frozenset(
    """oh ok okay yes yeah yep hey hi hello thanks thank sure wow cool great good nice awesome amazing glad really
    well um uh hmm mm like know think get got going gonna want see sounds sound lot thing things way one let
    don didn doesn isn something anything right now up out make makes feel love always even keep
    네 예 아니요 응 안녕하세요 감사합니다 고마워
    알겠습니다 좋아요 그리고 그런데 하지만 그래서 정말 너무 저 저는 제가 우리""".split()  # noqa: SIM905
)
_KOREAN_PREDICATE = re.compile(
    "(?:니다|[어아해세네예에지까나]요|[했었았였한된는있없이]다|[하했되있없][고며면는서게기지]|[셔해어아]서|[는은]데|니까)$"
)


def keywords(text: str) -> list[str]:
    """The words that say what a text is about, as they are written, with repeats."""
    words = []
    for script, token in analyzer.tokens(text):
        if script is Script.HANGUL:
            if not _KOREAN_PREDICATE.search(token) and token not in _SMALL_TALK:
                words.append(korean_stem(token))
        elif script is Script.SPACED:
            if (word := token.casefold()) not in ENGLISH and not word.isdigit():
                words.append(word)
        else:
            words += re.findall(r"[\u4e00-\u9fff]{2,4}|[\u30a1-\u30fc]{2,}", token)
    stopped = stop_words(set(words), language_of(set(words)))
    return [word for word in words if 1 < len(word) <= 32 and word not in stopped and word not in _SMALL_TALK]


def summarise(event: v1.Event, method: int) -> tuple[list[Point], Counter[str]]:
    """The points of a message, and how often it uses each keyword."""
    if LANES[event.role] not in (Lane.CONVERSATION, Lane.NOTES):
        return [], Counter()
    text = event.content.strip() or ", ".join(f"called {call.name}" for call in event.tool_calls)
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS - 1000]}\n\n{text[-1000:]}"
    parts = {
        shortened(sentence, _SENTENCE_CHARS): keywords(sentence) for sentence in sentences.sentences(text)
    }
    topics = Counter(word for words in parts.values() for word in words)
    if len(text) < _UNCHANGED_BELOW:
        importance = importances(text, event.role, parts)
        pieces = {" ".join(text.split()): max(importance.values())} if importance else {}
    elif method == v1.SUMMARY_METHOD_SIMPLE:
        opening = " ".join(text.split())[:_SIMPLE_CHARS]
        cut = "…" * (len(" ".join(text.split())) > _SIMPLE_CHARS)
        unseen = ", ".join([word for word, _ in topics.most_common() if word not in opening.casefold()][:4])
        (score,) = importances(text, event.role, {opening: keywords(opening)}).values()
        pieces = {opening + cut + f" ({unseen})" * bool(unseen): score}
    else:
        ordered, importance = list(parts), importances(text, event.role, parts)
        if method == v1.SUMMARY_METHOD_SMART:
            kept = {
                ordered[0],
                ordered[-1],
                max(ordered[1:-1], key=importance.__getitem__, default=ordered[0]),
            }
        else:
            kept = set(
                sorted(ordered, key=lambda sentence: -importance[sentence])[: min(1 + len(ordered) // 2, 4)]
            )
        pieces = {sentence: importance[sentence] for sentence in ordered if sentence in kept}
    who = speaker(event)
    count = tokenizers.counter(tokenizers.DEFAULT_TOKENIZER)
    return [
        Point(
            sequence=event.sequence,
            speaker=who,
            day=str(day_of(event)),
            text=piece,
            importance=score,
            tokens=count(f"{who}: {piece}\n"),
        )
        for piece, score in pieces.items()
    ], topics
