"""Columns of strings as sparse features: categories, tags and words."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from itertools import chain, repeat
from unicodedata import category, normalize

import numpy as np
import scipy.sparse as sp

from .columns import TAG_SEPARATOR, TRUTH_VALUES, Column, Rule
from .scaling import inverse_document_frequency, normalize_rows

VOCABULARY = 50_000
"""A column keeps at most this many of its commonest categories, tags or words."""

# Han characters and kana are written without spaces, so each counts as a word.
_UNSPACED = r"[\u3040-\u30ff\u3400-\u9fff]"
_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
_UNMARKED_WORD = re.compile(f"{_UNSPACED}|{_LETTER}+")
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\ufe00-\ufe0f]")
"""Soft hyphens, joiners and variation selectors, which change only how a word is drawn."""
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


def spelling_key(name: str) -> str:
    """`name` without what exports and typists vary: case, Unicode form, spacing or a final period."""
    return " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def fit_vocabulary(column: Column) -> tuple[Rule, sp.csr_array]:
    """The rule for a `column` of strings, and the column's (rows, width) float32 features under it."""
    tokens, places = _distinct_tokens(column, whole_words=True)
    rule = _commonest(column, tokens, places)
    return rule, _features(tokens, rule)[places]


def vocabulary_rule(column: Column) -> Rule:
    """Only the rule that `fit_vocabulary` gives for `column`."""
    return _commonest(column, *_distinct_tokens(column, whole_words=True))


def _commonest(column: Column, tokens: list[list[str]], places: np.ndarray) -> Rule:
    """The rule that keeps the tokens that most rows of `column` have, given its `_distinct_tokens`."""
    rows_with = Counter(chain.from_iterable(map(set, tokens)))
    repeats = np.bincount(places, minlength=len(tokens)) - 1
    for place in np.flatnonzero(repeats).tolist():
        rows_with.update(dict.fromkeys(tokens[place], int(repeats[place])))
    commonest_first = sorted(rows_with, key=lambda token: (-rows_with[token], token))
    vocabulary = tuple(sorted(commonest_first[:VOCABULARY]))
    if column.kind != "text":
        return Rule(column.name, column.kind, vocabulary=vocabulary, exact=column.exact)
    idf = inverse_document_frequency(np.array([rows_with[token] for token in vocabulary]), len(column.cells))
    return Rule(column.name, column.kind, vocabulary=vocabulary, weights=tuple(idf.tolist()), whole_words=True)


def token_features(column: Column, rule: Rule) -> sp.csr_array:
    """The (rows, width) float32 features of a `column` of strings under an earlier `rule`."""
    tokens, places = _distinct_tokens(column, rule.whole_words)
    return _features(tokens, rule)[places]


def boolean_categories(values: np.ndarray, rule: Rule) -> list[str]:
    """The (rows,) 0, 1 or NaN `values` in the words that the categorical `rule` has for them."""
    words = {0.0: "false", 1.0: "true"}
    for name in rule.vocabulary:
        if name.lower() in TRUTH_VALUES:
            words[TRUTH_VALUES[name.lower()]] = name
    return [words.get(value, "") for value in values.tolist()]


def _distinct_tokens(column: Column, whole_words: bool) -> tuple[list[list[str]], np.ndarray]:
    """The tokens of each distinct cell of `column`, and the (rows,) place of each row's cell among these."""
    place_of = {cell: place for place, cell in enumerate(dict.fromkeys(column.cells))}
    places = np.fromiter(map(place_of.__getitem__, column.cells), np.int32, len(column.cells))
    return _tokens(list(place_of), column.kind, whole_words), places


def _tokens(cells: Sequence[str], kind: str, whole_words: bool) -> list[list[str]]:
    """The words, the distinct tags or the one category of each of the `cells` of a column of this `kind`."""
    if kind == "categorical":
        return [[cell] if cell else [] for cell in cells]
    if kind == "tags":
        return [list(set(cell.split(TAG_SEPARATOR)) - {""}) for cell in cells]
    if whole_words:
        return _whole_words(cells)
    return [_UNMARKED_WORD.findall(cell.casefold()) for cell in cells]


def _whole_words(cells: Sequence[str]) -> list[list[str]]:
    texts = [cell.lower() if cell.isascii() else _one_form(cell) for cell in cells]
    # `re` has no class for combining marks, so the pattern lists those that occur.
    characters = set(chain.from_iterable(text for text in texts if not text.isascii()))
    marks = "".join(sorted(character for character in characters if category(character).startswith("M")))
    word = re.compile(f"{_UNSPACED}|{_LETTER}(?:{_LETTER}|[{marks}])*") if marks else _UNMARKED_WORD
    return list(map(word.findall, texts))


def _one_form(text: str) -> str:
    """`text` in NFKC and without case. Folding the case can decompose a letter, so it is normalised again."""
    return normalize("NFKC", normalize("NFKC", _INVISIBLE.sub("", text)).casefold())


def _features(tokens: list[list[str]], rule: Rule) -> sp.csr_array:
    """A (rows, width) matrix: one-hot categories or tags, or sublinear TF-IDF with rows of unit length.

    scikit-learn's vectorisers would do this, but importing them takes longer than reading most tables.
    """
    feature_of = {token: feature for feature, token in enumerate(rule.vocabulary)}
    if rule.kind != "text":
        unknown = set(chain.from_iterable(tokens)) - feature_of.keys()
        feature_of |= _other_spellings(unknown, rule.vocabulary, _number_or_text)
        if not rule.exact:
            feature_of |= _other_spellings(unknown, rule.vocabulary, spelling_key)
    features = np.fromiter(map(feature_of.get, chain.from_iterable(tokens), repeat(-1)), np.int32)
    rows = np.repeat(np.arange(len(tokens), dtype=np.int32), list(map(len, tokens)))
    known = features >= 0
    ones = np.ones(np.count_nonzero(known), np.float32)
    matrix = sp.coo_array((ones, (rows[known], features[known])), (len(tokens), rule.width)).tocsr()
    if rule.kind == "text":
        matrix.data = (1 + np.log(matrix.data)) * np.asarray(rule.weights, np.float32)[matrix.indices]
        normalize_rows(matrix, 2)
    return matrix


def _other_spellings(unknown: set[str], vocabulary: Sequence[str], key: Callable[[str], Hashable]) -> dict[str, int]:
    """The feature of each `unknown` category that shares its `key` with exactly one of the `vocabulary`."""
    if not unknown:
        return {}
    features_of: dict[Hashable, list[int]] = {}
    for feature, name in enumerate(vocabulary):
        features_of.setdefault(key(name), []).append(feature)
    candidates = {name: features_of.get(key(name), []) for name in unknown}
    return {name: features[0] for name, features in candidates.items() if len(features) == 1}


def _number_or_text(name: str) -> Decimal | str:
    return Decimal(name) if _NUMBER.fullmatch(name) else name
