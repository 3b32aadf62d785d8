#!/usr/bin/env python3
"""Pairs real, uncut readings with their book's text, in which some sentences are edited.

Writes pairs.csv for `parczech4speech build`, catalog.csv for `parsvoice build`, and truth.json.
"""

import argparse
import csv
import json
import random
import shutil
import unicodedata
from collections import Counter
from itertools import groupby
from pathlib import Path

import soundfile as sf
from prose import Word, read_words
from sound import DATA, read_manifest
from steno import INNER_EDITS, SAME_SOUND


class Editor:
    """Draws on the text's own vocabulary, so it serves any language that has spaces."""

    def __init__(self, vocabulary: Counter[str], rng: random.Random) -> None:
        self.rng = rng
        self.words = sorted(word for word in vocabulary if word.isalpha())
        self.small = [word for word, _ in vocabulary.most_common(30) if word.isalpha()]

    def edit(self, kind: str, word: str, following: str) -> str | None:
        """What stands in place of the two words."""
        if kind == "drop":
            return following
        if kind == "add":
            return f"{self.rng.choice(self.small)} {word} {following}"
        if kind == "swap":
            return f"{following} {word}" if word != following else None
        if kind == "ending":
            stem = word[: max(4, len(word) - 2)]
            others = [w for w in self.words if w.startswith(stem) and abs(len(w) - len(word)) < 3]
            others = others if len(word) >= 4 else []
        else:
            others = [w for w in self.words if len(w) == len(word)]
        others = [w for w in others if w.translate(SAME_SOUND) != word.translate(SAME_SOUND)]
        return f"{self.rng.choice(others)} {following}" if others else None


def plain_pairs(text: str, sentence: list[Word]) -> list[tuple[Word, Word]]:
    """Neighbours without capitals, with only white space around them, away from the edges."""
    return [
        (word, following)
        for before, word, following, after in zip(*(sentence[at:] for at in range(4)), strict=False)
        if all(part.isalpha() for part in text[before.start : after.start].split())
        and not any(map(str.isupper, text[word.start : following.end]))
    ]


def edit_text(text: str, editor: Editor, share: float) -> tuple[str, list[dict]]:
    """The edited text, and each edit with the place of its first word in that text."""
    rng, pieces, edits, done = editor.rng, [], [], 0
    for number, group in groupby(read_words(text), lambda word: word.sentence):
        pairs, kind = plain_pairs(text, list(group)), rng.choice(INNER_EDITS)
        if rng.random() >= share:
            continue
        for word, following in rng.sample(pairs, len(pairs)):
            if new := editor.edit(kind, word.key, following.key):
                pieces.append(text[done : word.start])
                at, said = len(read_words("".join(pieces))), f"{word.key} {following.key}"
                edits.append(
                    {"kind": kind, "sentence": number, "at": at, "said": said, "written": new}
                )
                pieces.append(new)
                done = following.end
                break
    return "".join([*pieces, text[done:]]), edits


def write_table(path: Path, rows: list[tuple[str, ...]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--source", type=Path, default=DATA / "speech/en/librivox")
    parser.add_argument("--edit-share", type=float, default=0.4, help="of sentences to try to edit")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    rows, files = read_manifest(args.source), {}
    texts = [(args.source / row["text"]).read_text("utf-8") if row["text"] else "" for row in rows]
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    vocabulary = Counter(word.key for text in texts for word in read_words(text))
    editor = Editor(vocabulary, random.Random(args.seed))
    args.out.mkdir(parents=True, exist_ok=True)
    for row, text in zip(rows, texts, strict=True):
        shutil.copyfile(args.source / row["file"], args.out / row["file"])
        edited, edits = edit_text(text, editor, args.edit_share)
        if text:
            (args.out / row["text"]).write_text(edited, "utf-8")
        files[row["file"]] = {
            "narrator": row["narrator"],
            "book": text,
            "edited": edited,
            "edits": edits,
        }
    pairs = [(row["file"], row["text"], row["narrator"]) for row in rows if row["text"]]
    write_table(args.out / "pairs.csv", [("audio", "transcript", "speaker"), *pairs])
    write_table(
        args.out / "catalog.csv", [("title", "audio_path"), *((Path(f).stem, f) for f in files)]
    )
    seconds = sum(sf.info(args.out / name).duration for name in files)
    truth = {"audio_seconds": round(seconds, 1), "files": files}
    (args.out / "truth.json").write_text(json.dumps(truth, ensure_ascii=False), "utf-8")
    print(
        f"{len(files)} recordings, {seconds:.0f} s, {sum(len(f['edits']) for f in files.values())} edits"
    )


if __name__ == "__main__":
    main()
