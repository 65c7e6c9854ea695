"""Every setting. Each is an option (`--data-dir`) and an environment variable (`SHEAF_DATA_DIR`)."""

from __future__ import annotations

import os
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from sheaf.errors import Reason, SheafError, quoted


def _setting(default: Any, help: str, *, serve_only: bool = False) -> Any:
    return field(default=default, metadata={"help": help, "serve_only": serve_only})


@dataclass(frozen=True)
class Settings:
    collection: str = _setting("", "the collection (default: default)")
    data_dir: str = _setting("", "where the store and the index live (default: the user's data directory)")
    assembler: str = _setting("", "the address of a running assembler")
    indexer: str = _setting("", "the address of a running indexer")
    redis_url: str = _setting("", "keep the cache in this Redis (default: in the process)")
    signing_keys: str = _setting("", "secrets for tokens, with commas between: the first signs, any verifies")
    host: str = _setting("127.0.0.1", "the address to listen on", serve_only=True)
    assembler_port: int = _setting(7460, "the assembler's port; 0 picks a free one", serve_only=True)
    indexer_port: int = _setting(7461, "the indexer's port; 0 picks a free one", serve_only=True)

    @classmethod
    def load(cls, **given: Any) -> Settings:
        """What is not given, or is None, comes from the environment."""
        values = {name: value for name, value in given.items() if value is not None}
        for setting in fields(cls):
            if setting.name not in values and (text := os.environ.get(variable_of(setting))):
                values[setting.name] = _parsed(setting, text)
        return cls(**values)

    @property
    def data_path(self) -> Path:
        if self.data_dir:
            return Path(self.data_dir).expanduser().absolute()
        import platformdirs

        return platformdirs.user_data_path("sheaf")


def variable_of(setting: Field[Any]) -> str:
    return f"SHEAF_{setting.name.upper()}"


def _parsed(setting: Field[Any], text: str) -> Any:
    kind: Any = type(setting.default)
    try:
        if kind is bool:
            return ["0", "1", "false", "true", "no", "yes"].index(text.lower()) % 2 == 1
        return kind(text)
    except ValueError:
        wanted = "true or false" if kind is bool else "a number"
        raise SheafError(
            Reason.INVALID_ARGUMENT, f"{variable_of(setting)} must be {wanted}, not {quoted(text)}"
        ) from None
