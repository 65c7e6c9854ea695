"""How likely a sentence is to be asked about later, for each of its tokens. The cues are English and Korean.

A message that tells what its speaker did, and when, is worth keeping as a whole, so a sentence also counts the cues
of its message. Without them, "It was the best day" would lose what it is about.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

from sheaf.ranking.model import MODEL
from sheaf.text.statements import Cue, cues_of

_WEIGHTS = MODEL["summary"]
# About the scale of the points that earlier releases stored, with which new ones are merged.
_SCALE = 0.05
_ENOUGH_KEYWORDS = 6
_USUAL_BYTES = 150
_NUMBER = re.compile(r"\d")
_OF_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b|저는|제가|나는|내가|우리|(?<!\w)[제내난] ")
_OF_THE_LISTENER = re.compile(r"\b[Yy]our?\b|당신|너는|네가")
_TIME = re.compile(
    r"\b(?:yesterday|tomorrow|tonight|recently|ago|(?:last|next|this) (?:night|week|weekend|month|year|summer|winter)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|april|june|july|august|september|october|november"
    r"|december)\b|어제|내일|모레|지난|다음 ?[주달]|작년|내년|요일|\d월",
    re.IGNORECASE,
)
_DEED = re.compile(
    r"\b(?:I|[Ww]e)(?:['’]ve| have| had)?(?: just| also| even| \w+ly)? "
    r"(?:\w{2,}ed|went|got|took|made|had|bought|met|saw|won|found|ran|began|lost|did|left|wrote|read|gave|been)\b"
    r"|[았었였했갔왔샀봤됐](?:[다어고]|습니다)"
)
_COMMITMENT = re.compile(
    r"\b(?:decid|agree|must|deadline|because|remember|important|never|will\b)|결정|합의|반드시|중요|마감|기억|때문|까지",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+|\b[A-Z]{2,}")


def importances(message: str, role: str, keywords: Mapping[str, Sequence[str]]) -> dict[str, float]:
    """Of a message's sentences, which `keywords` has as its keys."""
    length = math.log(max(len(message.encode()) / _USUAL_BYTES, 1))
    shared = _logit(
        message_of_oneself=bool(_OF_ONESELF.search(message)),
        message_of_the_listener=bool(_OF_THE_LISTENER.search(message)),
        message_deed=bool(_DEED.search(message)),
        message_time=bool(_TIME.search(message)),
        message_number=bool(_NUMBER.search(message)),
        # The longer it is, the surer it is to have some cue.
        message_length=length,
        long_reply=min(max(length - math.log(2), 0), 2) * (role == "assistant"),
        tool_result=role == "tool",
    )
    return {
        sentence: _SCALE * math.exp(shared + _own_logit(sentence, len(set(words)), is_users=role == "user"))
        for sentence, words in keywords.items()
    }


def _own_logit(sentence: str, keywords: int, *, is_users: bool) -> float:
    substance, cues = min(keywords / _ENOUGH_KEYWORDS, 1), cues_of(sentence) if is_users else Cue(0)
    marks = _logit(
        name=min(len(_NAME.findall(sentence)), 3),
        number=bool(_NUMBER.search(sentence)),
        commitment=bool(_COMMITMENT.search(sentence)),
        of_oneself=bool(_OF_ONESELF.search(sentence)),
        preference=bool(cues & (Cue.LIKES | Cue.AVOIDS)),
        change=Cue.CHANGES in cues,
    )
    # "I totally agree" has the marks of a fact, and nothing that they could be about.
    return marks * min(2 * substance, 1) ** 2 + _logit(
        keywords=substance,
        keyword_density=keywords / (len(sentence.encode()) / 4 + 4),
        of_the_listener=bool(_OF_THE_LISTENER.search(sentence)),
        question=sentence.endswith(("?", "？")),
    )


def _logit(**features: float) -> float:
    return sum(_WEIGHTS[name] * value for name, value in features.items())
