"""Prints what `sheaf collect --explain` is told."""

from __future__ import annotations

from collections.abc import Iterable

from sheaf.internal.v1 import ExplainedPassage, ExplainResponse, Factor
from sheaf.text.query import Origin
from sheaf_app.cli.terminal import BOLD, DIM, one_line, say

_ORIGINS = {Origin.CORRECTION: "in place of", Origin.VARIANT: "a form of"}


def show_explanation(reply: ExplainResponse) -> None:
    if not reply.terms:
        return say("Without a topic nothing is ranked, so there is nothing to explain.")
    say("Terms, each with its weight", BOLD)
    for term in reply.terms:
        notes = [f"{how} {term.word}" for origin, how in _ORIGINS.items() if term.origin == origin]
        notes += ["from history"] * (term.origin == Origin.HISTORY)
        notes += ["found nowhere"] if not term.found else ["scores only"] * (not term.selects)
        say(one_line(f"  {term.weight:5.2f}  {term.text}" + (f"  ({', '.join(notes)})" if notes else "")))
    if reply.corrections:
        say("Corrections", BOLD)
        say("\n".join(one_line(f"  {each.word} -> {each.corrected}") for each in reply.corrections))
    _show_passages("Passages, each with the factors of its best sentence", reply.passages)
    _show_passages("The best that missed the budget", reply.missed)
    if reply.confidence_factors:
        say("Confidence, as log odds", BOLD)
        say(f"  {_sum(reply.confidence_factors)}")
    return None


def _show_passages(heading: str, passages: Iterable[ExplainedPassage]) -> None:
    for number, passage in enumerate(passages):
        if not number:
            say(heading, BOLD)
        lines = "-".join(map(str, dict.fromkeys((passage.start_line, passage.end_line))))
        say(one_line(f"  {passage.path}:{lines}  {passage.sentence}"))
        say(f"    {_sum(passage.factors)}", DIM)


def _sum(factors: Iterable[Factor]) -> str:
    parts = sorted(factors, key=lambda factor: -abs(factor.value))
    return f"{sum(part.value for part in parts):.1f} = " + ", ".join(
        f"{p.name} {p.value:+.1f}" for p in parts
    )
