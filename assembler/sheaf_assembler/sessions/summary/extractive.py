"""Summarises one message into points, by each of the three methods. It only ever quotes."""

from __future__ import annotations

import re
from collections import Counter

from sheaf import v1
from sheaf.contract.events import LANES, Lane
from sheaf.internal.v1 import Point
from sheaf.ranking.model import MODEL
from sheaf.text import analyzer, sentences
from sheaf.text.analyzer import Script
from sheaf.text.stopwords import ENGLISH, korean_stem, language_of, stop_words
from sheaf.text.strings import shortened
from sheaf_assembler.budget import tokenizers
from sheaf_assembler.sessions.render.quotes import day_of, speaker

_UNCHANGED_BELOW = 50
_SIMPLE_CHARS = 100
_SENTENCE_CHARS = 300
_READ_CHARS = 6000
_WEIGHTS = MODEL["summary"]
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
_COMMITMENT = re.compile(
    r"\b(?:decid|agree|must|deadline|because|remember|important|prefer|never|will\b)|결정|합의|반드시|중요|마감|기억|때문|까지",
    re.IGNORECASE,
)
_OF_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b|저는|제가|나는|내가|우리")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+|\b[A-Z]{2,}")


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
    importance = {sentence: _importance(sentence, words) for sentence, words in parts.items()}
    if len(text) < _UNCHANGED_BELOW:
        pieces = {" ".join(text.split()): _importance(text, list(topics))} if text else {}
    elif method == v1.SUMMARY_METHOD_SIMPLE:
        opening = " ".join(text.split())[:_SIMPLE_CHARS]
        cut = "…" * (len(" ".join(text.split())) > _SIMPLE_CHARS)
        unseen = ", ".join([word for word, _ in topics.most_common() if word not in opening.casefold()][:4])
        pieces = {opening + cut + f" ({unseen})" * bool(unseen): _importance(opening, keywords(opening))}
    else:
        ordered = list(parts)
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
    who, share = speaker(event), _WEIGHTS["tool_result"] if event.role == "tool" else 1.0
    count = tokenizers.counter(tokenizers.DEFAULT_TOKENIZER)
    return [
        Point(
            sequence=event.sequence,
            speaker=who,
            day=str(day_of(event)),
            text=piece,
            importance=share * score,
            tokens=count(f"{who}: {piece}\n"),
        )
        for piece, score in pieces.items()
    ], topics


def _importance(sentence: str, words: list[str]) -> float:
    """Facts for its length: distinct keywords, names, numbers, commitments and what speakers say of themselves."""
    features = {
        "name": min(len(_NAME.findall(sentence)), 3),
        "number": any(map(str.isdigit, sentence)),
        "commitment": bool(_COMMITMENT.search(sentence)),
        "first_person": bool(_OF_ONESELF.search(sentence)),
    }
    marks = sum(_WEIGHTS[name] * value for name, value in features.items())
    # "I totally agree" has the marks of a fact, and nothing that they could be about.
    facts = len(set(words)) + marks * min(len(set(words)) / 5, 1) ** 2
    asks = sentence.endswith(("?", "？"))
    return facts / (len(sentence.split()) + len(sentence) / 20 + 14) * (_WEIGHTS["question"] if asks else 1.0)
