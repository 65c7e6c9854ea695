"""Web pages: what a reader would read, without what surrounds it."""

from __future__ import annotations

from collections.abc import Iterator

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from sheaf_indexer.convert.blocks import Block, Heading, Markdown
from sheaf_indexer.convert.markdown import is_relative

_OPTIONS = ConversionOptions(
    compact_tables=True,
    extract_metadata=False,
    # Its own preprocessing empties a page that stands inside a form.
    preprocessing=PreprocessingOptions(enabled=False),
)
_UNREAD = (
    "script, style, noscript, template, svg, canvas, iframe, object, embed, video, audio, img, picture, "
    "input, select, a.headerlink, .mw-editsection"
)
_AROUND = (
    "nav, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=menu], [role=menubar], "
    "[role=dialog], body > header, body > footer, body > aside, body > div > footer, "
    "#nav, #navigation, #menu, #sidebar, #footer, #gnb, #lnb, .nav, .navbar, .navbox, .menu, .breadcrumb, "
    ".breadcrumbs, .cookie-banner, .skip-link, .sidebar, .catlinks, header ul"
)
_EMPHASIS = "b, strong, i, em, u, font, mark, small, abbr, span"
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th", "caption")
_LONGEST_CELL = 1500
# With more of the page than this, it is no menu, whatever it is called.
_MOST_AROUND = 0.5


def page(text: str) -> Iterator[Block]:
    tree = LexborHTMLParser(text)
    title = tree.css_first("head > title")
    _remove(tree.css(_UNREAD))
    if body := tree.body:
        main = tree.css("main, [role=main]")
        root = main[0] if len(main) == 1 and _length(main[0]) > _length(body) / 10 else body
        most = _MOST_AROUND * _length(root)
        _remove([node for node in root.css(_AROUND) if _surrounds(node, most)])
        if title and _length(root) and not root.css_first("h1"):
            yield Heading(title.text(), 1)
        yield Markdown(_markdown(root, keep_links=True))


def fragment(text: str) -> Markdown:
    """For a chapter or a message, which has no menus, and whose links lead to no other document."""
    tree = LexborHTMLParser(text)
    _remove(tree.css(_UNREAD))
    return Markdown(_markdown(tree.body, keep_links=False) if tree.body else "")


def _length(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _surrounds(node: LexborNode, most: float) -> bool:
    if node.css_first("h1") and not node.css_first("h1 a"):
        return False
    linked = sum(map(_length, node.css("a")))
    is_named = node.tag in ("nav", "header", "footer", "aside") or "role" in node.attributes
    # A class such as `menu` may be a restaurant's, so it has to be mostly links.
    return _length(node) <= most if is_named and linked * 2 < _length(node) else linked * 2 >= _length(node)


def _remove(nodes: list[LexborNode]) -> None:
    """The inner ones first, since a node goes with its parent."""
    for node in reversed(nodes):
        node.decompose()


def _markdown(root: LexborNode, *, keep_links: bool) -> str:
    _remove(root.css("[hidden]:not([hidden=until-found]), button"))
    for link in root.css("a"):
        address = link.attributes.get("href") or ""
        if "title" in link.attrs:
            del link.attrs["title"]
        if not (keep_links and is_relative(address) and _length(link)):
            link.unwrap(delete_empty=True)
    for node in root.css(_EMPHASIS):
        node.unwrap(delete_empty=True)
    return convert(_without_layout_tables(root), _OPTIONS).content or ""


def _without_layout_tables(root: LexborNode) -> str:
    for table in root.css("table"):
        rows = [row for group in table.iter() for row in group.iter() if row.tag == "tr"]
        cells = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in rows]
        filled = [count for row in cells if (count := sum(bool(_length(cell)) for cell in row))]
        frames = any(_length(c) > _LONGEST_CELL or c.css_first("table, h1, h2") for row in cells for c in row)
        if frames or len(filled) < 2 or max(filled) < 2:
            for cell in (cell for row in cells for cell in row):
                block = table.parser.create_node("div")
                for child in list(cell.iter(include_text=True)):
                    block.insert_child(child)
                table.insert_before(block)
            table.decompose()
    return root.html or ""
