"""HTML, XML, subtitles, DOCX and PDF give the text that a reader sees."""

import gzip
import io
import sys
import textwrap
import zipfile
from pathlib import Path

import docx
import pytest
from support import cells, column, ids

import coocdb

pytestmark = pytest.mark.usefixtures("folder")

PARAGRAPHS = [
    "The harvest",
    "Wheat prices rose sharply in the spring, when the mills of the valley had ground the last "
    "of the winter's grain. Bakers & brewers paid more, and the café by the bridge closed.",
    "Rye was cheap.",
    "Nobody could say why the barges stayed away, although the river was high and the locks "
    "had all been repaired.",
]
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


SCAN = "q 600 0 0 780 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q "


def pdf(*pages, trailer="", scans=(), digits=""):
    """Each page is a list of lines. An empty one leaves a gap. `digits` are what 0, 1... show."""
    glyphs = "".join(f"/uni{ord(letter):04X}" for letter in digits)
    encoding = f"<</BaseEncoding/WinAnsiEncoding/Differences[48{glyphs}]>>"
    font = f"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding{encoding}>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for number, lines in enumerate(pages, 1):
        shown = "BT /F 11 Tf 14 TL 72 720 Td " + "".join(f"({line}) ' " for line in lines) + "ET"
        shown = SCAN * (number in scans) + shown
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
            f"/Resources<</Font<</F {font}>>>>>>",
            f"<</Length {len(shown)}>>stream\n{shown}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode("cp1252")


def word_file(paragraphs=(), runs=None):
    document, data = docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    for paragraph in paragraphs:
        document.add_paragraph(paragraph[:3]).add_run(paragraph[3:]).bold = True
    if runs:
        document.element.body.insert(0, docx.oxml.parse_xml(f"<w:p {W}>{runs}</w:p>"))
        for cell, text in zip(document.add_table(1, 2).rows[0].cells, "ab", strict=True):
            cell.text = text
    document.save(data)
    return data.getvalue()


def marked_up(tag):
    escaped = (each.replace("&", "&amp;").replace(" of ", "\n\n  of ") for each in PARAGRAPHS)
    return "".join(f"<{tag}><b>{each[:3]}</b>{each[3:]}</{tag}>" for each in escaped)


