"""Writes fitted weights into the text of `weights.toml`, and leaves its comments as they are."""

from __future__ import annotations

from sheaf.ranking.model import Weights


def with_fitted(text: str, fitted: Weights) -> str:
    tables = {f"[fitted.{stage}]": weights for stage, weights in fitted.items()}
    lines, table = [], ""
    for line in text.splitlines():
        table = line if line.startswith("[") else table
        name = line.partition(" = ")[0]
        lines.append(f"{name} = {tables[table][name]}" if name in tables.get(table, ()) else line)
    return "\n".join(lines) + "\n"
