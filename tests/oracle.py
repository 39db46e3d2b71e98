"""What the answers should be, worked out slowly and with none of coocdb's code."""

import html
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import chain, groupby, permutations, product

import regex
import simplemma
import Stemmer
from icu4py.breakers import WordBreaker


@dataclass(frozen=True)
class Document:
    """A document whose structure is known: paragraphs of sentences of (word, tag)."""

    id: str
    paragraphs: list
    year: int = 2000
    form: str = "text"  # or "tokens" or "tagged", which have one paragraph
    # For supplied tokens: each one's (lemma, head, relation), a list a sentence.
    parse: list = field(default=None, kw_only=True)

    def record(self):
        """The document as `add` takes it."""
        record = {"id": self.id, "year": self.year}
        if self.form == "text":
            text = "\n\n".join(" ".join(map(_written, each)) for each in self.paragraphs)
            return record | {"text": text}
        record["tokens"] = [[word for word, _ in each] for each in self.segments("sentence")]
        if self.form == "tagged":
            record["tags"] = [[tag for _, tag in each] for each in self.segments("sentence")]
        for at, name in enumerate(["lemmas", "heads", "relations"] if self.parse else ()):
            record[name] = [[token[at] for token in each] for each in self.parse]
        return record

    def segments(self, kind):
        paragraphs = [list(chain(*paragraph)) for paragraph in self.paragraphs]
        if kind == "document":
            return [list(chain(*paragraphs))]
        return paragraphs if kind == "paragraph" else list(chain(*self.paragraphs))


def _written(sentence):
    return " ".join(word for word, _ in sentence).capitalize() + "."


def window_counts(segments, window, direction="both", weighting="none"):
    """Each segment is a list of (word, context), with None where a token may not be that."""
    counts = Counter()
    for segment in segments:
        for (i, (word, _)), (j, (_, context)) in permutations(enumerate(segment), 2):
            d = {"both": abs(j - i), "right": j - i, "left": i - j}[direction]
            if word and context and 1 <= d <= window:
                weights = {"harmonic": Fraction(1, d), "linear": Fraction(window + 1 - d, window)}
                counts[word, context] += weights.get(weighting, 1)
    return counts


@dataclass(frozen=True)
class Term:
    word: str
    forms: set  # what stopwords are tested on
    tag: str
    place: int  # in its sentence, from 1
    head: int
    relation: str


class Terms:
    """The step from tokens to terms, for lists that are written in lower case."""

    def __init__(self, options):
        self.option = options.get
        self.steps = []
        phrases = [way for phrase in options.get("phrases", ()) for way in self.ways(phrase)]
        self.steps.append({way: " ".join(way) for way in phrases})
        synonyms, groups = {}, sorted(options.get("synonyms", {}).items())
        listed = [(term, variant) for term, variants in groups for variant in sorted(variants)]
        ways = [(term, self.ways(each)) for term, each in listed + [(t, t) for t, _ in groups]]
        for term, way in [(term, each[0]) for term, each in ways[: len(listed)]] + [
            (term, way) for term, each in ways for way in each
        ]:
            is_plain = term.replace(" ", "").isalpha()
            synonyms.setdefault(way, " ".join(map(self.root, term.split())) if is_plain else term)
        self.steps.append(synonyms)
        self.vocabulary = {way for each in options.get("vocabulary", ()) for way in self.ways(each)}

    def root(self, word):
        if self.option("lemmas") and word.isalpha():
            lemma = simplemma.lemmatize(word, "en")
            return lemma.lower() if word.islower() else lemma
        return Stemmer.Stemmer(self.option("stem")).stemWord(word) if self.option("stem") else word

    def ways(self, entry):
        """A listed word stands for its root and for itself."""
        runs = product(*[(self.root(word), word) for word in entry.split()])
        terms = ([Term(word, set(), None, 0, 0, None) for word in run] for run in runs)
        return [tuple(term.word for term in self.replaced(run)) for run in terms]

    def replaced(self, terms):
        for step in self.steps:
            waiting, terms = terms, []
            while waiting:
                words = tuple(term.word for term in waiting)
                size = max((n for n in range(1, len(words) + 1) if words[:n] in step), default=0)
                forms = set() if size > 1 else waiting[0].forms
                word = step[words[:size]] if size else words[0]
                terms.append(replace(waiting[0], word=word, forms=forms))
                waiting = waiting[size or 1 :]
        return terms

    def of(self, document):
        """The document with (term, tag) for its (word, tag)."""
        parses = iter(document.parse or ())

        def terms(sentence):
            found = []
            parse = next(parses, [(None, 0, None)] * len(sentence))
            for place, ((token, tag), (lemma, *link)) in enumerate(
                zip(sentence, parse, strict=True), 1
            ):
                word = token
                if self.option("fold") and document.form != "text":
                    if not any(map(str.isalnum, token)):
                        continue
                    word, lemma = token.lower(), lemma and lemma.lower()
                root = (self.option("lemmas") and lemma) or self.root(word)
                forms = {token, word, root if self.option("lemmas") else word}
                found.append(Term(root, forms, tag, place, *link))
            return [(term, term.tag) for term in self.replaced(found)]

        return replace(document, paragraphs=[[*map(terms, each)] for each in document.paragraphs])

    def counts(self, term):
        is_listed = self.option("vocabulary") is None or (term.word,) in self.vocabulary
        return is_listed and term.forms.isdisjoint(self.option("stopwords", ()))


