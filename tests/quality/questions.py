"""The small question set that the project holds."""

import tomllib
from pathlib import Path

DATA = Path(__file__).with_name("data")
QUESTIONS = tomllib.loads((DATA / "questions.toml").read_text("utf-8"))
