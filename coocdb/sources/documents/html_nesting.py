"""Estimates how deep a page nests before it is parsed, as parsing takes tags times depth."""

import re
from collections import defaultdict

from coocdb.sources.documents.markup import names

MAX_DEPTH = 10_000

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b.*?(?:</\1|\Z)|(/?)([a-z][^\s/<>]*+)([^<>]*+))",
    re.DOTALL | re.IGNORECASE,
)
_VOID = names("""
    area base basefont body br col embed frame head hr html img input link meta param source track
    wbr
""")
# Each ends the one before it, unless a list or a table has begun since.
_SIBLINGS = names("a button colgroup dd dt li optgroup option p rp rt tbody td th tr")
_CONTAINERS = ("dl", "ol", "table", "ul")
_FOREIGN = ("math", "svg")  # where an element can close itself


def is_too_deep(html: str) -> bool:
    """Tell whether elements nest past MAX_DEPTH, by the commonest of the rules that close them."""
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
