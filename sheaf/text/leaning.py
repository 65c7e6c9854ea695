"""Whether a sentence leans on the one before it: it opens with a pronoun or a connective."""

from __future__ import annotations

import re

_WORDS = (
    # English. "This page" and its like point at the document, and "It is possible" at nothing.
    r"It(?! (?:is|was|'s) (?:\w+ )?(?:possible|important|recommended|necessary|best|easy|worth))"
    r"|Th(?:is|ese)(?! (?:page|document|guide|article|section|chapter|tutorial|paper))"
    r"|Its|They|Their|He|His|She|Her|That|Those|Such|Both|The (?:former|latter)"
    r"|However|Otherwise|Therefore|Thus|Instead|Then|But|So|Afterwards|After that|In (?:that|this) case|If (?:so|not)"
    r"|Er|Dies(?:e[rsnm]?)?|Da(?:bei|für|nach|her|mit|durch)|Deshalb|Sonst"  # German
    r"|Ils?(?! (?:y|faut))|Elles?|Cela|Ceci|Cette|Ces|Cependant|Sinon"  # French
    r"|Él|Ella|Ell[oa]s|Est[oa]s?|Eso|Sin embargo"  # Spanish
    r"|Quest[oaie]|Tuttavia|Ele|Ela|Isso|Isto"  # Italian and Portuguese
    r"|Он[аои]?|Это[т]?|Эт[аи]|Однако|Поэтому"  # Russian
    r"|[이그](?:[는를가들의]|들[은이의]|것[은이을]|때|곳[은에]?|렇게|러한|런|후|로 인해)?|그녀[는의가]|해당"  # Korean
    r"|하지만|그러나|그래서|따라서|그러면|그렇지|대신"
)
_LEANS = re.compile(
    rf"[\s>*_]*(?:(?:{_WORDS})(?![\w-])|[它他她这這该該]|因此|但是|然而|これ|それ|この|その|しかし)"
)


def leans(sentence: str) -> bool:
    return _LEANS.match(sentence) is not None