def stored(name, content, store=None, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    store = store or coocdb.open()
    store.add_files(name, **options)
    return store


def text_of(name, content, **options):
    (text,) = column(stored(name, content, **options), "SELECT text FROM documents")
    return text


FILES = {
    "a.html": lambda: f"<title>Grain</title><style>p {{}}</style>{marked_up('p')}",
    "a.htm.gz": lambda: gzip.compress(marked_up("div").encode()),
    "a.xml": lambda: f"<report>{marked_up('part')}</report>",
    "a.tei": lambda: f"<TEI><teiHeader><p>Grain</p></teiHeader><text>{marked_up('p')}</text></TEI>",
    "a.docx": lambda: word_file(PARAGRAPHS),
    "a.pdf": lambda: pdf([line for each in PARAGRAPHS for line in [*textwrap.wrap(each), ""]]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_text_counts_the_same_in_every_format(name):
    plain, other = stored("a.txt", "\n\n".join(PARAGRAPHS)), stored(name, FILES[name]())
    assert ids(other) == [Path(name).resolve().as_posix()]
    for options in ({}, {"context": "sentence"}, {"context": "paragraph"}):
        assert cells(other.matrix(**options)) == cells(plain.matrix(**options))
    assert len(ids(stored(name, FILES[name](), split="paragraphs"))) == len(PARAGRAPHS)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<div>a&nbsp;b<script>c()</script><!-- d --><p>e</div>f", "a b\n\ne\n\nf"),
        ("a<br>b<br> <br>c<hr>d", "a\nb\n\nc\n\nd"),
        ("<table><tr><td>a<td>b</table><ul><li>c<li>d</ul>", "a\n\nb\n\nc\n\nd"),
        (
            'a<p hidden>b<i hidden>c</i></p><b style="DISPLAY: none">d</b><rt hidden>e',
            "a",
        ),
        ('<body style="display:none"><p style="border:none">a<noscript>b</noscript>', "a"),
        ("<template>a</template><svg><title>b</title></svg><ruby>c<rt>d</rt></ruby>", "c"),
        ("<pre>a\nb\n\nc</pre><a>d</a><a>e</a>", "a\nb\n\nc\n\nd e"),
        ('<html xmlns="http://www.w3.org/1999/xhtml"><script src="a"/><p>b</p></html>', "b"),
        ("oil<sup><a>1</a></sup> 2<sup>nd</sup> H<sub>2</sub>O<img>up", "oil 1 2nd H2O up"),
        ("<pre>a\n<pre>b\nc</pre></pre><xmp>d\n\ne</xmp>", "a\n\nb\nc\n\nd\n\ne"),
        ("<p>联\r\n  <b>合</b>\n国，\n好 吃\na\n한\n글<br>\n字", "联合国，好 吃 a 한 글\n字"),
        ("<a>首页</a>\n<a>新闻</a>", "首页 新闻"),
        ("<font>" * 3000 + "a", "a"),
        ("<frameset></frameset>", ""),
        ("", ""),
    ],
    ids=lambda value: value[:20],
)
def test_html(html, text):
    assert text_of("a.html", html) == text


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        ("<sp><speaker>Ann</speaker><l>a b</l><l>c</l></sp>", "Ann\n\na b\nc"),
        ("<r><a>one</a><b>two</b></r>", "one\n\ntwo"),
        ("<r><title>a</title><body>b <name>c</name>, d</body></r>", "a\n\nb c, d"),
        ("<p><name><first>a</first><last>b</last></name> <hi>c</hi>d</p>", "a b cd"),
        ("<t:p xmlns:t='t'><t:s><t:w>a</t:w><t:w>b</t:w><t:pc>.</t:pc></t:s></t:p>", "a b."),
        ("<p>mi\n<lb break='no'/>ll<lb/>ex-<lb/>ample<fw>12</fw></p>", "mill\nexample"),
        ("<p><choice> <sic>teh</sic> <corr>the</corr> </choice> <del>a</del>b</p>", "the b"),
        ("<!DOCTYPE p [<!ENTITY co 'Mill'>]><p>&co; <![CDATA[a<b]]></p>", "Mill a<b"),
        ("<!DOCTYPE p SYSTEM 'absent.dtd'><p>caf&eacute;&nbsp;a</p>", "café a"),
        ("<rss><item><description>&lt;p>a&lt;p>b</description></item></rss>", "a\n\nb"),
        ("<html><head><title>a</title></head><body>b</body></html>", "b"),
        ("<r><body><![CDATA[<p>a <b>b</b></p><div>c</div>]]></body></r>", "a b\n\nc"),
        ("<r><code>&lt;b>a&lt;/b></code></r>", "<b>a</b>"),
        ("<p>联\n合 <w>国</w>\n<w>大会</w></p>", "联合 国 大会"),
        ("<a>" * 3000 + "a" + "</a>" * 3000, "a"),
        ("", ""),
    ],
    ids=lambda value: value[:20],
)
def test_xml(xml, text):
    assert text_of("a.xml", xml) == text


@pytest.mark.parametrize("tags", ["<div>", "<ul><li>", "<span>a</i>", "<DIV/>", "<table><tr><td>"])
def test_html_that_nests_without_end_is_refused(tags):
    with pytest.raises(coocdb.InputError, match=r"a\.html: .* nested over 10,000 deep"):
        stored("a.html", tags * 30_000)


@pytest.mark.parametrize(
    ("start", "tags"),
    [("<table>", "<tr><td><font>a"), ("<ul>", "<li><p>a<br>"), ("<svg>", "<g/><g/> a ")],
)
def test_html_that_leaves_out_end_tags_is_not_deep(start, tags):
    assert text_of("a.html", start + tags * 11_000).split() == ["a"] * 11_000


def test_xml_reads_no_other_file():
    Path("other.txt").write_text("secret")
    Path("other.dtd").write_text("<!ENTITY b 'secret'>")
    declared = "<!DOCTYPE p SYSTEM 'other.dtd' [<!ENTITY a SYSTEM 'other.txt'>]>"
    assert text_of("a.xml", f"{declared}<p>one &a; &b; two</p>") == "one two"


@pytest.mark.parametrize("seed", ["words ", "<b/>"])
def test_entities_do_not_expand_without_bound(seed):
    entities = "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(10))
    with pytest.raises(coocdb.InputError, match=r"a\.xml.*(entities|amplification)"):
        stored("a.xml", f"<!DOCTYPE p [<!ENTITY e0 '{seed}'>{entities}]><p>&e10;</p>")


