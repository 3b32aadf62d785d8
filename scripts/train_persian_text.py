"""Trains the built-in Persian completeness and punctuation models, and reports held-out F1.

Usage: python scripts/train_persian_text.py SENTENCES.txt
"""

import random
import re
import sys
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from builders.parsvoice.text_models import linear as model
from builders.parsvoice.text_models.punctuation_labels import extract_punctuation_labels
from builders.text.languages.registry import find_language

QUANTIZATION_STEP = 1 / 24  # weights are stored as int8 multiples of this step
HELD_OUT_SENTENCE_COUNT = 2000
# Formal forms and their colloquial Tehrani equivalents, applied to words without ZWNJ.
COLLOQUIAL_STEMS = {
    "شو": "ش", "رو": "ر", "گوی": "گ", "ده": "د", "دان": "دون", "توان": "تون", "خوان": "خون",
    "مان": "مون", "گذار": "ذار", "اور": "ار", "نشین": "شین", "خواه": "خوا", "ای": "ا",
}  # fmt: skip
PAST_STEMS = "کن|باش|دار|گیر|زن|بین|رس|کش|خور|بر|ساز|نویس|پرس|افت|گرد|خر|فهم|شناس"
COLLOQUIAL_ENDINGS = {"د": "ه", "ند": "ن", "ید": "ین", "م": "م", "یم": "یم", "ی": "ی"}
COLLOQUIAL_WORDS = {
    "را": "رو", "یک": "یه", "ان": "اون", "انها": "اونا", "اگر": "اگه", "دیگر": "دیگه", "او": "اون",
    "خانه": "خونه", "چه": "چی", "مگر": "مگه", "هستند": "هستن", "نیستند": "نیستن", "چیست": "چیه",
    "امد": "اومد", "امده": "اومده", "امدم": "اومدم", "برای": "واسه", "همان": "همون", "در": "تو",
}  # fmt: skip
VERB_PATTERN = re.compile(
    rf"(ن?می|ب|ن|)({'|'.join(COLLOQUIAL_STEMS)}|{PAST_STEMS})({'|'.join(COLLOQUIAL_ENDINGS)})"
)
OTHER_PERSON_ENDINGS = ("م", "ی", "یم", "ید", "ین", "ن")


def colloquialize_word(word, rng):
    """Return a colloquial form of `word`; `rng` randomly changes the person of verbs."""
    if word in COLLOQUIAL_WORDS:
        return COLLOQUIAL_WORDS[word]
    if (verb_match := VERB_PATTERN.fullmatch(word)) and (
        verb_match[1] or verb_match[2] in ("کن", "باش", "دار", "شو")
    ):
        stem = COLLOQUIAL_STEMS.get(verb_match[2], verb_match[2])
        # The treebanks are nearly all in the third person, and speech is not.
        ending = (
            rng.choice(OTHER_PERSON_ENDINGS)
            if rng.random() < 0.35
            else COLLOQUIAL_ENDINGS[verb_match[3]]
        )
        ending = {"ه": "د", "ی": "ی"}.get(ending, ending) if stem.endswith("ا") else ending
        return (verb_match[1] or "ب" * (stem == "ش")) + stem + ending
    if past_tense_match := re.fullmatch(
        r"((?:ن?می|ن)?(?:کرد|بود|شد|داشت|رفت|گفت|داد|گرفت|دید|زد|خورد))(ند)?", word
    ):
        return past_tense_match[1] + (
            rng.choice(OTHER_PERSON_ENDINGS)
            if rng.random() < 0.4
            else "ن" * bool(past_tense_match[2])
        )
    return re.sub("(م|ت|ش)ان$", r"\1ون", word) if len(word) > 5 else word


def colloquialize_sentence(pairs, rng):
    """Return the colloquial form of a sentence of (word, punctuation) `pairs`."""
    colloquial_pairs = []
    for word, punctuation in pairs:
        if word == "است" and colloquial_pairs:
            previous_word = colloquial_pairs.pop()[0]
            is_perfect_tense = previous_word.endswith("ه") and re.search("(د|ت)ه$", previous_word)
            colloquial_pairs.append(
                (
                    previous_word
                    if is_perfect_tense
                    else previous_word + ("ست" if previous_word[-1] in "اه" else "ه"),
                    punctuation,
                )
            )
        else:
            colloquial_pairs.append((colloquialize_word(word, rng), punctuation))
    return colloquial_pairs


