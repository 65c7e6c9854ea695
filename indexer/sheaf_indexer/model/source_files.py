"""What a source file's path says: its language, and whether it is a test or a copy."""

from __future__ import annotations

import re
from enum import IntEnum

from sheaf.contract.file_formats import suffix_of

_GRAMMARS = {
    "python": "py pyi",
    "javascript": "js mjs cjs jsx",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    # A header may be in either language, and C++'s grammar reads most C.
    "cpp": "h cc cpp cxx hh hpp hxx",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _GRAMMARS.items() for suffix in suffixes.split()}
_SOURCE = re.compile(
    rf"\.(?:{'|'.join(_BY_SUFFIX)}|cs|kts?|scala|swift|rb|php|dart|lua|exs?|sh|vue|svelte)(?P<copy>\.bak|\.old|\.orig|~)?$",
    re.IGNORECASE,
)
_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".xml", ".snap", ".golden")
_CHANGELOG = re.compile(r"(?:^|/)(?:CHANGE(?:LOG|S)|HISTORY|NEWS|[Cc]hange[Ll]og)(?:\.(?:md|rst|txt))?$")


class Role(IntEnum):
    """The numbers are stored."""

    SOURCE = 0
    TEST = 1
    VENDORED = 2
    OLD = 3
    GENERATED = 4
    CHANGELOG = 5


_PATHS = {
    Role.VENDORED: r"(?i)(?:^|/)(?:_?vendor(?:ed)?|third[_-]?party|3rdparty|node_modules|site-packages)/",
    Role.OLD: r"(?i)(?:^|/)_?(?:old|legacy|deprecated|backups?|archived?|attic)/"
    r"|(?:[ _.-](?:old|bak|orig|legacy)|[ .-]copy(?: \d+)?| \(\d+\)|복사본)\.\w+$",
    Role.GENERATED: r"(?i)(?:^|/)(?:_*generated_*|dist)/|[._]generated\.\w+$",
    Role.TEST: r"(?:^|/)(?:[Tt]ests?|__tests__|__mocks__|testdata|e2e)/|(?:^|/)(?:test_[^/]*|conftest|tests)\.\w+$"
    r"|(?:[._](?:test|spec|unittest)|[a-z]Tests?)\.\w+$",
}
_ROLES_OF_DATA = (Role.VENDORED, Role.TEST)
_PATTERNS = {role: re.compile(pattern) for role, pattern in _PATHS.items()}


def grammar_of(path: str) -> str:
    return _BY_SUFFIX.get(suffix_of(path), "")


def role_of(path: str) -> Role:
    """Only code, its data and its changelog have one: for other documents, `vendor/` may be about suppliers."""
    if _CHANGELOG.search(path):
        return Role.CHANGELOG
    if not (source := _SOURCE.search(path)):
        is_data = path.endswith(_DATA_SUFFIXES)
        return next(
            (role for role in _ROLES_OF_DATA if is_data and _PATTERNS[role].search(path)), Role.SOURCE
        )
    if source["copy"]:
        return Role.OLD
    return next((role for role, pattern in _PATTERNS.items() if pattern.search(path)), Role.SOURCE)
