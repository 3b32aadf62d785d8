#!/usr/bin/env python3
"""Scores what `parsvoice build` made of make_reading.py's catalog.csv. Prints JSON."""

import argparse
import json
from collections import Counter
from pathlib import Path

from prose import keys, read_words
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein
from release import read_rows, share
from sklearn.metrics import adjusted_rand_score

LEAST_LIKENESS = 75  # of a row to its best place in the book, out of 100


def locate(text: list[str], book: list[str]) -> range | None:
    whole = " ".join(book)
    match = fuzz.partial_ratio_alignment(" ".join(text), whole, score_cutoff=LEAST_LIKENESS)
    if not text or not match:
        return None
    first, stop = whole.count(" ", 0, match.dest_start), whole.count(" ", 0, match.dest_end) + 1
    places = [
        range(a, b)
        for a in range(max(0, first - 2), first + 3)
        for b in range(max(a + 1, stop - 2), min(len(book), stop + 2) + 1)
    ]
    return min(
        places, key=lambda p: Levenshtein.distance(" ".join(text), " ".join(book[p.start : p.stop]))
    )


def text_scores(files: dict[str, dict], rows: list[dict]) -> dict:
    counts: Counter[str] = Counter()
    for name, file in files.items():
        words = read_words(file["book"])
        book, covered = [word.key for word in words], set()
        edges = {
            0,
            len(words),
            *(at for at in range(1, len(words)) if words[at].sentence != words[at - 1].sentence),
        }
        for row in (row for row in rows if book and Path(row["source"]).name == name):
            if not (place := locate(keys(row["text"]), book)):
                counts["outside"] += 1
                continue
            errors = Levenshtein.distance(keys(row["text"]), book[place.start : place.stop])
            complete = row["completion_status"] == "Complete"
            covered.update(place)
            counts.update(located=1, errors=errors, said=len(place), exact=int(not errors))
            counts.update(
                complete=int(complete), whole=int(complete and {place.start, place.stop} <= edges)
            )
        counts.update(words=len(book), kept=len(covered))
    return {
        "words_kept": share(counts["kept"], counts["words"]),
        "wer": share(counts["errors"], counts["said"]),
        "exact_rows": share(counts["exact"], counts["located"]),
        "complete_is_whole": share(counts["whole"], counts["complete"]),
        "rows_outside_book": counts["outside"],
    }


def speaker_scores(files: dict[str, dict], rows: list[dict]) -> dict:
    """`mixed_rows` is the share of rows whose id mostly belongs to someone else."""
    pairs = [(files[Path(r["source"]).name]["narrator"], r["global_speaker_id"]) for r in rows]
    pairs = [pair for pair in pairs if pair[1] >= 0]
    narrators, ids = zip(*pairs, strict=True) if pairs else ((), ())
    owned = sum(max(Counter(n for n, i in pairs if i == one).values()) for one in set(ids))
    return {
        "speakers": f"{len(set(ids))} found, {len(set(narrators))} true",
        "speaker_ari": round(adjusted_rand_score(narrators, ids), 4) if pairs else None,
        "mixed_rows": share(len(pairs) - owned, len(pairs)),
        "identified_rows": share(len(pairs), len(rows)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reading", type=Path)
    parser.add_argument("release", type=Path)
    args = parser.parse_args()
    files = json.loads((args.reading / "truth.json").read_text("utf-8"))["files"]
    scores = {}
    for config in ("tts", "asr"):
        rows = read_rows(args.release, config)
        scores[config] = (
            {"rows": len(rows)} | text_scores(files, rows) | speaker_scores(files, rows)
        )
    print(json.dumps(scores, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    main()
