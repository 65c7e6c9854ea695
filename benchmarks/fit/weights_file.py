"""Writes fitted weights into the text of `weights.toml`, and leaves its comments as they are."""

from __future__ import annotations

import tomllib

from sheaf.ranking.model import Weights


def with_fitted(text: str, fitted: Weights) -> str:
    tables = {f"[fitted.{stage}]": weights for stage, weights in fitted.items()}
    lines, table = [], ""
    for line in text.splitlines():
        table = line.partition("#")[0].strip() if line.startswith("[") else table
        name = line.partition("=")[0].strip()
        lines.append(f"{name} = {tables[table][name]}" if name in tables.get(table, ()) else line)
    text = "\n".join(lines) + "\n"
    for stage, weights in fitted.items():
        if not weights.items() <= tomllib.loads(text)["fitted"][stage].items():
            raise ValueError(f"write each weight of [fitted.{stage}] on its own line, as name = value")
    return text
