"""Holds what the HTML and XML readers share: decoding a page, and laying out its text.

In markup a line end is only a space. So the readers first mark the real breaks with the control
characters below, and `laid_out` turns those into line ends once the spaces have been tidied.
"""

import codecs
import html
import re
from contextlib import suppress

import webencodings

from coocdb.errors import InputError
from coocdb.sources.files.decoding import decode, decode_as, encoding_advice, encoding_of
from coocdb.sources.origin import Origin

# The marks for the end of a paragraph and for the end of a line.
PARAGRAPH, LINE = "\x01", "\x02"
# The readers put this where the markup implies a space, as between the cells of a table.
GAP = "\xa0"

# Chinese and Japanese have no spaces, so a line end between their characters is removed.
_UNSPACED = "[\u3001-\u312f\u31f0-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
_WRAP = re.compile(rf"(?<={_UNSPACED})[ \t\r]*\n[ \t\r\n]*(?={_UNSPACED})")

# Finds the encoding in <?xml ...?> or <meta ...>. A comment matches too, so that it is skipped.
_DECLARATION = re.compile(
    rb"(?is)<!--.*?(?:-->|\Z)"
    rb"""|(?:<\?xml\s[^<>]*?encoding|<meta\s[^<>]*?charset)\s*=\s*["']?([\w.:-]+)"""
)
_HEAD_BYTES = 1 << 14
_AS_BROWSERS = "coocdb-as-browsers"  # the name under which the error handler below is registered
_CHARACTER_REFERENCE = re.compile(r"&#?\w+;")


def names(listed: str) -> frozenset[str]:
    """Turn a text of element names, with spaces between them, into a set."""
    return frozenset(listed.split())


def unescaped(text: str) -> str:
    """Replace references such as &amp;. `html.unescape` alone would also change `&copy=1`."""
    return _CHARACTER_REFERENCE.sub(lambda match: html.unescape(match[0]), text)


def decode_as_declared(data: bytes, origin: Origin) -> str:
    """Decode a page by its byte-order mark, or else its declaration, or else --encoding.

    Only --encoding utf-8 overrides a declaration, since pages that were converted to UTF-8 often
    keep their old one. That is safe: a file in another encoding fails to decode as UTF-8.
    """
    asked = origin.options.encoding
    is_overridden = asked and codecs.lookup(asked).name == "utf-8"
    if is_overridden or not (declared := _declared(data, origin)):
        return decode(data, origin)
    cause = f"the file declares {declared}, but this is not. Correct that declaration"
    cause += "" if declared == "utf-8" else ". If the file is UTF-8, give --encoding utf-8"
    return decode_as(data, encoding_of(data, declared), origin, cause, _AS_BROWSERS)


def _as_browsers(error: UnicodeError) -> tuple[str, int]:
    """Decode the characters that the web's Encoding Standard has and Python's codecs lack."""
    assert isinstance(error, UnicodeDecodeError)
    first, pair = error.object[error.start], error.object[error.start : error.start + 2]
    if error.encoding == "charmap" and 0x80 <= first <= 0x9F:  # the gaps in Windows' code pages
        return chr(first), error.start + 1
    if (error.encoding, first) == ("gb18030", 0x80):
        return "€", error.start + 1
    if wider := {"big5hkscs": "cp950", "euc_jp": "euc_jis_2004"}.get(error.encoding):
        with suppress(UnicodeDecodeError):  # Big5's euro sign, and the circled digits of Japan
            return pair.decode(wider), error.start + 2
    raise error


codecs.register_error(_AS_BROWSERS, _as_browsers)


def laid_out(marked: str) -> str:
    """Turn text with PARAGRAPH and LINE marks into plain text, with single spaces between words."""
    text = " ".join((marked if marked.isascii() else _WRAP.sub("", marked)).split())
    text = text.replace(f" {LINE}", LINE).replace(f"{LINE} ", LINE).replace(2 * LINE, PARAGRAPH)
    paragraphs = (each.strip(" \n") for each in text.replace(LINE, "\n").split(PARAGRAPH))
    return "\n\n".join(filter(None, paragraphs))


def _declared(data: bytes, origin: Origin) -> str | None:
    """Return Python's name for the encoding that a page declares, if it declares one."""
    matches = _DECLARATION.finditer(data, 0, _HEAD_BYTES)
    if not (label := next((match[1].decode() for match in matches if match[1]), None)):
        return None
    # On the web, some names stand for wider encodings: ISO-8859-1 for cp1252, GB2312 for GBK.
    known = webencodings.lookup(label)
    try:
        name = codecs.lookup(known.codec_info.name if known else label).name
        name = "gb18030" if name == "gbk" else name  # as browsers decode GBK
        # The declaration was read as ASCII. If the encoding that it names cannot read ASCII, as
        # UTF-16 cannot, it must be wrong.
        return name if b"<a>".decode(name, "replace") == "<a>" else None
    except (LookupError, ValueError) as error:
        if origin.options.encoding or data.isascii():
            return None
        raise InputError(
            f"{origin.name} declares the unknown encoding {label!r}. {encoding_advice()}"
        ) from error
