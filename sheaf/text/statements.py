"""Cues in what people say: that a message states something, a preference or a change, and what a question is after.

They are English and Korean. In other languages a message is only told from a question by its question mark.
"""

from __future__ import annotations

import re
from enum import IntFlag

_READ_CHARS, _QUESTION_CHARS = 4000, 300


class Cue(IntFlag):
    """The numbers are stored."""

    STATES = 1
    PREFERS = 2
    CHANGES = 4


_SENTENCE = re.compile(r"[^\s.!?。！？](?:[^.!?。！？\n]|\.(?=\S))*+[.!?。！？]*+")
_ASKS = re.compile(
    r"[?？]\W*$|(?:나요|까요|[을할일]까|[였었았했]지|더라|뭐야|(?:알려|추천해|말해) ?(?:줘|주세요))\W*$"
    r"|^(?:wh(?:at|ere|ich|o|y)|how|(?:can|could|would|do|did) (?:you|i)|please|tell me|remind me)\b",
    re.IGNORECASE,
)
_ADVERBS = r"(?: (?:\w+ly|also|just|still|do|much|quite|generally))*"
_PREFERS = re.compile(
    rf"\b(?:i|we){_ADVERBS} (?:prefer|dislike|hate|detest|love|like|enjoy|avoid|refuse|never|only|always"
    rf"|(?:can['’]?t|cannot|do ?n['’o]t|won['’]t|will not){_ADVERBS} "
    r"(?:like|enjoy|eat|drink|stand|tolerate|have|use|want|wear|do|drive|fly|afford|consume|care))\b"
    r"|\b(?:allerg|intoleran|aversion|averse|my favou?rite|my preference|a (?:strong )?(?:preference|dislike))"
    rf"|\b(?:i['’]?m|i am){_ADVERBS} (?:an? )?(?:strict )?"
    r"(?:veg(?:an|etarian)|diabetic|celiac|afraid|sensitive|opposed|not (?:a fan|interested|comfortable|fond|into))"
    r"|좋아(?:해|합|하)|싫어|선호|알레르기|알러지|못 ?(?:먹|마[셔시십])|안 ?(?:먹|마[셔시십])|채식|비건|질색",
    re.IGNORECASE,
)
_CHANGES = re.compile(
    r"\b(?:moved|relocated|switched|changed|replaced|upgraded|quit|resigned|joined|promoted|sold|traded|cancell?ed"
    r"|rescheduled|postponed|renamed|stopped|gave up|no longer|any ?more|from now on|these days|correction|update:"
    r"|my new|our new|(?:i|we|i['’]m|am|is|are|it['’]s) now|now (?:i|we|my|it))(?!\w)"
    r"|이사|이직|옮[겼기겨]|바[꿨꾸꿔뀌]|변경|그만[뒀두]|끊었|취소|이제[는부 ]|더 ?이상|정정",
    re.IGNORECASE,
)
_ABOUT_A_REPLY = re.compile(
    r"\byou(?:['’]ve| have| had)?(?: \w+ly| once| just)? "
    r"(?:said|told|mentioned|recommended|suggested|gave|provided|wrote|listed|explained|showed|made|created"
    r"|came up|described|proposed|advised|shared|generated|found|called|named|answered)\b"
    r"|\bdid you (?!know)|\byour (?:answer|reply|suggestion|recommendation|advice|list|code|plan)"
    r"|\b(?:our|the) (?:previous|last|earlier) (?:chat|conversation)"
    r"|[네니] ?가 |(?:말해|알려|추천해|설명해|만들어|[써짜]) ?(?:준|줬|주신|주셨)",
    re.IGNORECASE,
)
_FOR_ADVICE = re.compile(
    r"\b(?:recommend(?:ations?)?|suggest(?:ions?)?|advice|tips|ideas|options|should (?:i|we)|what are some"
    r"|best (?:way|place)s?|how (?:can|do) i|help me|plan|book|pick|choose)\b"
    r"|추천(?!해 ?[준줬])|좋을까|[먹할갈볼살]까|골라",
    re.IGNORECASE,
)


# A change to these is told in other words than the question about them has.
_WORDS_OF_CHANGE = [
    (re.compile(question, re.IGNORECASE), words)
    for question, words in (
        (
            r"\bwhere\b.*\b(?:liv(?:e|ing)|based)\b|\b(?:my|our) (?:\w+ )?(?:address|city|home)\b|\bliv(?:e|ing) in\b",
            "moved relocated",
        ),
        (
            r"\b(?:where|who)\b.*\bwork\b|\bmy (?:\w+ )?(?:job|employer|company)\b",
            "job joined quit resigned hired",
        ),
        (r"어디.*[살사][지니아고나는]|사는 ?[곳데동]|집이? ?어디|주소", "이사"),
        (r"직장|회사.*어디|어디.*(?:회사|일하|일해|다[니녀])", "이직 입사 퇴사"),
    )
]


def words_of_change(question: str) -> str:
    return " ".join(
        words for pattern, words in _WORDS_OF_CHANGE if pattern.search(question, 0, _QUESTION_CHARS)
    )


def cues_of(message: str) -> Cue:
    stated = "\n".join(s for s in _SENTENCE.findall(message[:_READ_CHARS]) if not _ASKS.search(s))
    cues = Cue.STATES if stated else Cue(0)
    for cue, pattern in ((Cue.PREFERS, _PREFERS), (Cue.CHANGES, _CHANGES)):
        cues |= cue if pattern.search(stated) else 0
    return cues


def asks(message: str) -> bool:
    return any(map(_ASKS.search, _SENTENCE.findall(message[:_READ_CHARS])))


def asks_about_a_reply(question: str) -> bool:
    return _ABOUT_A_REPLY.search(question) is not None


def asks_for_advice(question: str) -> bool:
    return _FOR_ADVICE.search(question) is not None
