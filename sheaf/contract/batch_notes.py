"""What is said in words beside a prompt, by a front that shows only text."""

from __future__ import annotations

from sheaf import v1


def corrections_note(batch: v1.Batch) -> str:
    """A correction is letters only, so it cannot pass for a label."""
    pairs = ", ".join(f"{each.word} -> {each.corrected}" for each in batch.corrections)
    return f"\n\ncorrected: {pairs}" if pairs else ""


def is_withheld(request: v1.CollectContextRequest, batch: v1.Batch) -> bool:
    """Whether documents matched, and the batch is empty because of `min_confidence`."""
    return bool(
        batch.matched_total and not batch.processed_docs and batch.confidence < request.min_confidence
    )