def create_feature_matrix(examples):
    """Return the sparse hashed-feature matrix of `examples`, with one row per example."""
    indices = [model.hash_features(features) for features in examples]
    row_offsets = np.cumsum([0, *map(len, indices)])
    shape = len(indices), model.HASH_BUCKET_COUNT
    return csr_matrix(
        (np.ones(row_offsets[-1], np.float32), np.concatenate(indices), row_offsets), shape
    )


def fit_quantized_weights(examples, labels, inverse_regularization, sample_weights=None):
    """Fit a logistic regression to `examples` and `labels`, and return its int8 weights."""
    classifier = LogisticRegression(
        C=inverse_regularization, fit_intercept=False, max_iter=150, tol=1e-3
    )
    coefficients = classifier.fit(create_feature_matrix(examples), labels, sample_weights).coef_.T
    return np.clip(np.rint(coefficients / QUANTIZATION_STEP), -127, 127).astype(np.int8)


def create_completeness_examples(sentences, extract_features, rng, truncation_count=4):
    """Return examples, labels and class-balancing weights for complete and truncated sentences.

    Each of `sentences` is a positive example, with `truncation_count` negatives truncated at random
    words.
    """
    examples, labels, sample_weights = [], [], []
    for words in sentences:
        split_indices = [rng.randrange(1, len(words)) for _ in range(truncation_count)]
        fragments = [
            words[:index] if extract_features is model.extract_end_features else words[index:]
            for index in split_indices
        ]
        examples += map(extract_features, [words, *fragments])
        labels += [1] + [0] * truncation_count
        sample_weights += [1] + [1 / truncation_count] * truncation_count
    return examples, labels, sample_weights


def create_punctuation_examples(sentences):
    """Return the features and the punctuation label of each word in `sentences`."""
    examples, labels = [], []
    for pairs in sentences:
        words = [word for word, _ in pairs]
        examples += [
            model.extract_punctuation_features(words, index) for index in range(len(words))
        ]
        labels += [model.PUNCTUATION_MARKS.index(punctuation) for _, punctuation in pairs]
    return examples, labels


def main():
    """Train on the file in `sys.argv`, print the held-out F1 scores and save the weights."""
    rng, persian = random.Random(0), find_language("fa")
    sentences = []
    for line in Path(sys.argv[1]).read_text("utf-8").splitlines():
        pairs = [
            (token, punctuation)
            for word, punctuation in extract_punctuation_labels(persian.normalize_text(line))
            for token in model.normalize_words(word)
        ]
        sentences += [pairs] * (len(pairs) > 2)
    rng.shuffle(sentences)
    held_out, training = sentences[:HELD_OUT_SENTENCE_COUNT], sentences[HELD_OUT_SENTENCE_COUNT:]
    augmented = training + [colloquialize_sentence(pairs, rng) for pairs in training]
    texts = [[word for word, _ in pairs] for pairs in augmented]
    weights = {
        "marks": fit_quantized_weights(
            *create_punctuation_examples(augmented[: len(training) + len(training) // 3]), 0.3
        )
    }
    for name, extract_features in (
        ("end", model.extract_end_features),
        ("start", model.extract_start_features),
    ):
        examples, labels, sample_weights = create_completeness_examples(
            texts, extract_features, rng
        )
        weights[name] = fit_quantized_weights(
            examples, labels, 0.5 if name == "end" else 0.1, sample_weights
        )
        for style, lines in (
            ("formal", held_out),
            ("colloquial", [colloquialize_sentence(pairs, rng) for pairs in held_out]),
        ):
            examples, labels, _ = create_completeness_examples(
                [[token for token, _ in pairs] for pairs in lines], extract_features, rng, 1
            )
            print(
                f"{name}, {style}: F1 {f1_score(labels, create_feature_matrix(examples) @ weights[name] > 0):.3f}"
            )
    examples, labels = create_punctuation_examples(held_out)
    scores = f1_score(
        labels, (create_feature_matrix(examples) @ weights["marks"]).argmax(1), average=None
    )
    print(
        "punctuation, F1:",
        dict(zip(model.PUNCTUATION_MARKS[1:], scores[1:].round(3).tolist(), strict=True)),
    )
    np.savez_compressed(str(model.WEIGHTS_PATH), step=QUANTIZATION_STEP, **weights)


if __name__ == "__main__":
    main()
