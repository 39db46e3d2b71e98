"""Works out what an index's options make of each word, and keeps the answers as ids.

A removal is exact only if each token becomes the term that it became when it was added, even after
a library has changed. So the store keeps every answer of a stemmer or lemmatiser (`_mapped`), and
each index's word lists as ids (`_listed`). `TermTables` reads and extends those two tables, and
makes from them the `Rules` that `counting/` works by.

A *plain* list is one whose entries are compared with tokens as they are: the stopwords, and the
vocabulary of an index that has no stems, phrases or other terms.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Replacements, Sequences
from coocdb.counting.rules import Rules
from coocdb.counting.terms import DROPPED, TermRules, beside_tokens
from coocdb.indexing.listed_terms import Lists, compile_lists
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Integers, as_lists, flattened, offsets_of, pc, to_numpy
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import Index
from coocdb.storage.tables.documents import batches
from coocdb.storage.tables.lexicon import Lexicon, prune_words
from coocdb.storage.user_sql.slices import matching
from coocdb.text import roots
from coocdb.text.entries import single_tokens, token_runs

_UNMAPPED = -3  # a result that has not been worked out; -1 is GAP and -2 is DROPPED
_FOLD, _LEMMA, _SUPPLIED = "fold", "lemma", "supplied"  # the names of steps in `_mapped`
_TERM_TABLES = Slot["TermTables"]()


class WordMap:
    """One step from word to word, such as stemming. Its function sees each word only once."""

    def __init__(
        self, lexicon: Lexicon, step: str, function: Callable[[list[str]], Sequence[str | None]]
    ) -> None:
        self._lexicon, self._step, self._function = lexicon, step, function
        self._results = np.empty(0, np.int32)
        stored = lexicon.session.table("terms.mapped", step=step)
        self.results[to_numpy(stored["word"])] = to_numpy(stored["result"].fill_null(DROPPED))

    @property
    def results(self) -> Integers:
        """Return the result for each id, in an array that grows with the lexicon."""
        # Three spare entries at the end let the negative ids be used as indexes too.
        if (lacking := self._lexicon.size + abs(_UNMAPPED) - len(self._results)) > 0:
            self._results = np.append(self._results, np.full(lacking, _UNMAPPED, np.int32))
        return self._results

    @property
    def known(self) -> Integers:
        """Return the ids whose results have been worked out."""
        return np.flatnonzero(self.results != _UNMAPPED)

    def __call__(self, ids: Integers) -> Integers:
        """Return the result of each id, and work out those that are not known yet."""
        if len(new := np.unique(ids[self.results[ids] == _UNMAPPED])):
            answers = pa.array(self._function(self._lexicon.spell(new).to_pylist()), pa.string())
            encoded = answers.dictionary_encode()
            results = pa.array(self._lexicon.enter(encoded.dictionary)).take(encoded.indices)
            self.results[new] = to_numpy(results.fill_null(DROPPED))
            if self._lexicon.is_kept:
                rows = pa.table({"word": new, "result": results})
                self._lexicon.session.run("terms.insert_mapped", step=self._step, rows=rows)
        return self.results[ids]


class TermTables:
    """Makes the `Rules` to count by. What it works out is stored only if the lexicon `is_kept`."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self._session = lexicon, lexicon.session
        self._token_options = lexicon.session.catalog.token_options
        self._maps: dict[str, WordMap] = {}
        self._lists: dict[CountingOptions, Lists] = {}
        self._readings: dict[str, tuple[Integers, Sequences]] = {}
        # The combinations of --fold, --stem and --lemmas that all stored words have been through.
        self._learned_steps = {index.options.word_steps for index in self._session.catalog.indexes}

    def rules(self, options: CountingOptions) -> Rules:
        """Return rules that cover the stored documents, and those that `learn` has seen."""
        if options.word_steps not in self._learned_steps:
            self.learn_stored(options)
        terms, vocabulary = TermRules(), None
        if options.makes_terms:
            lists = self.lists(options)
            folding, reducing = self.folding(options), self.stem_or_lemma(options)
            supplied = None
            if options.lemmas:
                ids = self._supplied().known
                supplied = pa.table({"id": ids.astype(np.int32), "word": self.lexicon.spell(ids)})
            folded, base_forms = (each.results if each else None for each in (folding, reducing))
            terms = TermRules(folded, base_forms, supplied, lists.replacements)
            vocabulary = lists.vocabulary
        elif options.vocabulary is not None:
            vocabulary = self._listed(options.vocabulary)
        stopwords = self._listed(options.stopwords) if options.stopwords else None
        rules = Rules(options, self._token_options, stopwords, vocabulary, terms)
        if options.stopwords and len(runs := self._readings_of(options.stopwords)[1]):
            rules = replace(rules, stop_runs=Replacements(runs, np.zeros(len(runs), np.int32)))
        return replace(rules, stored_segments=self._session.catalog.segments)

    def readings(self, options: CountingOptions) -> list[set[tuple[str, ...]]]:
        """Return the results of `_readings_of` for each plain list, as words and not ids."""
        found = []
        for words in _plain_lists(options):
            singles, runs = self._readings_of(words)
            tokens = iter(self.lexicon.spell(np.append(singles, runs.words)).to_pylist())
            lengths = [1] * len(singles) + runs.lengths.tolist()
            found.append({tuple(islice(tokens, length)) for length in lengths})
        return found

    def store_folded_readings(self, options: CountingOptions) -> None:
        """Store an upgraded index's plain lists as it counted them: not cut into tokens."""
        for words in _plain_lists(options):
            self._readings_of(words, as_text=False)

    def _listed(self, words: Sequence[str]) -> Integers:
        """Return the ids of the single tokens that a plain list of words stands for."""
        return np.append(self.lexicon.known(words), self._readings_of(words)[0])

    def _readings_of(
        self, words: Sequence[str], as_text: bool = True
    ) -> tuple[Integers, Sequences]:
        """Return what the entries of a plain list match besides themselves.

        That is single tokens, such as `the` for `The`, and runs of tokens, such as `e mail` for
        `e-mail`. Without `as_text`, entries are only folded. Both results are stored, since they
        depend on the Unicode tables.
        """
        if (key := _key_of_words(entries := tuple(words))) not in self._readings:
            stored = self._session.table("terms.listed", key=key)
            singles, runs = (_stored_sequences(stored, name)[0] for name in ("spellings", "runs"))
            if not len(stored):
                others = single_tokens(entries, self._token_options, as_text).difference(words)
                singles = self._entered([sorted(others)])
                runs = self._entered(
                    token_runs(entries, self._token_options).values() if as_text else []
                )
                self._store(key, "spellings", singles)
                self._store(key, "runs", runs)
            self._readings[key] = singles.words, runs
        return self._readings[key]

    def _entered(self, sequences: Collection[Sequence[str]]) -> Sequences:
        ids = self.lexicon.enter_words([word for each in sequences for word in each])
        return Sequences(ids, offsets_of(np.fromiter(map(len, sequences), np.int64)))

    def _store(self, key: str, name: str, words: Sequences, terms: Integers | None = None) -> None:
        """Store sequences of words under a key and a name, unless this is only for a question."""
        if self.lexicon.is_kept and len(words):
            column = pa.nulls(len(words), pa.int32()) if terms is None else terms
            rows = pa.table({"words": as_lists(words.words, words.offsets), "term": column})
            self._session.run("terms.insert_listed", key=key, list=name, rows=rows)

    def learn_stored(self, options: CountingOptions) -> None:
        """Call `learn` with all the stored documents."""
        self._learned_steps.add(options.word_steps)
        if any(options.word_steps):
            columns = ["tokens", "given"] if options.fold or options.lemmas else ["tokens"]
            columns += ["lemmas"] if options.lemmas else []
            self.learn(options, batches(self._session, matching(self._session), columns))

    def learn(self, options: CountingOptions, documents: Iterable[pa.Table]) -> None:
        """Work out the folded form, and the stem or lemma, of each word in some documents."""
        if not any(options.word_steps):
            return
        # These flag, by id, the words of text, the words of pretokenised documents, and those of
        # the latter that came without a lemma. Only pretokenised words need folding, and only words
        # without a supplied lemma need a base form.
        in_text, in_pretokenised, without_lemma = np.zeros((3, self.lexicon.size), bool)
        lemmas = [pa.array([], pa.string())]
        for batch in documents:
            column, offsets = flattened(batch["tokens"])
            tokens, given = to_numpy(column), np.zeros(len(batch), bool)
            if options.fold or options.lemmas:  # a stemmer treats all tokens alike
                given = to_numpy(batch["given"])
            if options.lemmas:
                needs_lemmas = to_numpy(batch["lemmas"].is_null()) & (np.diff(offsets) > 0)
                if needs_lemmas.any():
                    roots.refuse_language_without_lemmas(self._token_options.language)
                if (needs_lemmas & (~given | options.fold)).any():
                    roots.refuse_lemmas_without_case(self._token_options)
            if not given.any():
                in_text[tokens] = True
                continue
            lacks_lemma = is_pretokenised = np.repeat(given, np.diff(offsets))
            if options.lemmas:
                lemmas.append(flattened(batch["lemmas"])[0].unique().drop_null())
                lacks_lemma = is_pretokenised & to_numpy(pc.is_null(beside_tokens(batch, "lemmas")))
            in_text[tokens[~is_pretokenised]] = True
            in_pretokenised[tokens[is_pretokenised]] = True
            without_lemma[tokens[lacks_lemma]] = True

        # Calling a step makes it work out and keep its results, even if they are not used here.
        to_fold, to_reduce = np.flatnonzero(in_pretokenised), np.flatnonzero(without_lemma)
        if options.lemmas:
            ids = self.lexicon.enter(pa.concat_arrays(lemmas).unique())
            to_fold = np.append(to_fold, self._supplied()(ids))
        if folding := self.folding(options):
            folding(to_fold)
            to_reduce = folding(to_reduce)
        if base_forms := self.stem_or_lemma(options):
            base_forms(np.append(to_reduce[to_reduce != DROPPED], np.flatnonzero(in_text)))

    def folding(self, options: CountingOptions) -> WordMap | None:
        """Return the step of --fold, if the options have it."""
        function = partial(roots.folded_tokens, options=self._token_options)
        return self._map(_FOLD, function) if options.fold else None

    def stem_or_lemma(self, options: CountingOptions) -> WordMap | None:
        """Return the step that takes a word to its base form (stem or lemma), if there is one."""
        if options.lemmas:
            return self._map(_LEMMA, partial(roots.lemmas, options=self._token_options))
        function = partial(roots.stems, language=options.stem)
        return self._map(_stem_step(options), function) if options.stem else None

    def lists(self, options: CountingOptions) -> Lists:
        """Return the options' phrases, synonyms and vocabulary as ids, stored ones if possible."""
        if options not in self._lists:
            lists = Lists()
            if key := _key_of_lists(options):
                lists = self._stored_lists(key) or self._new_lists(key, options)
            self._lists[options] = lists
        return self._lists[options]

    def _stored_lists(self, key: str) -> Lists | None:
        if not len(rows := self._session.table("terms.listed", key=key)):
            return None
        # The steps of phrases and synonyms are stored under their positions.
        stored = (_stored_sequences(rows, name) for name in ("0", "1"))
        steps = (Replacements(variants, terms) for variants, terms in stored if len(variants))
        vocabulary, _ = _stored_sequences(rows, "vocabulary")
        return Lists(tuple(steps), vocabulary.words if len(vocabulary) else None)

    def _new_lists(self, key: str, options: CountingOptions) -> Lists:
        lists, words = compile_lists(self.lexicon, self.stem_or_lemma(options), options)
        for at, step in enumerate(lists.replacements):
            self._store(key, str(at), step.variants, step.terms)
        # The lists' own words are stored only so that they are never pruned from the lexicon.
        for name, ids in (("words", words), ("vocabulary", lists.vocabulary)):
            if ids is not None:
                self._store(key, name, Sequences(ids, np.array([0, len(ids)])))
        return lists

    def _supplied(self) -> WordMap:
        """Return a step that changes nothing, and only records which words came as lemmas."""
        return self._map(_SUPPLIED, list)

    def _map(self, step: str, function: Callable[[list[str]], Sequence[str | None]]) -> WordMap:
        if step not in self._maps:
            self._maps[step] = WordMap(self.lexicon, step, function)
        return self._maps[step]


