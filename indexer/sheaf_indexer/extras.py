"""Which of the extras that read files are installed. It imports none of them."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec

DOCUMENTS, CODE = "documents", "code"
_MODULES = {
    DOCUMENTS: "html_to_markdown office_oxide olefile oxmsg pypdfium2 python_calamine selectolax syhwp".split(),  # noqa: SIM905
    CODE: [
        "tree_sitter",
        *(f"tree_sitter_{name}" for name in "c cpp go java javascript python rust typescript".split()),  # noqa: SIM905
    ],
}


@cache
def has(extra: str) -> bool:
    try:
        return all(map(find_spec, _MODULES[extra]))
    except ImportError:
        return False


def installed() -> list[str]:
    return list(filter(has, _MODULES))


def missing() -> list[str]:
    return [extra for extra in _MODULES if not has(extra)]