def test_xml_that_is_not_well_formed_names_the_line_and_a_way_on():
    with pytest.raises(coocdb.InputError, match=r"a\.xml:2: .*mismatched tag.*html"):
        stored("a.xml", "<a>\n<b>one</a>")
    assert text_of("a.xml", "<a>\n<b>one</a>", input_format="html") == "one"


@pytest.mark.parametrize(
    ("name", "head", "text", "encoding"),
    [
        ("a.html", "<meta charset=windows-1251>", "мука", "cp1251"),
        ("a.html", '<META content="text/html; charset=ISO-8859-1">', "cœur", "cp1252"),
        ("a.html", "<!-- <meta charset=koi8-r> --><meta charset='utf-16'>", "café", "utf-8"),
        ("a.html", "<meta charset=koi8-r>", "café", "utf-16"),
        ("a.xml", '<?xml version="1.0" encoding="Shift_JIS"?>', "小麦", "shift_jis"),
        ("a.xml", '<?xml version="1.0" encoding="UTF-16"?>', "café", "utf-16"),
    ],
)
def test_a_declared_encoding_is_honoured(name, head, text, encoding):
    assert text_of(name, f"{head}<p>{text}</p>".encode(encoding)) == text


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("gb2312", b"\x80 \xa2\xe3 \xd6\xd0", "€ € 中"),
        ("iso-8859-1", b"\x80 a\x9db", "€ a\x9db"),
        ("windows-1250", b"a\x81b", "a\x81b"),
        ("big5", b"\xa3\xe1", "€"),
        ("euc-jp", b"\xad\xa1", "①"),
    ],
)
def test_pages_are_decoded_as_browsers_decode_them(label, data, text):
    assert text_of("a.html", f"<meta charset={label}>".encode() + data) == text


def test_no_encoding_is_guessed():
    page = "<p>café</p>".encode("cp1252")
    for head, message in [
        (b"", "not UTF-8.*encoding"),
        (b"<meta charset=utf-8>", "declares utf-8"),
        (b"<meta charset=klingon>", "unknown encoding 'klingon'"),
    ]:
        with pytest.raises(coocdb.InputError, match=message):
            stored("a.html", head + page)
    assert text_of("a.html", page, encoding="cp1252") == "café"
    assert text_of("a.html", "<meta charset=utf-8>café", encoding="cp1252") == "café"
    assert text_of("a.html", "<meta charset=latin1>café", encoding="utf-8") == "café"


def test_a_page_that_was_stored_with_its_markup_is_not_counted_twice():
    store = stored("a.html", "<div>oil rose</div>", coocdb.open(ignore="none"), input_format="text")
    assert store.info()["tokens"] == 4
    with pytest.raises(coocdb.InputError, match="replace"):
        store.add_files("a.html")
    assert store.add_files("a.html", replace=True).replaced == 1
    assert store.info()["tokens"] == 2


def test_subrip():
    film = (
        "\ufeff1\r\n00:00:01,000 --> 00:00:02,500\r\n{\\an8}Open the red\r\n\r\n"
        '2\r\n00:00:02,600 --> 00:00:04,000\r\n<font color="red"><i>door</i></font>\r\nnow\r\n'
    )
    store = stored("a.srt", film, coocdb.open(window=2, boundary="sentence"))
    assert store.info()["tokens"] == 5
    assert store.matrix()["red", "door"] == 1
    with pytest.raises(coocdb.InputError, match="has no subtitles"):
        stored("b.srt", "Only words")


def test_webvtt():
    talk = (
        "WEBVTT\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nfirst\n"
        "00:01.000 --> 00:02.000 align:start\n<v Ann>Salt &amp; rye\n\nNOTE check\nthis\n\n"
        "second-cue\n00:02.000 --> 00:03.000\nNo.\nNo.\n"
    )
    assert text_of("a.vtt", talk) == "Salt & rye\nNo.\nNo."
    assert text_of("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\na\n\n00:02 --> 3\nb") == "a\nb"
    rolling = (
        "WEBVTT\n\n00:00:01.000 --> 00:00:02.000\n \n"
        "open<00:00:01.200><c> the</c><00:00:01.500><c> door</c>\n\n"
        "00:00:02.000 --> 00:00:03.000\nopen the door\nright<00:00:02.500><c> now</c>\n"
    )
    assert text_of("a.vtt", rolling) == "open the door\nright now"