def tables_for_questions(session: Session) -> TermTables:
    """Return tables that change nothing in the store. All steps of one call share them."""
    return session.call_cache.get(
        _TERM_TABLES, session.catalog.copy(), lambda: TermTables(Lexicon(session, is_kept=False))
    )


def index_counted_alike(session: Session, options: CountingOptions, other: Session) -> Index | None:
    """Return an index of the `other` store whose counts are what these options would give here.

    Equal options are not enough, since the stores may have been made with different versions of a
    library. So an index of terms never qualifies, and word lists must have had the same readings.
    """
    theirs = next((index for index in other.catalog.indexes if index.options == options), None)
    if not theirs or options.makes_terms:
        return None
    here, there = (tables_for_questions(each).readings(options) for each in (session, other))
    return theirs if here == there else None


def forget_unused_terms(session: Session, in_use: Sequence[CountingOptions]) -> None:
    """Delete the maps and the lists that none of these options needs."""
    steps = [_stem_step(each) for each in in_use]
    steps += [_FOLD] * any(each.fold for each in in_use)
    steps += [_LEMMA, _SUPPLIED] * any(each.lemmas for each in in_use)
    keys = [_key_of_lists(each) for each in in_use]
    keys += [_key_of_words(tuple(words)) for each in in_use for words in _plain_lists(each)]
    # The empty string matches nothing, and tells DuckDB the type of a list that is otherwise empty.
    deleted = session.run("terms.forget_mapped", steps=["", *steps])
    if deleted + session.run("terms.forget_listed", keys=["", *keys]):
        prune_words(session, even_if_none_removed=True)


