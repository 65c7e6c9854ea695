import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf.text.sentences import Kind
from sheaf_indexer.extract.pipeline import parse
from sheaf_indexer.model.document import body_of
from sheaf_indexer.search.excerpts import excerpts

# In each, `Cart.add` or `add` has the comment "Adds", and `LIMIT` is a constant.
SOURCES = {
    "a.py": "LIMIT = 3\n\nclass Cart:\n    @traced\n    def add(self,\n"
    '            item):\n        """Adds."""\n        keep(item)\n',
    "a.js": "const LIMIT = 3;\n/** Adds. */\nexport const add = async (item) => {\n  keep(item);\n};\n",
    "a.ts": "const LIMIT = 3;\nclass Cart<T> {\n  /** Adds. */\n"
    "  @Input()\n  add(item: T) {\n    keep(item);\n  }\n}\n",
    "a.tsx": "const LIMIT = 3;\n// Adds.\nfunction add(item: Item) {\n  return <b>{keep(item)}</b>;\n}\n",
    "a.go": "package a\n\nconst LIMIT = 3\n\n// Adds.\nfunc (c *Cart[T]) add(item T) {\n\tkeep(item)\n}\n",
    "a.rs": "const LIMIT: u8 = 3;\nimpl<T> Cart<T> {\n  /// Adds.\n"
    "  #[inline]\n  fn add(item: T) {\n    keep(item);\n  }\n}\n",
    "a.java": "class Cart {\n  int LIMIT = 3;\n  /** Adds. */\n"
    "  @Override\n  void add(T item) {\n    keep(item);\n  }\n}\n",
    "a.c": "#define LIMIT 3\n/* Adds. */\nstatic char *\nadd(char *item)\n{\n  keep(item);\n}\nBROKEN MACRO(,\n",
    "a.cpp": "int LIMIT = 3;\nnamespace n {\n// Adds.\ntemplate <class T>\n"
    "T& Cart<T>::add(T item) {\n  keep(item);\n}\n}\n",
}


def parts(path, text):
    """Each block's section, kind and text."""
    table = parse(path, text.encode()).passage_table
    for _, excerpt in excerpts(body_of(text.encode(), "utf-8", table), range(len(table))):
        start = 0
        for length, kind in zip(excerpt.block_lengths, excerpt.block_kinds, strict=True):
            yield excerpt.section, kind, excerpt.text[start : start + length]
            start += length


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("path", SOURCES)
def test_a_definition_has_its_name_its_doc_comment_its_signature_and_its_body(path, line_end):
    text = SOURCES[path].replace("\n", line_end)
    name = "Cart.add" if "Cart" in text else "add"
    for words, expected in (("Adds", Kind.DOC), ("add", Kind.SIGNATURE), ("keep", Kind.BODY)):
        assert [(section, kind) for section, kind, block in parts(path, text) if words in block] == [
            (name, expected)
        ]
    assert {"LIMIT", "add", name} <= {name for name, _ in parse(path, text.encode()).definitions}
    assert parse(path, text.encode()).metadata.title == "a"


def test_what_follows_a_definition_is_no_part_of_it():
    text = "class A:\n    def f(self):\n        pass\n    size = 2\n\nmain()\n"
    assert [(section, block.split()[0]) for section, _, block in parts("a.py", text)][-2:] == [
        ("A", "size"),
        ("", "main()"),
    ]


@pytest.mark.parametrize(
    ("path", "text"), [("a.py", "def good():\n    pass\n\ndef bad(:\n"), ("a.rb", "def add\nend\n")]
)
def test_other_languages_and_files_that_do_not_parse_stay_lines(path, text):
    assert {(section, kind) for section, kind, _ in parts(path, text)} == {("", Kind.LINES)}


@given(st.sampled_from(sorted(SOURCES)), st.data())
def test_the_passages_of_any_edited_source_join_to_its_text(path, data):
    lines = st.sampled_from([*SOURCES[path].splitlines(keepends=True), "\n", "// 수달 🦦\n", "{", "}"])
    text = SOURCES[path] + "".join(data.draw(st.lists(lines, max_size=8))) + SOURCES[path].replace("\n", " ")
    assert "".join(block for _, _, block in parts(path, text)) == text


def test_deep_nesting_is_no_error():
    text = "function f() {\n" * 3000 + "}\n" * 3000
    assert "".join(block for _, _, block in parts("a.js", text)) == text
