#!/usr/bin/env python3
"""Scores a release built from make_books.py's output against its truth. Prints JSON."""

import argparse
import json
import unicodedata
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from release import audio_matches, read_rows, share
from sklearn.metrics import adjusted_rand_score
from sound import merge, overlap

TOLERANCE = 0.02  # seconds of speech that a cut may pass through
SHORTEST_PAUSE = 0.15  # a shorter gap is part of a word
PERSIAN_FORMS = str.maketrans("يئكةأإآؤ۰۱۲۳۴۵۶۷۸۹", "ییکهاااو0123456789")


def letters(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().translate(PERSIAN_FORMS)
    return "".join(c for c in text if c.isalnum())


def speech_in(row: dict, utterance: dict) -> float:
    return sum(overlap((row["start"], row["end"]), span) for span in utterance["voiced"])


def speech(utterance: dict) -> float:
    return sum(end - start for start, end in utterance["voiced"])


def attach_truth(rows: list[dict], chapters: dict) -> list[dict]:
    """Gives each row the utterances that it holds, the main one first."""
    for row in rows:
        utterances = chapters[row["source"]]["utterances"]
        held = [u for u in utterances if speech_in(row, u) > TOLERANCE]
        row["held"] = sorted(held, key=lambda u: -speech_in(row, u))
        row["conditions"] = {u["condition"] for u in held}
    return rows


def cuts_speech(row: dict) -> bool:
    return any(
        start + TOLERANCE < edge < end - TOLERANCE
        for utterance in row["held"]
        for start, end in merge(utterance["voiced"], SHORTEST_PAUSE)
        for edge in (row["start"], row["end"])
    )


def is_whole(row: dict) -> bool:
    return bool(row["held"]) and all(speech(u) - speech_in(row, u) < 0.1 for u in row["held"])


def kept_share(rows: list[dict], utterances: list[dict]) -> float | None:
    kept = 0.0
    for u in utterances:
        spans = merge([(r["start"], r["end"]) for r in rows if r["source"] == u["source"]])
        kept += sum(overlap(span, voiced) for span in spans for voiced in u["voiced"])
    return share(kept, sum(map(speech, utterances)))


def grouped(utterances: list[dict], key: Callable[[dict], object]) -> dict:
    return {name: list(group) for name, group in groupby(sorted(utterances, key=key), key)}


def character_error_rate(rows: list[dict], chapters: dict) -> float | None:
    errors = length = 0
    for source, chapter in chapters.items():
        said = letters("".join(u["text"] for u in chapter["utterances"]))
        ordered = sorted((r for r in rows if r["source"] == source), key=lambda r: r["start"])
        errors += Levenshtein.distance(said, letters("".join(r["text"] for r in ordered)))
        length += len(said)
    return share(errors, length)


def has_one_spelling(text: str) -> bool:
    """False with digits or a second script, which a right transcript may write otherwise."""
    return len({unicodedata.name(c).split()[0] for c in text}) == 1


def whole_row_error_rate(rows: list[dict]) -> float | None:
    errors = length = 0
    for row in filter(is_whole, rows):
        said = letters("".join(u["text"] for u in sorted(row["held"], key=lambda u: u["voiced"])))
        if has_one_spelling(said):
            errors += Levenshtein.distance(said, letters(row["text"]))
            length += len(said)
    return share(errors, length)


def common_scores(rows: list[dict], books: Path) -> dict:
    return {
        "rows": len(rows),
        "bad_cuts": share(sum(map(cuts_speech, rows)), len(rows)),
        "whole_utterance_rows": share(sum(map(is_whole, rows)), len(rows)),
        "rows_without_speech": sum(not row["held"] for row in rows),
        "two_speaker_rows": sum(len({u["speaker"] for u in row["held"]}) > 1 for row in rows),
        "wrong_audio_rows": sum(not audio_matches(row, books / row["source"]) for row in rows),
    }


def called_music(rows: list[dict], condition: str) -> float | None:
    flags = [bool(r["has_background_music"]) for r in rows if r["conditions"] == {condition}]
    return share(sum(flags), len(flags))


def score_asr(rows: list[dict], chapters: dict, utterances: list[dict]) -> dict:
    return {
        "speech_kept": kept_share(rows, utterances),
        "cer": character_error_rate(rows, chapters),
        "music_recall": called_music(rows, "music"),
        "music_false_alarms": called_music(rows, "clean"),
        "noise_called_music": called_music(rows, "noise"),
    }


def score_tts(rows: list[dict], utterances: list[dict]) -> dict:
    voiced = [row for row in rows if row["held"]]
    true = [row["held"][0]["speaker"] for row in voiced]
    found = [row["global_speaker_id"] for row in voiced]
    conditions = grouped(utterances, lambda u: u["condition"])
    parts = grouped(conditions.get("clean", []), lambda u: (Path(u["source"]).parent, u["speaker"]))
    return {
        "kept": {name: kept_share(rows, group) for name, group in conditions.items()},
        "least_kept_voice": min(
            (kept_share(rows, part) for part in parts.values() if len(part) >= 5), default=None
        ),
        "cer": whole_row_error_rate(rows),
        "spoilt_rows": share(sum(row["conditions"] != {"clean"} for row in rows), len(rows)),
        "out_of_range_rows": sum(not 1 <= row["end"] - row["start"] <= 15 for row in rows),
        "speakers": f"{len(set(found))} found, {len(set(true))} true",
        "speaker_ari": round(adjusted_rand_score(true, found), 4) if voiced else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("books", type=Path)
    parser.add_argument("release", type=Path)
    args = parser.parse_args()
    chapters = json.loads((args.books / "truth.json").read_text("utf-8"))["chapters"]
    utterances = [u | {"source": s} for s, c in chapters.items() for u in c["utterances"]]
    asr, tts = (attach_truth(read_rows(args.release, name), chapters) for name in ("asr", "tts"))
    scores = {
        "asr": score_asr(asr, chapters, utterances) | common_scores(asr, args.books),
        "tts": score_tts(tts, utterances) | common_scores(tts, args.books),
    }
    print(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