def _stored_sequences(rows: pa.Table, name: str) -> tuple[Sequences, Integers]:
    """Return the sequences of words that `_store` stored under a name, and their terms."""
    some = rows.filter(np.array([each == name for each in rows["list"].to_pylist()], bool))
    words, offsets = flattened(some["words"])
    return Sequences(to_numpy(words), offsets), to_numpy(some["term"].fill_null(0))


def _stem_step(options: CountingOptions) -> str:
    return f"stem {options.stem}"


def _plain_lists(options: CountingOptions) -> list[Sequence[str]]:
    """Return the options' lists of words that are matched against tokens, and not terms."""
    vocabulary = None if options.makes_terms else options.vocabulary
    return [words for words in (options.stopwords, vocabulary) if words]


@lru_cache(maxsize=8)
def _key_of_words(words: tuple[str, ...]) -> str:
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()


def _key_of_lists(options: CountingOptions) -> str:
    """Return the key under which the options' lists are stored, or '' if they have none."""
    lists_words = options.phrases or options.synonyms or options.vocabulary is not None
    if not (lists_words and options.makes_terms):
        return ""
    text = json.dumps([*options.term_steps, options.vocabulary, bool(options.needs_single_tokens)])
    return hashlib.sha256(text.encode()).hexdigest()
