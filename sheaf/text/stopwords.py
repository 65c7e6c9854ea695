"""Stop words, which are dropped from a query. They are indexed like any other word."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Set
from functools import cache

ENGLISH = frozenset(
    """a about after again all also am an and any are as at be because been before being between both
    but by can could d did do does doing done during each for from had has have having he her here hers
    him his how i if in into is it its just ll m many me might more most much must my no nor not of on
    once only or other our ours over please re s shall she should so some such t tell than that the
    their theirs them then there these they this those through to too under until us ve very was we
    were what when where whether which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)
# These can be the point of a question, as in "while loop" or "delete all", so they add to a score.
TELLING = frozenset(
    "after again all before between both during each only once over under until while".split()  # noqa: SIM905
)
# So can these, though far less often: in a few keywords, or after an article, as in "a for loop".
TELLING_AS_NAMES = frozenset(
    "and any as do for from if in is no not on or this where with".split()  # noqa: SIM905
)
# Greetings, fillers, light verbs and vague nouns. People ask in them and documents seldom use them, so IDF alone
# takes them for the most telling words of a question.
EVERYDAY = frozenset(
    """ok okay yes yeah yep nope hi hello hey thanks thank sorry oops oh hmm great sure well cool nice good fine
    actually really basically exactly simply maybe perhaps probably quite pretty kind sort bit lot lots little still
    even ever never always already anymore anyway now later soon today yet since whenever else instead though although
    anything something everything nothing anyone someone everyone anybody somebody everybody nobody anywhere somewhere
    everywhere somehow one ones thing things stuff way ways another own myself mine itself themselves
    get gets getting got gotten make makes making made take takes taking took taken put puts putting go goes going went
    gone come comes coming came give gives giving gave keep keeps keeping kept let lets turn turns turning turned
    want wants wanted need needs needed like try trying tried know knew think thought mean meant say says said
    see saw seen look looks looking seem seems happen happens happening happened ask asking wonder wondering
    help explain talk told able possible up down out off back away around without
    don doesn didn isn aren wasn weren won wouldn couldn shouldn haven hasn cannot cant dont doesnt im ive""".split()  # noqa: SIM905
)
_QUESTION_WORDS = {
    "de": "wer wen wem wessen wann warum wieso woher wohin womit wofür wodurch viele wurde wurden",
    "es": "cuál cuáles quién quiénes cuándo dónde cómo cuánto cuánta cuántos cuántas",
    "fr": "quel quelle quels quelles quand où comment pourquoi combien quoi les",
    "it": "quando cosa perché quanti quante",
    "pt": "quais onde porque quanto quantos quantas",
    "ru": "какой какая какое какие каких каком какого каким какую сколько почему",
    "tr": "hangi hangisi nedir kaç nerede kimdir",
}
_KOREAN = re.compile(
    "(무엇|뭐|누구|어디|언제|얼마)[가-힣]{0,3}|누가|어떻게|어떤|어느|무슨|몇|왜|그|이|저|수|것[은이을]?|및|대해서?|대한"
    "|어떡[가-힣]{1,3}|어케|뭔[가-힣]{0,2}|좀|그냥|혹시|진짜|너무|막|거|건|게|걸|내가?|제가|저는|나는|우리|네|[ㄱ-ㅣᄀ-ᇿ]+"
    "|[해돼되](?:요|나|죠)?|[하되]지|해야|해도|되는|되고|되던데|싶[가-힣]{1,3}|같은데|같아요|있어요?|주세요|줘"
    "|알려줘|알려주세요|[하되있]나요|합니까|입니까|인가요?|있는|하는|하려면"
)
_UNSPACED = re.compile(
    "为什么|為什麼|什么时候|什么|什麼|怎么样|怎么|怎麼|怎样|如何|哪里|哪裡|哪些|哪个|哪個|哪一|哪|多少|[谁誰吗嗎呢]"
    "|ですか|ますか|でしょうか|について|どのよう[にな]|อะไร|ที่ไหน|เมื่อไหร่|เมื่อใด|อย่างไร|เท่าไหร่|เท่าไร|เท่าใด|ทำไม|ใคร"
)
_KOREAN_ENDING = re.compile(
    "(?:에서는|에서의|으로는|으로|에서|에게|에는|부터|까지|처럼|보다|이란|이나|하나요|하는|하려면|합니다|했나요|인가요?"
    "|[하되했됐]?(?:는데|다가|더니|거나|려면|나요|던데)|[았었](?:는데|더니|어요|나요)|[하되](?:고|면|게|지|기)|[해돼](?:요|야|도|서)|할|했어요"
    "|(?<=.)(?:으면|[어아]요|[어아]도|[어아]야|[이]?[에예]요|이?랑|한테|마다|에서도|에도|은데|인데))$"
)
_SYLLABLE_WITH_PARTICLE = re.compile("^.[은는을를에이]$")
_PARTICLE = re.compile("(?<=..)[은는을를에이가의와과도로란만]$")


@cache
def _other_languages() -> dict[str, list[str]]:
    """The languages in which each word is a stop word."""
    from whoosh.lang.stopwords import stoplists

    languages: dict[str, list[str]] = {}
    for language in sorted(stoplists.keys() - {"en"}):
        for word in {*stoplists[language], *_QUESTION_WORDS.get(language, "").split()}:
            languages.setdefault(word, []).append(language)
    return languages


def language_of(words: Set[str]) -> str:
    """The code of the language whose stop words a query's folded `words` hold most of. Empty if it has too few."""
    english, languages = len(ENGLISH & words), _other_languages()
    # One hit proves nothing: "die", "war" and "man" are English nouns too.
    if len(foreign := languages.keys() & words) > (enough := max(english, 1)):
        counts = Counter(language for word in sorted(foreign) for language in languages[word])
        language, count = counts.most_common(1)[0]
        if count > enough:
            return language
    return "en" if english > 1 else ""


def stop_words(words: Set[str], language: str) -> set[str]:
    if language in ("", "en"):
        chosen = set(ENGLISH & words)
    else:
        chosen = {word for word in words if language in _other_languages().get(word, ())}
    return chosen | {word for word in words if not word.isascii() and _KOREAN.fullmatch(word)}


def without_question_words(run: str) -> list[str]:
    """The pieces of a Chinese, Japanese or Thai run between its question words."""
    return [piece for piece in _UNSPACED.split(run) if piece]


def korean_stem(word: str) -> str:
    """`word` without what looks like a particle or an ending."""
    if _SYLLABLE_WITH_PARTICLE.match(word):
        return word[0]
    stem = _KOREAN_ENDING.sub("", word)
    return (stem or word) if stem != word else _PARTICLE.sub("", word)
