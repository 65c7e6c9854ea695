"""Imports every module of Sheaf, and whatever they import late, to find a dependency that is too old."""

from __future__ import annotations

import ast
import importlib
import pkgutil
from pathlib import Path

for name in ("sheaf", "sheaf_indexer", "sheaf_assembler", "sheaf_app"):
    for found in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if found.name.endswith("__main__"):
            continue
        module = importlib.import_module(found.name)
        for function in ast.walk(ast.parse(Path(str(module.__file__)).read_bytes())):
            # Only a function's own statements, since an import under `if` or `try` may be meant to be missing.
            for statement in function.body if isinstance(function, ast.FunctionDef) else ():
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    exec(ast.unparse(statement), {})
