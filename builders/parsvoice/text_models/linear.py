"""The built-in Persian text models: linear classifiers over hashed context-window features."""

import re
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from builders.text.languages.persian_sounds import ZWNJ

HASH_BUCKET_COUNT = 1 << 17
PUNCTUATION_MARKS = ("", ".", "،", "؟", ":")
WEIGHTS_PATH = files("builders.parsvoice.text_models") / "models" / "persian-text.npz"
_QUESTION_WORDS = frozenset(
    "آیا چرا چه چی چطور چگونه کجا کی کدام کدوم مگر مگه چقدر چند چیست چیه".split()
)
_SUBORDINATING_CONJUNCTIONS = frozenset(
    "اگر اگه وقتی چون هرچند اگرچه گرچه هنگامی زمانی چنانچه".split()
)


def normalize_words(text: str) -> list[str]:
    """Split `text` into words without punctuation or ZWNJ, which recognisers output unreliably."""
    return re.sub(
        r"\d+", "0", re.sub(r"[^\w\s]", "", text.replace(ZWNJ, "")).replace("آ", "ا")
    ).split()


def _extract_word_features(position_tag: str, word: str) -> list[str]:
    suffixes = (f"{position_tag}>{word[-length:]}" for length in range(1, 6) if len(word) >= length)
    prefixes = (f"{position_tag}<{word[:length]}" for length in range(1, 5) if len(word) > length)
    return [
        f"{position_tag}={word}",
        f"{position_tag}~{word[:2]}{word[-1:]}",
        f"{position_tag}~{word[:2]}.{word[-2:]}",
        *suffixes,
        *prefixes,
    ]


def matches_verb_pattern(word: str) -> bool:
    """Return whether `word` has the imperfective prefix, or is a form of a very common verb."""
    return bool(
        re.fullmatch(
            r"ن?می..+|ن?(است|بود|شد|کرد|دار|داشت|هست|باش|گفت|کن|شو)(م|ی|د|ه|یم|ید|ند)?", word
        )
    )


def extract_end_features(words: Sequence[str]) -> list[str]:
    """Return the features for predicting whether a sentence ends after `words`."""
    third_last_word, second_last_word, last_word = ["^", "^", "^", *words][-3:]
    clause = words[max((index for index, word in enumerate(words) if word == "که"), default=0) :]
    verb_count = min(2, sum(map(matches_verb_pattern, words[:-1])))
    has_conjunction = bool(_SUBORDINATING_CONJUNCTIONS.intersection(words))
    return [
        "bias",
        *_extract_word_features("1", last_word),
        *_extract_word_features("2", second_last_word),
        f"3={third_last_word}",
        f"21={second_last_word} {last_word}",
        f"21>{second_last_word} {last_word[-2:]}",
        f"2>1={second_last_word[-2:]} {last_word}",
        f"321={third_last_word} {second_last_word} {last_word}",
        f"length={min(len(words), 8)}",
        f"length>{min(len(words), 4)} {last_word}",
        f"if={has_conjunction} {verb_count} {matches_verb_pattern(last_word)}",
        f"clause={min(len(clause), 4)} {clause[:1] == ['که']} {words.count('که') > 0} {verb_count}",
    ]


def extract_start_features(words: Sequence[str]) -> list[str]:
    """Return the features for predicting whether a sentence starts with `words`."""
    first_word, second_word, third_word = [*words, "$", "$", "$"][:3]
    return [
        "bias+",
        *_extract_word_features("+1", first_word),
        *_extract_word_features("+2", second_word),
        f"+3={third_word}",
        f"+12={first_word} {second_word}",
    ]


def extract_punctuation_features(words: Sequence[str], index: int) -> list[str]:
    """Return the features for predicting the punctuation after `words[index]` in a sentence."""
    left_context, right_context = words[: index + 1], words[index + 1 :]
    question_features = [
        f"asks={word} {not right_context}" for word in _QUESTION_WORDS.intersection(left_context)
    ]
    bigram_feature = f"1+1={left_context[-1][-2:]} {right_context[0] if right_context else '$'}"
    return [
        *extract_end_features(left_context),
        *extract_start_features(right_context),
        *question_features,
        bigram_feature,
        f"first={words[0]} {not right_context}",
    ]


def hash_features(features: Sequence[str]) -> list[int]:
    """Return the hash bucket index of each of `features`."""
    return [zlib.crc32(feature.encode()) % HASH_BUCKET_COUNT for feature in features]


@cache
def _load_weights(model_name: str) -> NDArray[np.float32]:
    with WEIGHTS_PATH.open("rb") as file, np.load(file) as archive:
        return np.asarray(archive[model_name] * archive["step"], np.float32)


def compute_logits(model_name: str, features: Sequence[str]) -> NDArray[np.float32]:
    """Return the logits of `features` under `model_name`, which is `end`, `start` or `marks`."""
    return np.asarray(_load_weights(model_name)[hash_features(features)].sum(axis=0))