@pytest.mark.parametrize(("name", "head"), [("a.srt", ""), ("a.vtt", "WEBVTT\n\n")])
def test_subtitles_lose_no_words_that_look_like_markup(name, head):
    said = ["It was\n1984", "a < b and c > d", "{sighs} R&D"]
    cues = (f"{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{text}\n\n" for n, text in enumerate(said))
    assert text_of(name, head + "".join(cues)) == "\n".join(said)


def test_docx_has_its_changes_accepted_and_its_tables_read():
    runs = (
        "<w:r><w:t>one</w:t><w:br w:type='page'/></w:r>"
        "<w:del><w:r><w:delText>gone</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>two</w:t><w:tab/></w:r></w:ins>"
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>"
        "<w:r><w:instrText>PAGE</w:instrText></w:r>"
        "<w:hyperlink><w:r><w:t>three</w:t></w:r></w:hyperlink>"
    )
    assert text_of("a.docx", word_file(runs=runs)) == "one\ntwo\tthree\n\na\n\nb"


def test_strict_docx():
    with zipfile.ZipFile(io.BytesIO(word_file(PARAGRAPHS))) as usual:
        parts = {name: usual.read(name) for name in usual.namelist()}
    with zipfile.ZipFile(strict := io.BytesIO(), "w") as package:
        for name, part in parts.items():
            for space in (b"wordprocessingml", b"officeDocument"):
                old = b"http://schemas.openxmlformats.org/%s/2006" % space
                part = part.replace(old, b"http://purl.oclc.org/ooxml/" + space)
            package.writestr(name, part)
    assert text_of("a.docx", strict.getvalue()) == "\n\n".join(PARAGRAPHS)


@pytest.mark.parametrize("name", ["a.ass", "a.ssa"])
def test_substation(name):
    head = "[V4+ Styles]\nFormat: Name, Fontname\n\n[Events]\nFormat: Layer, Start, End, Text\n"
    events = [
        r"Dialogue: 0,0:00:10.00,0:00:11.00,{\p1}m 0 0 l 9 9{\p0}now,\hplease",
        r"Comment: 0,0:00:01.00,0:00:02.00,check this",
        r"Dialogue: 0,0:00:09.00,0:00:10.00,{\pos(1,2)}Open the\N{\i1}red{\i0} door",
        r"Dialogue: 1,0:00:09.00,0:00:10.00,{\blur3}Open the\Nred door",
    ]
    assert text_of(name, head + "\r\n".join(events)) == "Open the\nred door\nnow, please"
    with pytest.raises(coocdb.InputError, match=f"{name}:6: expected 4 cells"):
        stored(name, head + "Dialogue: 0,cut")
    with pytest.raises(coocdb.InputError, match="has no subtitles"):
        stored(name, "Only words")


def with_unnamed_glyphs(line):
    glyphs = "".join(f"/g{code}" for code in range(33, 127))
    return pdf([line]).replace(b"Differences[48", f"Differences[33{glyphs}".encode())


@pytest.mark.parametrize("line", [PARAGRAPHS[3][:80], "ANNUAL REPORT OF 1987", "1,200 3.5 -40"])
def test_a_font_without_a_map_is_read_where_its_codes_are_ascii(line):
    assert text_of("a.pdf", with_unnamed_glyphs(line)) == line.strip()


def test_pdf_joins_words_that_were_broken():
    first = ["A well-known inter-", "national and well-", "known Anglo-", "Saxon har-"]
    text = text_of("a.pdf", pdf(first, ["vest."]))
    assert text == "A well-known international and well-known Anglo-Saxon harvest."


def test_pdf_has_no_running_heads_or_page_numbers():
    bodies = [["the mill ground", f"{grain} all day and"] for grain in ("rye", "oats", "corn")]
    pages = [["Annual Report", "", *body, "", str(7 + n)] for n, body in enumerate(bodies)]
    assert text_of("a.pdf", pdf(*pages)).split() == " ".join(map(" ".join, bodies)).split()


def test_running_heads_may_name_their_chapters():
    bodies = [["the mill ground", f"{grain} all day and"] for grain in ("rye", "oats", "corn")]
    heads = ["12 Spring", "Summer 13", "14 Autumn"]
    pages = [[head, "", *body] for head, body in zip(heads, bodies, strict=True)]
    assert text_of("a.pdf", pdf(*pages)).split() == " ".join(map(" ".join, bodies)).split()


