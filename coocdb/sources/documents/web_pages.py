"""Extracts a web page's own text, as a browser shows it, with a blank line after each block."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser, LexborNode

from coocdb.errors import InputError
from coocdb.sources.documents.markup import (
    GAP,
    LINE,
    PARAGRAPH,
    decode_as_declared,
    laid_out,
    names,
)
from coocdb.sources.origin import Origin

_PREFORMATTED = names("listing plaintext pre xmp")
_BLOCKS = _PREFORMATTED | names("""
    address article aside blockquote button caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol
    option p search section summary table td text textarea th ul
""")
_UNSEEN = names("""
    annotation annotation-xml audio canvas datalist desc iframe metadata noembed noframes noscript
    rp rt script style template title video
""")
_BOXES = names("img input label")  # these separate the words on their two sides
_HANDLED = _BLOCKS | _UNSEEN | _BOXES | {"a", "br", "sup"}
# The two `_PERHAPS` selectors find candidates quickly, and a function then checks each one.
_PERHAPS_HIDDEN = '[hidden], [style*="none" i], [style*="hidden" i]'
_SITE_ROLES = names("banner contentinfo navigation search")
_PERHAPS_SITES = "nav, search, header, footer, [role]"
# A header or footer inside one of these belongs to the content, and not to the site.
_OWNERS = names("article aside blockquote figure main section")
_CONTENT = "main, article, [role=main], [role=article]"
_HIDING_STYLE = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
# XHTML may close these at once, where HTML would read the rest of the page as their content.
_SELF_CLOSED = re.compile(r"<(?:script|style|title|textarea|iframe)\b[^<>]*/>")

MAX_DEPTH = 10_000

# The rest serve `_is_too_deep`. This matches a comment, a script, or a tag with groups for its
# slash, name and attributes.
_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b.*?(?:</\1|\Z)|(/?)([a-z][^\s/<>]*+)([^<>]*+))",
    re.DOTALL | re.IGNORECASE,
)
_VOID = names("""
    area base basefont body br col embed frame head hr html img input link meta param source track
    wbr
""")
# One of these closes an open element of its name, unless one of `_CONTAINERS` has opened since.
_SIBLINGS = names("a button colgroup dd dt li optgroup option p rp rt tbody td th tr")
_CONTAINERS = ("dl", "ol", "table", "ul")
_FOREIGN = ("math", "svg")  # where an element can close itself


def text_of(data: bytes, origin: Origin) -> str:
    return visible_text(decode_as_declared(data, origin), origin)


def visible_text(html: str, origin: Origin) -> str:
    """Return a page's text, by marking its breaks in the tree and removing the unseen nodes."""
    if "http://www.w3.org/1999/xhtml" in html[:2000]:
        html = _SELF_CLOSED.sub("", html)
    if _is_too_deep(html):
        raise InputError(f"{origin.name}: its elements are nested over {MAX_DEPTH:,} deep")
    if (body := LexborHTMLParser(html).body) is None:  # a page of frames
        return ""
    unseen = [node for node in body.css(_PERHAPS_HIDDEN) if _is_hidden(node)]
    unseen += filter(_belongs_to_site, body.css(_PERHAPS_SITES))
    preformatted = []
    for node in body.traverse():
        if (tag := node.tag) not in _HANDLED:
            continue
        if tag in _BLOCKS:
            node.insert_before(PARAGRAPH)
            node.insert_after(PARAGRAPH)
            if tag in _PREFORMATTED:
                preformatted.append(node)
        elif tag == "a":
            if _follows_link(node):
                node.insert_before(GAP)  # a style sheet usually sets adjacent links apart
        elif tag == "br":
            node.insert_after(LINE)
        elif tag in _UNSEEN:
            unseen.append(node)
        elif tag in _BOXES or _is_footnote_mark(node):  # only <sup> is left
            node.insert_before(GAP)
    for node in unseen:
        node.decompose(recursive=False)
    _keep_line_ends(preformatted)
    return laid_out(body.text())


def _belongs_to_site(node: LexborNode) -> bool:
    """Tell whether an element is a menu or the site's header or footer, and holds no content."""
    role = (node.attributes.get("role") or "").lower()
    if node.tag in ("header", "footer") and not role:
        holds_title = node.tag == "header" and node.css_first("h1, h2")
        if holds_title or _has_owner(node):
            return False
    elif not (role in _SITE_ROLES if role else node.tag in ("nav", "search")):
        return False
    return node.tag != "body" and node.css_first(_CONTENT) is None


def _has_owner(node: LexborNode) -> bool:
    outer = node.parent
    while outer and outer.tag != "body":
        if outer.tag in _OWNERS or outer.attributes.get("role") in _OWNERS:
            return True
        outer = outer.parent
    return False


def _follows_link(node: LexborNode) -> bool:
    before = node.prev
    if before and (before.text_content or "").isspace():
        before = before.prev
    return before is not None and before.tag == "a"


def _is_footnote_mark(superscript: LexborNode) -> bool:
    """Tell whether a superscript starts with a digit, and so is no part of the word before it."""
    child = superscript.first_child
    if child and child.tag == "a":
        child = child.first_child
    return child is not None and (child.text_content or "")[:1].isdigit()


def _keep_line_ends(blocks: list[LexborNode]) -> None:
    """Replace each outermost preformatted block by its text, with its line ends marked."""
    within: set[int] = set()
    for block in blocks:
        if block.mem_id not in within:
            within.update(node.mem_id for node in block.traverse())
            block.replace_with(block.text().replace("\n", LINE))


def _is_hidden(node: LexborNode) -> bool:
    if node.tag == "body":  # a page hides its body only until its scripts have loaded
        return False
    attributes = node.attributes
    # hidden="until-found" is a collapsed section, which a reader can open.
    has_attribute = attributes.get("hidden", "until-found") != "until-found"
    return has_attribute or bool(_HIDING_STYLE.search(attributes.get("style") or ""))


def _is_too_deep(html: str) -> bool:
    """Estimate whether elements nest past MAX_DEPTH. The parser's time grows with the depth."""
    if len(html) < 10 * MAX_DEPTH or html.count("<") < 2 * MAX_DEPTH:
        return False
    stack: list[str] = []
    depths: defaultdict[str, list[int]] = defaultdict(list)  # of the open elements, by name

    def close(name: str) -> None:
        depth = depths[name][-1]
        while len(stack) > depth:
            depths[stack.pop()].pop()

    for _, slash, name, rest in _TAG.findall(html):
        name = name.lower()
        if slash:
            if depths[name]:
                close(name)
        elif name and name not in _VOID:
            if rest.endswith("/") and any(depths[each] for each in _FOREIGN):
                continue
            is_sibling = name in _SIBLINGS and depths[name]
            if is_sibling and all(depths[each][-1:] < depths[name][-1:] for each in _CONTAINERS):
                close(name)
            depths[name].append(len(stack))
            stack.append(name)
            if len(stack) > MAX_DEPTH:
                return True
    return False
