"""Each cost that must stay in proportion, by its name: what is compared, and the function that measures it."""

from __future__ import annotations

from collections.abc import Callable

from benchmarks.load.costs import fairness, growth
from tests.support.load.outcome import Outcome
from tests.support.stage import Stage

COSTS: dict[str, tuple[str, Callable[[Stage], Outcome]]] = {
    "fairness": ("A batch beside four heavy calls of another collection", fairness.beside_heavy_calls),
    "paging": ("Paging through ten times the matches", growth.paging),
    "namesakes": ("Loading ten times the files that share a name", growth.namesakes),
    "numbers": ("Indexing ten times the CSV of numbers", growth.numbers),
    "history": ("Ten times the writes and deletions", growth.history),
    "summaries": ("A new summary method on ten times the events", growth.summaries),
}
