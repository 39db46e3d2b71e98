"""What HTML and XML share: declared encodings, and line ends that are only spaces."""

import codecs
import re

import webencodings

from coocdb.errors import InputError
from coocdb.sources.files.streams import decode, marked_encoding
from coocdb.sources.origin import Origin

# They stand for breaks until the source's own line ends have become spaces.
PARAGRAPH, LINE = "\x01", "\x02"
GAP = "\xa0"  # a space that the markup implies, and that stays in any script

# Chinese and Japanese, with their punctuation, have no spaces for a line end to stand for.
_UNSPACED = "[\u3001-\u312f\u31f0-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
_WRAP = re.compile(rf"(?<={_UNSPACED})[ \t\r]*\n[ \t\r\n]*(?={_UNSPACED})")

_DECLARATION = re.compile(
    rb"(?is)<!--.*?(?:-->|\Z)"
    rb"""|(?:<\?xml\s[^<>]*?encoding|<meta\s[^<>]*?charset)\s*=\s*["']?([\w.:-]+)"""
)
_HEAD_BYTES = 1 << 14


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def decode_as_declared(data: bytes, origin: Origin) -> str:
    """A byte-order mark comes first, then the file's declaration, and then --encoding.

    Pages that were saved anew as UTF-8 often keep their old declaration. So --encoding utf-8 goes
    before it: unlike a legacy encoding, that fails on a file for which it was not meant.
    """
    asked = origin.options.encoding
    is_overridden = asked and codecs.lookup(asked).name == "utf-8"
    declared = marked_encoding(data) or (None if is_overridden else _declared(data, origin))
    return decode(data, origin, declared)


def laid_out(marked: str) -> str:
    """Plain text, with one space between words and one blank line between paragraphs."""
    text = " ".join((marked if marked.isascii() else _WRAP.sub("", marked)).split())
    text = text.replace(f" {LINE}", LINE).replace(f"{LINE} ", LINE).replace(2 * LINE, PARAGRAPH)
    paragraphs = (each.strip(" \n") for each in text.replace(LINE, "\n").split(PARAGRAPH))
    return "\n\n".join(filter(None, paragraphs))


def _declared(data: bytes, origin: Origin) -> str | None:
    matches = _DECLARATION.finditer(data, 0, _HEAD_BYTES)
    if not (label := next((match[1].decode() for match in matches if match[1]), None)):
        return None
    # On the web, some names stand for wider encodings: ISO-8859-1 for cp1252, GB2312 for GBK.
    known = webencodings.lookup(label)
    try:
        name = codecs.lookup(known.codec_info.name if known else label).name
        # What could be read as ASCII is not UTF-16, whatever it says.
        return name if b"<a>".decode(name, "replace") == "<a>" else None
    except (LookupError, ValueError) as error:
        if origin.options.encoding or data.isascii():
            return None
        raise InputError(
            f"{origin.name} declares the unknown encoding {label!r}: name it with --encoding"
        ) from error