class Counts:
    """Cells, margins and frequencies of some documents under some counting options."""

    def __init__(self, documents, **options):
        self.documents, self.options = list(documents), options
        self.is_window = options.get("context", "window") in ("window", "dependency")
        self._step = Terms(options)
        self.as_terms = [self._step.of(each) for each in self.documents]
        kind = options.get("boundary", "document") if self.is_window else options["context"]
        segments = [self._roles(s) for each in self.as_terms for s in each.segments(kind)]
        self.terms = {
            each.id: Counter(w or c for w, c in self._roles(*each.segments("document")) if w or c)
            for each in self.as_terms
        }
        self.frequency = sum(self.terms.values(), Counter())
        self.holders = Counter(chain(*self.terms.values()))
        self.cells, self.rows, self.columns = Counter(), Counter(), Counter()
        if self.is_window:
            shape = {k: v for k, v in options.items() if k in ("direction", "weighting")}
            self.cells = window_counts(segments, options.get("window", 5), **shape)
            if options.get("context") == "dependency":
                self.cells = Counter((word, context) for word, context, _, _ in self.links())
            for (word, context), count in self.cells.items():
                self.rows[word] += count
                self.columns[context] += count
            self.total = self.cells.total()
            return
        self.total = len(segments)
        for unit in segments:
            words, contexts = {w for w, _ in unit if w}, {c for _, c in unit if c}
            self.rows.update(words)
            self.columns.update(contexts)
            self.cells.update((w, c) for w in words for c in contexts if w != c)

    def _roles(self, tokens):
        option, roles = self.options.get, []
        tags, context_tags = option("tags"), option("context_tags") or option("tags")
        for term, tag in tokens:
            if self._step.counts(term):
                sides = (tags, context_tags)
                roles.append(
                    tuple(term.word if not side or tag in side else None for side in sides)
                )
            elif option("keep_gaps"):
                roles.append((None, None))
        return roles

    def links(self):
        """Each counted link as (word, context, relation, the word's role)."""
        wanted, direction = self.options.get("relations"), self.options.get("direction", "both")
        for sentence in (s for each in self.as_terms for s in each.segments("sentence")):
            roles = {term.place: self._roles([(term, tag)]) for term, tag in sentence}
            for term, _ in sentence:
                names = {term.relation, (term.relation or "").split(":")[0]}
                if roles[term.place] and roles.get(term.head) and names & {*(wanted or names)}:
                    (head,), (dependent,) = roles[term.head], roles[term.place]
                    if direction != "left" and head[0] and dependent[1]:
                        yield head[0], dependent[1], term.relation, "head"
                    if direction != "right" and dependent[0] and head[1]:
                        yield dependent[0], head[1], term.relation, "dependent"

    def words(self, min_count=0, max_words=None, rank_by="frequency", order="frequency"):
        def rank(word):
            rarity = math.log(len(self.documents) / self.holders[word])
            return -self.frequency[word] * (rarity if rank_by == "tfidf" else 1)

        ordered = sorted(self.frequency, key=lambda word: (-self.frequency[word], word))
        top = sorted((w for w in ordered if self.frequency[w] >= min_count), key=rank)[:max_words]
        return sorted(top) if order == "word" else sorted(top, key=ordered.index)

    def vocabulary(self):
        return [(word, self.frequency[word], self.holders[word]) for word in self.words()]

    def scores(self, word, context):
        r, c = self.rows[word], self.columns[context]
        frequencies = self.frequency[word], self.frequency[context], self.frequency.total()
        o = self.cells[word, context]
        return measures(o, r, c, self.total, frequencies if self.is_window else None)


