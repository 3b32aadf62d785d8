#!/usr/bin/env python3
"""Scores a build of real speeches and their official reports against people's verbatim transcripts.

SOURCE holds the audio, the report NAME.txt, and verbatim/NAME.verbatim. Prints JSON.
"""

import argparse
import json
import re
import unicodedata
from difflib import SequenceMatcher
from pathlib import Path

from release import read_rows, share

MIN_RUN_WORDS = 5
FILLERS = frozenset("eh ehm er erm uh uhm um hm hmm mm ah".split())
SPELLING_RULES = (
    (r"%", " percent "),
    (r"\bper cent\b", "percent"),
    (r"(?<=\d)[ ,](?=\d{3}\b)", ""),
    (r"(?<=\w{3})iz(?=e|ing|ation)", "is"),
    (r"(?<=\w{3})our\b", "or"),
    (r"\bprogramme", "program"),
    (r"['’]", ""),
)

type Difference = tuple[list[str], list[str]]  # the row's words, and the verbatim words


def split_words(text: str) -> list[str]:
    """Normalised words without fillers, which a row may omit."""
    text = unicodedata.normalize("NFKD", text).casefold()
    text = "".join(character for character in text if not unicodedata.combining(character))
    for pattern, replacement in SPELLING_RULES:
        text = re.sub(pattern, replacement, text)
    return [word for word in re.findall(r"[^\W_]+", text) if word not in FILLERS]


def locate_words(words: list[str], verbatim: list[str]) -> range:
    """The range of `verbatim` with the lowest edit distance from `words`."""
    costs = [
        (0, -start) for start in range(len(verbatim) + 1)
    ]  # negated: a tie takes the later start
    for word in words:
        next_costs = [(costs[0][0] + 1, 0)]
        for index, other in enumerate(verbatim):
            (diagonal, start), above, left = costs[index], costs[index + 1], next_costs[index]
            options = (
                (diagonal + (word != other), start),
                (above[0] + 1, above[1]),
                (left[0] + 1, left[1]),
            )
            next_costs.append(min(options))
        costs = next_costs
    stop = min(range(len(costs)), key=lambda index: (costs[index][0], -index))
    return range(-costs[stop][1], stop)


def find_differences(words: list[str], verbatim: list[str]) -> tuple[list[Difference], range]:
    """Spaces, hyphens, and a number in digits against one in words are no difference."""
    location = locate_words(words, verbatim)
    spoken = verbatim[location.start : location.stop]
    differences = []
    for tag, start, stop, other_start, other_stop in SequenceMatcher(
        None, words, spoken, False
    ).get_opcodes():
        ours, theirs = "".join(words[start:stop]), "".join(spoken[other_start:other_stop])
        is_respelt_number = ours and theirs and ours.isalpha() != theirs.isalpha()
        is_split_at_edge = (
            ours.startswith(theirs)
            and stop == len(words)
            and ours in "".join(verbatim[location.start + other_start : location.stop + 1])
        )
        if tag != "equal" and ours != theirs and not is_respelt_number and not is_split_at_edge:
            differences.append((words[start:stop], spoken[other_start:other_stop]))
    return differences, location


def find_unedited_words(report: str, verbatim: list[str], config: str) -> set[int]:
    """Indices of the verbatim words that a perfect build of the report's own words could keep."""
    if config == "segmented":
        sentences = map(split_words, re.split(r"(?<=[.!?])['\")]?\s+(?=\W?[A-Z])|\n\s*\n", report))
        matches = [find_differences(words, verbatim) for words in sentences if words]
        ranges = [location for differences, location in matches if not differences]
    else:
        blocks = SequenceMatcher(None, split_words(report), verbatim, False).get_matching_blocks()
        ranges = [range(b.b, b.b + b.size) for b in blocks if b.size >= MIN_RUN_WORDS]
    return {index for location in ranges for index in location}


def compare_row(row: dict, verbatim: list[str]) -> tuple[list[Difference], range]:
    texts = (row[column] for column in ("true_text", "spoken_text") if row[column])
    return min((find_differences(split_words(t), verbatim) for t in texts), key=lambda m: len(m[0]))


def score_config(source: Path, rows: list[dict], config: str) -> dict:
    spoken_count = unedited_count = correct_count = correct_unedited_count = 0
    row_word_count = error_count = 0
    misquotations = []
    for path in sorted((source / "verbatim").glob("*.verbatim")):
        verbatim = split_words(path.read_text("utf-8"))
        unedited = find_unedited_words(
            (source / f"{path.stem}.txt").read_text("utf-8"), verbatim, config
        )
        correct: set[int] = set()
        for row in (row for row in rows if Path(row["filePath"]).stem == path.stem):
            differences, location = compare_row(row, verbatim)
            row_word_count += len(location)
            error_count += sum(max(map(len, difference)) for difference in differences)
            if differences:
                details = "; ".join(f"{' '.join(a)!r} for {' '.join(b)!r}" for a, b in differences)
                misquotations.append(f"{path.stem} at {row['start']:.1f} s: {details}")
            else:
                correct.update(location)
        spoken_count += len(verbatim)
        unedited_count += len(unedited)
        correct_count += len(correct)
        correct_unedited_count += len(correct & unedited)
    return {
        "rows": len(rows),
        "misquoting_rows": share(len(misquotations), len(rows)),
        "wer": share(error_count, row_word_count),
        "yield": share(correct_unedited_count, unedited_count),
        "words_kept": share(correct_count, spoken_count),
        "unedited_words": share(unedited_count, spoken_count),
        "misquotations": misquotations,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("release", type=Path)
    parser.add_argument("--configs", nargs="+", default=["segmented", "unsegmented"])
    args = parser.parse_args()
    scores = {
        name: score_config(args.source, read_rows(args.release, name), name)
        for name in args.configs
    }
    print(json.dumps(scores, ensure_ascii=False, indent=1))


if __name__ == "__main__":
    main()