def test_lines_that_are_set_loosely_stay_one_paragraph():
    lines = textwrap.wrap(PARAGRAPHS[3], 30)
    data = pdf(lines, lines).replace(b"14 TL", b"21 TL", 1)
    assert text_of("a.pdf", data).startswith("\n".join(lines))


@pytest.mark.parametrize("split", [None, "lines"])
def test_scanned_pages_among_others_are_reported(split):
    store = coocdb.open()
    pages = [PARAGRAPHS[1][:80], PARAGRAPHS[3][:80]], [], ["Exhibit A"], [], ["The end"]
    Path("a.pdf").write_bytes(pdf(*pages, scans=(1, 2, 3)))
    with pytest.warns(coocdb.Notice, match=r"passed over .*a\.pdf#page=2.*OCR"):
        report = store.add_files("a.pdf", split=split)
    assert [name.rpartition("#")[2] for name in report.passed_over] == ["page=2", "page=3"]
    assert "Wheat prices" in column(store, "SELECT text FROM documents")[0]


def test_a_few_right_to_left_words_in_a_pdf_are_left_out_and_reported():
    with pytest.warns(coocdb.Notice, match=r"a\.pdf#page=2': just the words .* right to left"):
        text = text_of("a.pdf", pdf([PARAGRAPHS[3][:80]], ["so 3210 means peace"], digits="שלום"))
    assert text.split()[-3:] == ["so", "means", "peace"]


def test_pdf_does_not_break_words_of_scripts_without_spaces():
    assert text_of("a.pdf", pdf(["0 1 2", "34 a"], digits="联合国大会")) == "联合国大会 a"


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, "text")
    return data.getvalue()


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.pdf", pdf([]), "scanned"),
        ("b.pdf", pdf(["oil"], trailer=LOCK), "locked"),
        ("b.pdf", pdf(["3210 a"], digits="كتاب"), "right to left"),
        ("b.pdf", pdf(["RLO0URVH1"], digits="\x0f\x11"), "which letters"),
        ("b.pdf", with_unnamed_glyphs("WKH PLOO JURXQG ZKHDW DOO GDB"), "which letters"),
        ("b.pdf", with_unnamed_glyphs("!#$ %&** +,-./0 1#$2! 2** 023"), "which letters"),
        ("b.pdf", pdf(["012 30 21"], digits="\uf041\uf042\uf043\uf044"), "which letters"),
        ("b.pdf", b"%PDF-1.4", "damaged"),
        ("b.docx", b"\xd0\xcf\x11\xe0", "locked"),
        ("b.docx", b"", "damaged"),
        ("b.docx", zipped("a.txt"), "damaged"),
        ("b.pdf", pdf(["oil"]), r"pypdfium2.*\[documents\]"),
        ("b.docx", b"", r"docx.*\[documents\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_whose_text_cannot_be_had_is_reported(name, content, cause, monkeypatch):
    if "documents" in cause:
        monkeypatch.setitem(sys.modules, cause.partition(".")[0], None)
    with pytest.raises(coocdb.InputError, match=f"{name} cannot be read: .*{cause}"):
        stored(name, content)
    Path("a.txt").write_text("oil rose")
    with pytest.warns(coocdb.Notice, match=f"passed over .*{name}.*{cause}"):
        report = coocdb.open().add_files(".")
    assert (report.added, report.passed_over) == (1, [Path(name).resolve().as_posix()])


def test_the_number_of_a_cue_without_times_is_no_word():
    times = "00:00:01,000 --> 00:00:02,000"
    store = stored("a.srt", f"1\n{times}\nRed\n\n2\ndoor\n\n3\n{times}\n\n1984\nends\n")
    assert store.sql("SELECT text FROM documents")[0].to_pylist() == ["Red\ndoor\n1984\nends"]


def test_a_sites_menus_and_footer_are_no_text():
    page = """<header>Acme<nav><a>Home</a></nav></header><div role="navigation">Shop</div>
        <header><h1>Harvest</h1><nav>Share</nav></header>
        <blockquote>Rain<footer>Ann</footer></blockquote>
        <div><footer>Privacy<nav hidden>Terms</nav></footer></div>
        <nav><article><header>Wheat</header><p role="note">rose</article>"""
    (text,) = column(stored("a.html", page), "SELECT text FROM documents")
    assert text.split() == ["Harvest", "Rain", "Ann", "Wheat", "rose"]
