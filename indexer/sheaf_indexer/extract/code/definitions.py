"""Finds the definitions in a syntax tree. The grammars' names for their nodes agree closely enough to share tables."""

from __future__ import annotations

import importlib
import re
import time
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from sheaf_indexer.extract.protocol import Definition

_FUNCTIONS = {
    *("function_definition", "function_declaration", "generator_function_declaration", "function_item"),
    *("method_definition", "method_declaration", "constructor_declaration", "function_signature_item"),
    *("macro_definition", "preproc_function_def"),
}
_TYPES = {
    *("class_definition", "class_declaration", "abstract_class_declaration", "interface_declaration"),
    *("enum_declaration", "record_declaration", "annotation_type_declaration", "type_alias_declaration"),
    *("type_spec", "struct_item", "enum_item", "union_item", "trait_item", "impl_item", "type_item"),
    "type_definition",
}
# These define something only where they have a body.
_WITH_BODY = {"struct_specifier", "class_specifier", "enum_specifier", "union_specifier", "mod_item"}
# These give a name to a value: to a function, or else to a constant or a variable.
_BINDINGS = {
    *("variable_declarator", "field_definition", "public_field_definition", "pair", "assignment_expression"),
    *("assignment", "const_spec", "var_spec", "const_item", "static_item", "preproc_def", "init_declarator"),
}
_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function", "class"}
_WRAPPERS = {
    *("decorated_definition", "export_statement", "lexical_declaration", "variable_declaration"),
    *("type_declaration", "template_declaration", "expression_statement"),
}
_COMMENTS = {"comment", "line_comment", "block_comment"}
_ATTRIBUTES = {"attribute_item", "decorator"}
# Macros keep most C and C++ from parsing cleanly, and what stands around an error is still right.
_TOLERANT = ("c", "cpp")
_DEEPEST = 40
_SECONDS = 5.0
_READ_BYTES = 1 << 14
_NAME = re.compile(r"(?:[\w$]+(?:\.|::))*(?:operator\W{1,3}|[#~]?[\w$]+)")
_GENERICS = re.compile(r"<[^<>]*>|\[.*\]")


def find_definitions(grammar: str, source: bytes) -> tuple[list[Definition], list[tuple[str, int]]]:
    """Also each name that is defined, with its offset. Both are empty for a file that does not parse."""
    give_up = time.monotonic() + _SECONDS

    def read(offset: int, _point: object) -> bytes:
        """Recovery from errors can take quadratic time, so the file ends for a parse that is overdue."""
        return source[offset : offset + _READ_BYTES] if time.monotonic() < give_up else b""

    root = Parser(_language(grammar)).parse(read).root_node
    if time.monotonic() >= give_up or (root.has_error and grammar not in _TOLERANT):
        return [], []
    walk = _Walk(source)
    return list(walk.definitions(root, "", 0, is_local=False)), walk.names


