"""Writes reference texts with injected edits for the books of make_books.py, and finds leaks."""

import json
import random
from collections import defaultdict
from pathlib import Path

import parsvoice

EDIT_TYPES = ("drop", "add", "swap", "replace")


def inject_edit(words, vocabulary, rng):
    """Return `words` with one random edit; inserted and substituted words are from `vocabulary`."""
    index, edit_type = rng.randrange(1, len(words) - 2), rng.choice(EDIT_TYPES)
    random_word = rng.choice([word for word in vocabulary if word not in words[index : index + 2]])
    replacements = {
        "drop": [words[index + 1]],
        "add": [random_word, *words[index : index + 2]],
        "swap": [words[index + 1], words[index]],
        "replace": [random_word, words[index + 1]],
    }
    return [*words[:index], *replacements[edit_type], *words[index + 2 :]]


def write_texts(books_directory, edit_probability, seed):
    """Write each book's text to `books_directory`, editing sentences with `edit_probability`.

    Return the catalog path, and the source file and midpoint in seconds of each edited sentence.
    """
    chapters = json.loads((books_directory / "truth.json").read_text("utf-8"))["chapters"]
    utterances = [
        (source, utterance)
        for source, chapter in chapters.items()
        for utterance in chapter["utterances"]
    ]
    vocabulary = sorted(
        {
            word
            for _, utterance in utterances
            for word in utterance["text"].split()
            if word.isalpha()
        }
    )
    rng, texts, edits = random.Random(seed), defaultdict(list), []
    for source, utterance in utterances:
        words = utterance["text"].split()
        if len(words) > 3 and rng.random() < edit_probability:
            words = inject_edit(words, vocabulary, rng)
            edits.append((source, (utterance["voiced"][0][0] + utterance["voiced"][-1][1]) / 2))
        texts[Path(source).parent].append(" ".join(words))
    for book, sentences in texts.items():
        (books_directory / f"{book}.txt").write_text(" ".join(sentences), "utf-8")
    lines = ["title,audio_path,text", *(f"{book},{book},{book}.txt" for book in texts)]
    (books_directory / "with-text.csv").write_text("\n".join(lines), "utf-8")
    return books_directory / "with-text.csv", edits


def find_leaked_rows(release, edits):
    """Return the texts of `release`'s `asr` rows that use the book's text for any of `edits`.

    Rows of any audio quality count.
    """
    rows = parsvoice.ParsVoice(release).metadata("asr")
    return [
        row["text"]
        for source, midpoint_seconds in edits
        for row in rows
        if (row["source"], row["text_source"]) == (source, "book")
        and row["start"] < midpoint_seconds < row["end"]
    ]