def measures(o, r, c, n, frequencies=None):
    """Every measure of a 2 x 2 table, in fractions and 50-digit logarithms."""
    o, r, c, n = map(Fraction, (o, r, c, n))
    f1, f2, t = frequencies or (r, c, n)
    e, sign = r * c / n, 1 if o * n >= r * c else -1
    table = _table(o, r, c, n)
    pmi = float(_ln(o / e)) / math.log(2)
    scores = {
        "expected": e,
        "pmi": pmi,
        "npmi": 1 if o == n else _ln(o / e) / _ln(n / o),
        "lift": o / e,
        "support": o / n,
        "confidence": o / r,
        "t_score": (o - e) / math.sqrt(o),
        "log_likelihood": log_likelihood(o, r, c, n),
        "chi_square": sign * sum((seen - due) ** 2 / due for seen, due in table if due),
        "jaccard": o / (r + c - o),
        "logdice": 14 + math.log2(2 * o / (f1 + f2)),
        "mi": math.log2(o * t / (f1 * f2)),
        "mi3": math.log2(o**3 * t / (f1 * f2)),
    }
    return {name: float(value) for name, value in scores.items()}


def log_likelihood(o, r, c, n):
    g2 = 2 * sum(seen * _ln(seen / due) for seen, due in _table(o, r, c, n) if seen)
    return float(g2 if o * n >= r * c else -g2)


def _table(o, r, c, n):
    """Each cell's observed and expected count."""
    margins = [(r, c), (r, n - c), (n - r, c), (n - r, n - c)]
    observed = [o, r - o, c - o, n - r - c + o]
    return [(seen, Fraction(a * b) / n) for seen, (a, b) in zip(observed, margins, strict=True)]


def _ln(ratio):
    with localcontext(prec=50):
        return Fraction((Decimal(ratio.numerator) / ratio.denominator).ln())


def _has(character, *properties):
    return any(regex.fullmatch(rf"\p{{{name}}}", character) for name in properties)


def _as_read(character):
    """One character as a reader takes it. Joiners depend on their neighbours, and come later."""
    if character.isspace():
        return " "
    if character in (typed := {"’": "'", "׳": "'", "״": '"', "ٱ": "ا"}):
        return typed[character]
    if _is_joiner(character):
        return character
    blocks = ("InHebrew", "InArabic", "InArabicExtendedA", "InSyriac")
    is_point = (
        _has(character, "Mn") and _has(character, *blocks) and character not in "\u0653\u0654\u0655"
    )
    is_lone_point = "\ufe70" <= character <= "\ufe7f" or "\ufc5e" <= character <= "\ufc63"
    if is_point or is_lone_point or character in "\u0640\ufb1e" or _has(character, "DI"):
        return ""
    parts = unicodedata.normalize("NFKC", character)
    is_variant = _has(character, "L", "Nd", "Nl", "Radical", "dt=wide", "dt=narrow")
    is_kept = _has(character, "dt=super", "dt=sub", "Thai", "Lao", "Hangul", "ExtPict")
    if parts == character or " " in parts or is_kept or not is_variant:
        return character
    return "".join(map(_as_read, parts))


