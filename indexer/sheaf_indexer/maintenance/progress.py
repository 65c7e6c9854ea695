"""How far maintenance has come in one data directory. Losing it only repeats work."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

_FILE = "maintenance.json"


@dataclass(slots=True)
class Progress:
    # The erasures that are done.
    erased: list[str] = field(default_factory=list)
    # In seconds since the epoch.
    next_pruning: float = 0.0

    @classmethod
    def load(cls, data_dir: Path) -> Progress:
        try:
            return cls(**json.loads((data_dir / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def save(self, data_dir: Path) -> None:
        with suppress(OSError):
            (data_dir / _FILE).write_text(json.dumps(asdict(self)))