@cache
def _language(grammar: str) -> Language:
    if grammar in ("typescript", "tsx"):
        return Language(getattr(importlib.import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(importlib.import_module(f"tree_sitter_{grammar}").language())


class _Walk:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self.names: list[tuple[str, int]] = []

    def definitions(self, parent: Node, owner: str, depth: int, *, is_local: bool) -> Iterator[Definition]:
        for node in parent.named_children if depth < _DEEPEST else ():
            kind = node.type
            value = _field(node, "value", "right") if kind in _BINDINGS else None
            is_function = kind in _FUNCTIONS or (value is not None and value.type in _FUNCTION_VALUES)
            if is_function or kind in _TYPES or (kind in _WITH_BODY and _field(node, "body")):
                if name := self._name(node):
                    if kind != "impl_item":
                        self._note(name, owner, node)
                    defined = value or node
                    inner = self.definitions(defined, name, depth + 1, is_local=is_function)
                    yield self._definition(node, defined, name, [*inner] * (kind != "type_definition"))
                    continue
            elif kind in _BINDINGS and kind != "pair" and not is_local and (name := self._name(node)):
                self._note(name, owner, node)
            # Within a function, what fits on a line is not worth cutting at.
            if node.named_child_count and not (is_local and self._is_one_line(node)):
                is_inside = is_local or is_function or kind in _FUNCTION_VALUES
                yield from self.definitions(node, owner, depth + 1, is_local=is_inside)

    def _note(self, name: str, owner: str, node: Node) -> None:
        """By its own name, and with that of its class before it."""
        *outer, own = f"{owner}.{name}".strip(".").split(".")
        self.names += [(each, node.start_byte) for each in (own, *(f"{last}.{own}" for last in outer[-1:]))]

    def _name(self, node: Node) -> str:
        named = _field(node, "name", "key", "property", "left", "declarator", "type")
        while named and (inner := _declared(named)):
            named = inner
        text = _GENERICS.sub("", self._text(named)[:300]).strip("\"'&*") if named else ""
        if not _NAME.fullmatch(text):
            return ""
        # Go declares a method outside its type.
        if (receiver := _field(node, "receiver")) and (
            words := re.findall(r"\w+", _GENERICS.sub("", self._text(receiver)))
        ):
            text = f"{words[-1]}.{text}"
        return re.sub(r"^(?:module\.|this\.)?(?:exports\.)?|prototype\.", "", text.replace("::", "."))

    def _definition(self, node: Node, defined: Node, name: str, inner: list[Definition]) -> Definition:
        outer = node
        while (parent := outer.parent) and parent.type in _WRAPPERS and self._wraps_only(parent, outer):
            outer = parent
        first = code = outer
        while (before := first.prev_named_sibling) and self._leads_into(before, first):
            first, code = before, before if before.type in _ATTRIBUTES else code
        body, docstring = _field(defined, "body"), None
        opening = body.start_byte + 1 if body else node.start_byte + 1
        if body and (colon := next((child for child in node.children if child.type == ":"), None)):
            is_indented = node.type.endswith("_definition") and body.type == "block"
            opening = colon.end_byte if is_indented else opening
            docstring = _docstring(body) if is_indented else None
        return Definition(
            name,
            start=first.start_byte,
            code=code.start_byte,
            signature=self._signature_start(node),
            body=opening,
            docstring_end=docstring.end_byte if docstring else 0,
            end=outer.end_byte,
            inner=inner,
        )

    def _signature_start(self, node: Node) -> int:
        """After any annotations, which some grammars put inside the node."""
        parts = (
            part
            for child in node.children
            for part in (child.children if child.type == "modifiers" else [child])
        )
        return next((p for p in parts if not p.type.endswith(("annotation", "decorator"))), node).start_byte

    def _wraps_only(self, parent: Node, child: Node) -> bool:
        return sum(other.type == child.type for other in parent.named_children[:3]) <= 1

    def _leads_into(self, before: Node, node: Node) -> bool:
        """Whether it is a comment or an attribute that has its own lines, right above."""
        if before.type not in _COMMENTS and before.type not in _ATTRIBUTES:
            return False
        line_start = self._source.rfind(b"\n", 0, before.start_byte) + 1
        is_alone = not self._source[line_start : before.start_byte].strip()
        return is_alone and self._source.count(b"\n", before.end_byte - 1, node.start_byte) <= 1

    def _is_one_line(self, node: Node) -> bool:
        return self._source.find(b"\n", node.start_byte, node.end_byte) < 0

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _declared(node: Node) -> Node | None:
    """C wraps a name in a declarator for each `*`, `&`, `()` and `[]`."""
    if not node.type.endswith("_declarator"):
        return None
    return _field(node, "declarator") or next(iter(node.named_children), None)


def _docstring(body: Node) -> Node | None:
    first = next((child for child in body.named_children[:5] if child.type != "comment"), None)
    inner = first.named_children[0] if first and first.type == "expression_statement" else first
    return first if inner and inner.type == "string" else None