def _is_joiner(character):
    return character in "\u200b\u200c\u200d" or "\U000e0020" <= character <= "\U000e007f"


def _joiners_as_read(before, run, after):
    first, next = run[0], (run[1:] + after)[0]
    if first == "\u200b":
        return first * _has(before, "lb=SA", "Han", "Hiragana", "Katakana")
    if first > "\u200d":
        return re.match("[^\u200b-\u200d]*", run)[0] * (before == "🏴")
    is_cursive = all(
        _has(each, "jt=D", "jt=R", "InArabic") and _has(each, "L", "M") for each in (before, after)
    )
    is_emoji = first == "\u200d" and _has(before, "ExtPict", "EMod") and _has(next, "ExtPict")
    return first * (is_cursive or is_emoji or 9 in map(unicodedata.combining, (before, next)))


def folded(text, tokenizer="words", keep_case=False):
    if tokenizer == "words":
        text = re.sub(r"&#?\w+;", lambda reference: html.unescape(reference[0]), text)
        runs = ["".join(run) for _, run in groupby(f" {''.join(map(_as_read, text))} ", _is_joiner)]
        for at in range(1, len(runs), 2):
            runs[at] = _joiners_as_read(runs[at - 1][-1], runs[at], runs[at + 1][0])
        text = re.sub(r"(?<=[^\W\d_])[‘ʼ](?=[^\W\d_])", "'", "".join(runs))
    text = unicodedata.normalize("NFC", text)
    if keep_case:
        return text
    return (text.replace("İ", "i") if tokenizer == "words" else text).lower()


def _ignored_places(text, name):
    """The offsets of the characters that one value of `ignore` takes out of a short text."""
    if name == "gutenberg":
        start, end = (
            rf"^\*\*\* {word} OF THE PROJECT GUTENBERG[^*]*\*\*\*" for word in ("START", "END")
        )
        between = r"(?:(?!\*\*\* )[\s\S])*"
        name = rf"(?:\A|{end}){between}{start}|{end}{between}\Z|{start}|{end}"
    elif name == "tags":  # those that the tests use
        name = r"</?(?:br|i)(?: /)?>"
    return {at for match in re.finditer(name, text, re.MULTILINE) for at in range(*match.span())}


def ignored(ignore, finds_words=True):
    """The values of `ignore` that are in effect."""
    defaults = {"tags", "gutenberg"} if finds_words and "none" not in ignore else set()
    return {*ignore, *defaults} - {"none"}


def tokens(text, tokenizer="words", keep_case=False, pattern=None, keep_hyphens=False, ignore=()):
    """For English text without URLs."""
    ignore = ignored(ignore, tokenizer == "words" and not pattern)
    characters = re.findall(r"(?s)\r\n|.", text)
    lines = "".join("\n" if each[0] == "\r" else each for each in characters)
    places = set().union(*(_ignored_places(lines, name) for name in ignore - {"numbers"}))
    text = "".join(" " * len(c.encode()) if at in places else c for at, c in enumerate(characters))
    found = _split(
        folded(text, None if pattern else tokenizer, keep_case), tokenizer, pattern, keep_hyphens
    )
    return [token for token in found if "numbers" not in ignore or any(map(str.isalpha, token))]


def _split(text, tokenizer, pattern, keep_hyphens):
    if pattern:
        return [match.group() for match in re.finditer(pattern, text) if match.group()]
    if tokenizer == "whitespace":
        return text.split()
    pieces = []
    for piece in WordBreaker(re.sub("[‐‑]", "-", text) if keep_hyphens else text, "root"):
        follows_hyphen = keep_hyphens and pieces[1:] and pieces[-1] == "-" and piece[0].isalnum()
        if follows_hyphen and regex.search(r"[\pL\pN]\pM*\Z", pieces[-2]):
            pieces[-2:], piece = [], "".join(pieces[-2:]) + piece
        pieces.append(piece)
    pieces = (piece.lstrip(" _").rstrip("_") for piece in pieces)
    return [p for p in pieces if any(unicodedata.category(each)[0] in "LN" for each in p)]
