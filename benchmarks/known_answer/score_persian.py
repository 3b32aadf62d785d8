#!/usr/bin/env python3
"""Scores what `parsvoice build` made of make_reading.py's Persian catalog. Prints JSON.

Spaces, half-spaces, diacritics and Arabic letter forms are no errors. Where the reader follows
another edition, `wer` cannot reach zero. `misspelt_rows` can: it counts only confusions between
letters of one sound.
"""

import argparse
import json
import re
import unicodedata
from collections import Counter
from pathlib import Path

from rapidfuzz import fuzz
from rapidfuzz.distance import Editop, Levenshtein
from release import read_rows, share

ARABIC_FORMS = re.compile("[\u0643\u064a\u0649\ufb50-\ufefc]")
LETTER_MAP = str.maketrans("كيىۀةأإآؤئ", "کییههاااوی", "ء")
HOMOPHONE_MAP = str.maketrans("ثصذضظطحغع", "سسزززتهقا")
MIN_SIMILARITY = 60  # of a row to its best match in the book, out of 100


def split_words(text: str) -> list[str]:
    text = re.sub("(?<=ه)\u200cی\\b", "", unicodedata.normalize("NFKC", text)).translate(LETTER_MAP)
    return re.findall(r"[^\W_]+", re.sub("[\u200c\u064b-\u065f\u0670\u0640]", "", text))


def is_misspelling(edit: Editop, text: str, reference: str) -> bool:
    if edit.tag != "replace":
        return False
    letters = text[edit.src_pos] + reference[edit.dest_pos]
    return len(set(letters.translate(HOMOPHONE_MAP))) == 1


def score_rows(files: dict[str, dict], rows: list[dict]) -> dict:
    counts: Counter[str] = Counter()
    for name, file in files.items():
        words = split_words(file["book"])
        book, word_indices = (
            "".join(words),
            [index for index, word in enumerate(words) for _ in word],
        )
        covered: set[int] = set()
        for row in (row for row in rows if Path(row["source"]).name == name):
            text = "".join(split_words(row["spoken_text"] or row["text"]))
            if not text or not (
                match := fuzz.partial_ratio_alignment(text, book, score_cutoff=MIN_SIMILARITY)
            ):
                counts["outside"] += 1
                continue
            start, stop = min(
                (
                    (start, stop)
                    for start in range(max(0, match.dest_start - 8), match.dest_start + 9)
                    for stop in range(
                        max(start + 1, match.dest_end - 8), min(len(book), match.dest_end + 8) + 1
                    )
                ),
                key=lambda bounds: Levenshtein.distance(text, book[slice(*bounds)]),
            )
            edits = Levenshtein.editops(text, book[start:stop])
            wrong_words = {word_indices[min(start + edit.dest_pos, stop - 1)] for edit in edits}
            counts["misspelt"] += any(
                is_misspelling(edit, text, book[start:stop]) for edit in edits
            )
            covered.update(word_indices[start:stop])
            counts.update(
                located=1,
                exact=int(not wrong_words),
                letters=stop - start,
                letter_errors=len(edits),
            )
            counts.update(words=len(set(word_indices[start:stop])), word_errors=len(wrong_words))
        counts.update(book_words=len(words), kept=len(covered))
    return {
        "rows": len(rows),
        "words_kept": share(counts["kept"], counts["book_words"]),
        "wer": share(counts["word_errors"], counts["words"]),
        "cer": share(counts["letter_errors"], counts["letters"]),
        "exact_rows": share(counts["exact"], counts["located"]),
        "misspelt_rows": share(counts["misspelt"], counts["located"]),
        "rows_outside_book": counts["outside"],
        "rows_with_arabic_forms": sum(
            bool(ARABIC_FORMS.search(row["spoken_text"] or "")) for row in rows
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reading", type=Path)
    parser.add_argument("release", type=Path)
    args = parser.parse_args()
    files = json.loads((args.reading / "truth.json").read_text("utf-8"))["files"]
    print(
        json.dumps(
            {
                config: score_rows(files, read_rows(args.release, config))
                for config in ("tts", "asr")
            },
            indent=1,
        )
    )


if __name__ == "__main__":
    main()
