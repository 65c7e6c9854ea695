"""Web pages: what a reader would read, without what surrounds it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from sheaf_indexer.convert.blocks import Block, Heading, Markdown
from sheaf_indexer.convert.html_tables import simplify_tables, text_length
from sheaf_indexer.convert.markdown import is_relative

_OPTIONS = ConversionOptions(
    compact_tables=True,
    extract_metadata=False,
    # Its own preprocessing empties a page that stands inside a form.
    preprocessing=PreprocessingOptions(enabled=False),
)
_UNREAD = (
    "script, style, noscript, template, svg, canvas, iframe, object, embed, video, audio, img, picture, input, "
    "select, a.headerlink, .mw-editsection, [hidden]:not([hidden=until-found]):not([role=tabpanel])"
)
_AROUND = (
    "nav, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=menu], [role=menubar], "
    "body > footer, body > div > footer, .cookie-banner, #cookie-banner"
)
# These may be a restaurant's menu or an article's own header, so they have to be mostly links.
_PERHAPS_AROUND = (
    "header, footer, aside, header ul, #nav, #navigation, #menu, #sidebar, #header, #footer, #gnb, #lnb, .nav, "
    ".navbar, .navbox, .menu, .breadcrumb, .breadcrumbs, .skip-link, .sidebar, .catlinks"
)
_EMPHASIS = "b, strong, i, em, u, font, mark, small, abbr, span, button"
_HEADINGS = "h1, h2, h3, h4, h5, h6"
# A button or a part outside `main` with no more text than this is a control.
_LABEL_CHARS = 20
_LONGEST_ADDRESS = 150
_EXPONENT = re.compile(r"[-−+]?\d+")


def page(text: str) -> Iterator[Block]:
    tree = LexborHTMLParser(text)
    title = tree.css_first("head > title")
    _remove(tree.css(_UNREAD))
    if body := tree.body:
        # With most of the page's text, it is no menu, whatever it is called.
        half = text_length(body) / 2
        _remove(
            [node for node in body.css(_AROUND) if _is_links(node) or text_length(node) <= half], sparing=True
        )
        _remove([node for node in body.css(_PERHAPS_AROUND) if _is_links(node)], sparing=True)
        _remove(list(_controls_beside_main(body)), sparing=True)
        if title and text_length(body) and not body.css_first("h1"):
            yield Heading(title.text(), 1)
        yield Markdown(_markdown(body, keeps_links=True))


def fragment(text: str, *, spells_addresses: bool = False) -> Markdown:
    """For a chapter or a message, which has no menus, and whose links lead to no other document."""
    tree = LexborHTMLParser(text)
    _remove(tree.css(_UNREAD))
    for link in tree.css("a[href^=http]") if spells_addresses else ():
        # A longer one is there to track its reader.
        if len(address := link.attributes["href"] or "") <= _LONGEST_ADDRESS and "://" not in link.text():
            link.insert_after(f" ({address})" * bool(text_length(link)))
    return Markdown(_markdown(tree.body, keeps_links=False) if tree.body else "")


def _is_links(node: LexborNode) -> bool:
    return 2 * sum(map(text_length, node.css("a"))) >= text_length(node)


def _controls_beside_main(body: LexborNode) -> Iterator[LexborNode]:
    mains = body.css("main, [role=main]")
    node = mains[0] if len(mains) == 1 else body
    while node.tag != "body" and (parent := node.parent):
        for other in (other for other in parent.iter() if other.mem_id != node.mem_id):
            is_label = text_length(other) <= _LABEL_CHARS and not re.search(r"\d", other.text())
            if _is_links(other) or (is_label and not other.css_first(_HEADINGS)):
                yield other
        node = parent


def _remove(nodes: list[LexborNode], *, sparing: bool = False) -> None:
    """The inner ones first, since a node goes with its parent. With `sparing`, the page's title and body stay."""
    for node in reversed(nodes):
        if not (
            sparing
            and (node.css_first("main") or (node.css_first("h1") and not _is_links(node.css("h1")[0])))
        ):
            node.decompose()


def _markdown(root: LexborNode, *, keeps_links: bool) -> str:
    for tab in root.css("[hidden]"):
        del tab.attrs["hidden"]  # only those that a click shows are left
    # An accordion has its question in a button.
    questions = {node.mem_id for node in root.css(f":is({_HEADINGS}) button, button[aria-expanded]")}
    _remove([b for b in root.css("button") if b.mem_id not in questions and text_length(b) <= _LABEL_CHARS])
    for link in root.css("a"):
        address = link.attributes.get("href") or ""
        if "title" in link.attrs:
            del link.attrs["title"]
        if not (keeps_links and is_relative(address) and text_length(link)):
            link.unwrap(delete_empty=True)
    for node in root.css(_EMPHASIS):
        node.unwrap(delete_empty=True)
    for raised in root.css("sup"):
        if _EXPONENT.fullmatch(raised.text()) and raised.prev and raised.prev.text()[-1:].isdigit():
            raised.insert_before("^")
    simplify_tables(root)
    return convert(root.html or "", _OPTIONS).content or ""
