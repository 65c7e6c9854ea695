"""Cues in what people say: that a message states something, a preference or a change, and what a question is after.

They are English and Korean. In other languages a message is only told from a question by its question mark.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntFlag
from functools import cache
from typing import NamedTuple

_READ_CHARS, _QUESTION_CHARS = 4000, 300


class Cue(IntFlag):
    """The numbers are stored."""

    STATES = 1
    LIKES = 2
    CHANGES = 4
    AVOIDS = 8


_SENTENCE = r"[^\s.!?。！？](?:[^.!?。！？\n]|\.(?=\S))*+[.!?。！？]*+"
_OPENS_A_QUESTION = (
    r"(?:(?:wh(?:at|ere|ich|o|y)|how|any)\b|(?:can|could|would|should|do|did) (?:you|i)\b"
    r"|(?:please )?(?:tell|remind|show|give|summari[sz]e|recap|list|find|explain|describe|suggest|recommend)\b)"
)
_ASKS = (
    r"[?？]\W*$|(?:나요|까요|[을할일]까|[였었았했]지|더라|뭐야"
    r"|(?:알려|보여|찾아|추천해|말해|요약해|정리해) ?(?:줘|주세요|줄래))\W*$"
    rf"|^{_OPENS_A_QUESTION}"
)
# "I can't eat gluten, what can I buy?" states something too.
_BEFORE_A_QUESTION = rf"[,;] (?:so |but |and )?(?={_OPENS_A_QUESTION})|(?<=[는은인한]데) |(?<=니까) "
_ADVERBS = r"(?: (?:\w+ly|also|just|still|do|much|quite))*"
_LIKES = (
    rf"\b(?:i|we){_ADVERBS} (?:prefer|love|like|enjoy|only|always)\b"
    r"|\bmy (?:favou?rite|preference)|\ba (?:strong )?preference"
    r"|좋아(?:해|합|하)|선호"
)
_AVOIDS = (
    rf"\b(?:i|we){_ADVERBS} (?:dislike|hate|detest|avoid|refuse|never"
    rf"|(?:can['’]?t|cannot|do ?n['’o]t|won['’]t|will not){_ADVERBS} "
    r"(?:like|enjoy|eat|drink|stand|tolerate|have|use|want|wear|do|drive|fly|afford|consume|care))\b"
    r"|\b(?:allerg|intoleran|aversion|averse|a (?:strong )?dislike)"
    rf"|\b(?:i['’]?m|i am){_ADVERBS} (?:an? )?(?:strict )?"
    r"(?:veg(?:an|etarian)|diabetic|celiac|afraid|sensitive|opposed|not (?:a fan|interested|comfortable|fond|into))"
    r"|싫어|알레르기|알러지|[못안] ?(?:먹|마[셔시십])|채식|비건|질색"
)
_CHANGES = (
    r"\b(?:moved|relocated|switched|changed|replaced|upgraded|quit|resigned|joined|promoted|sold|traded|cancell?ed"
    r"|rescheduled|postponed|renamed|stopped|gave up|no longer|any ?more"
    r"|from now on|these days|raised|lowered|correction|update[d:]?"
    r"|my new|our new|(?:i|we|i['’]m|am|is|are|it['’]s) now|now (?:i|we|my|it))(?!\w)"
    r"|이사|이직|옮[겼기겨]|바[꿨꾸꿔뀌]|변경|그만[뒀두]|끊었|취소|이제[는부 ]|더 ?이상|정정"
)
_ABOUT_A_REPLY = (
    r"\byou(?:['’]ve| have| had)?(?: \w+ly| once| just)? "
    r"(?:said|told|mentioned|recommended|suggested|gave|provided|wrote|listed|explained|showed|made|created"
    r"|came up|described|proposed|advised|shared|generated|found|called|named|answered)\b"
    r"|\bdid you (?!know)|\byour (?:answer|reply|suggestion|recommendation|advice|list|code|plan)"
    r"|\b(?:our|the) (?:previous|last|earlier) (?:chat|conversation)"
    r"|[네니] ?가 |(?:말해|알려|추천해|설명해|만들어|[써짜]) ?(?:준|줬|주신|주셨)"
)
_FOR_ADVICE = (
    r"\b(?:recommend(?:ations?)?|suggest(?:ions?)?|advice|tips|ideas|options|should (?:i|we)|what are some"
    r"|best (?:way|place)s?|how (?:can|do) i|help me|plan|book|pick|choose)\b"
    r"|추천(?!해 ?[준줬])|좋을까|[먹할갈볼살]까|골라"
)

_OF_ONESELF = r"\b(?:i|my|me|we|our)\b|(?<!\w)(?:[내제저나난]|우리)[가는의]? "


class Related(NamedTuple):
    """Words that a question lacks, and its answer may have."""

    # In a message that tells of a change to what is asked about.
    of_change: str
    # In the key or the text of a fact.
    of_facts: str


_RELATED = [
    (question, Related(*words))
    for question, *words in (
        (
            r"\bwhere\b.*\b(?:liv(?:e|ing)|based)\b|\b(?:my|our) (?:\w+ )?(?:address|city|home)\b|\bliv(?:e|ing) in\b",
            "moved relocated",
            "lives city home address residence location",
        ),
        (
            r"\b(?:where|who)\b.*\bwork\b|\bmy (?:\w+ )?(?:job|employer|company)\b",
            "job joined quit resigned hired",
            "works job employer company",
        ),
        (
            r"어디.*[살사][지니아고나는]|사는 ?[곳데동]|집이? ?어디|주소",
            "이사",
            "거주 주소 도시 city address",
        ),
        (
            r"직장|회사.*어디|어디.*(?:회사|일하|일해|다[니녀])",
            "이직 입사 퇴사",
            "직장 회사 직업 job employer",
        ),
        (
            _FOR_ADVICE,
            "",
            "prefers likes dislikes avoids cannot allergy allergic diet 선호 싫어 알레르기 식단",
        ),
    )
]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, since most commands read no message."""
    return re.compile(pattern, re.IGNORECASE)


def related_words(question: str) -> Related:
    found = [words for pattern, words in _RELATED if _compiled(pattern).search(question, 0, _QUESTION_CHARS)]
    return Related(" ".join(each.of_change for each in found), " ".join(each.of_facts for each in found))


def cues_of(message: str) -> Cue:
    stated = "\n".join(clause for clause in _clauses(message) if not _compiled(_ASKS).search(clause))
    cues = Cue.STATES if stated else Cue(0)
    for cue, pattern in ((Cue.LIKES, _LIKES), (Cue.AVOIDS, _AVOIDS), (Cue.CHANGES, _CHANGES)):
        cues |= cue if _compiled(pattern).search(stated) else 0
    return cues


def _clauses(message: str) -> Iterator[str]:
    for sentence in _compiled(_SENTENCE).findall(message[:_READ_CHARS]):
        first, *rest = _compiled(_BEFORE_A_QUESTION).split(sentence, 1)
        # "By the way" states nothing.
        yield from (
            [first, *rest]
            if rest and (_compiled(_OF_ONESELF).search(first) or not first.isascii())
            else [sentence]
        )


def asks(message: str) -> bool:
    return any(map(_compiled(_ASKS).search, _clauses(message)))


def asks_about_oneself(question: str) -> bool:
    return _compiled(_OF_ONESELF).search(question) is not None


def asks_about_a_reply(question: str) -> bool:
    return _compiled(_ABOUT_A_REPLY).search(question) is not None


def asks_for_advice(question: str) -> bool:
    return _compiled(_FOR_ADVICE).search(question) is not None
