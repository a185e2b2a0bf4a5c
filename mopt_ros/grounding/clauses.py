"""Cuts an operator's words into clauses that fit the text encoder. What they mean is learned."""

from __future__ import annotations

import re

import numpy as np
from tokenizers import Tokenizer

from mopt_ros.core.arrays import Array
from mopt_ros.errors import InputError

MAX_CLAUSES = 10
ROW_TOKENS = 16
"""The text encoder's limit, with its start and end marks."""

# English's closed classes of words, which end one noun phrase and lead to the next.
_LINKS = frozenset({
    "about", "above", "across", "adjacent", "against", "along", "alongside", "among", "and", "are",
    "around", "at", "atop", "away", "behind", "below", "beneath", "beside", "besides", "between",
    "beyond", "by", "close", "closer", "closest", "directly", "facing", "farthest", "from",
    "furthest", "has", "in", "inside", "is", "just", "near", "nearer", "nearest", "next", "of",
    "on", "opposite", "outside", "over", "surrounded", "that", "to", "touching", "toward",
    "towards", "under", "underneath", "which", "with", "within",
})  # fmt: skip
# These lead on only before "of" or "from": "the car left of it" against "the left car".
_SIDES = frozenset({
    "left", "right", "north", "south", "east", "west", "front", "ahead", "far",
})  # fmt: skip
_CORNERS = frozenset({"top", "bottom", "upper", "lower"})
_ARTICLES = frozenset({"the", "a", "an"})


def split_clauses(text: str) -> list[tuple[str, str]]:
    """Each clause's linking words and its noun phrase. The first names the object itself."""
    words = re.findall(r"[^\W_]+", re.sub(r"['\u2019]s?\b", "", text.lower()))
    clauses: list[tuple[list[str], list[str]]] = [([], [])]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        link, phrase = clauses[-1]
        leads_on = (
            word in _SIDES and following in ("of", "from") and _CORNERS.isdisjoint(phrase[-1:])
        )
        # "black and white van" is one thing.
        joins = word == "and" and len(clauses) == 1
        if joins or (word not in _LINKS and not leads_on):
            phrase.append(word)
        elif _ARTICLES.issuperset(phrase):
            link.extend([*phrase, word])
            phrase.clear()
        elif word == "and":
            clauses.append(
                (link.copy(), [])
            )  # "between the pond and the road" is two of "between".
        else:
            clauses.append(([word], []))
    return [(" ".join(link), " ".join(phrase)) for link, phrase in clauses if link or phrase]


def clause_rows(text: str, tokenizer: Tokenizer) -> Array:
    """(clauses, 3, ROW_TOKENS) int32 ids of each whole clause, its phrase, and its last word.

    No word is dropped: a clause that is too long goes on in the next.
    """
    rows = []
    start, end = tokenizer.encode("").ids
    room = ROW_TOKENS - 2
    for link, phrase in split_clauses(text):
        linking, naming, last = (
            tokenizer.encode(part, add_special_tokens=False).ids
            for part in (link, phrase, phrase.rpartition(" ")[2])
        )
        whole = linking + naming
        for at in range(0, len(whole), room):
            named = whole[max(at, len(linking)) : at + room]
            parts = (whole[at : at + room], named, named[-len(last) :])
            rows.append([[start, *part, end] + [0] * (room - len(part)) for part in parts])
    if not rows:
        raise InputError(f"the text '{text}' has no words in it")
    if len(rows) > MAX_CLAUSES:
        raise InputError(
            f"the text has {len(rows)} parts; describe the object in at most {MAX_CLAUSES}"
        )
    return np.array(rows, np.int32)
