#!/usr/bin/env python3
"""Builds audiobooks with a known answer from real speech, music and noise.

Writes one folder of MP3 chapters per book, catalog.csv and truth.json. Each voice reads two
books; the last book has two voices. Some passages are spoilt by music, noise or clipping.
"""

import argparse
import csv
import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from sound import (
    DATA,
    RATE,
    SPEECH_RMS,
    Clip,
    below_speech,
    lay_out,
    load_clip,
    read_audio,
    read_manifest,
    room_tone,
    write_mp3,
)

PAUSES = (0.3, 0.45, 0.6, 0.9, 1.5)
PASSAGE = 3  # utterances that share a condition
CHAPTER = 24  # utterances
JINGLE_SECONDS = 4.0
ALTERED_VOICES = ("hanoi",)  # game levels where the actors do not sound like themselves
CONDITIONS = {"clean": 0.55, "music": 0.25, "noise": 0.12, "clipped": 0.08}
LEVELS_DB = {"music": (10, 15, 20), "noise": (0, 5, 10)}  # below the speech


class Studio:
    def __init__(self, backgrounds: Path, seed: int) -> None:
        self.rng, self.noise_rng = random.Random(seed), np.random.default_rng(seed)
        self.backgrounds = defaultdict(list)
        for row in read_manifest(backgrounds):
            self.backgrounds[row["kind"]].append(read_audio(backgrounds / row["file"]))

    def background(self, kind: str, length: int, db: float) -> np.ndarray:
        source = self.rng.choice(self.backgrounds[kind])
        looped = np.resize(np.roll(source, self.rng.randrange(len(source))), length)
        return below_speech(looped, db)

    def passage(self, clips: list[Clip], offset: float) -> tuple[np.ndarray, list[dict]]:
        starts, now = [], 0.2
        for clip in clips:
            starts.append(now)
            now += clip.seconds + self.rng.choice(PAUSES)
        track = lay_out(clips, starts, now)
        condition = self.rng.choices(list(CONDITIONS), list(CONDITIONS.values()))[0]
        db = self.rng.choice(LEVELS_DB[condition]) if condition in LEVELS_DB else None
        if db is not None:
            track += self.background(condition, len(track), db)
        elif condition == "clipped":
            track = np.clip(track, -SPEECH_RMS, SPEECH_RMS) * 2
        utterances = [
            {
                "speaker": clip.speaker,
                "text": clip.text,
                "condition": condition,
                "db": db,
                "voiced": [[round(offset + start + t, 3) for t in span] for span in clip.voiced],
            }
            for clip, start in zip(clips, starts, strict=True)
        ]
        return track, utterances

    def chapter(self, clips: list[Clip], path: Path) -> dict:
        parts, utterances = [self.background("music", int(JINGLE_SECONDS * RATE), 0)], []
        for at in range(0, len(clips), PASSAGE):
            part, told = self.passage(clips[at : at + PASSAGE], sum(map(len, parts)) / RATE)
            parts.append(part)
            utterances += told
        track = np.concatenate(parts)
        track += room_tone(len(track), 45, self.noise_rng)
        write_mp3(path, track * 10 ** (self.rng.uniform(-6, 3) / 20))
        return {"seconds": len(track) / RATE, "utterances": utterances}


def plan_books(voices: list[list[Clip]]) -> list[list[Clip]]:
    duet = []
    if len(voices) > 1:
        lead, guest = voices[0][: len(voices[0]) // 3], voices[1][: len(voices[1]) // 6 or 1]
        duet = [lead[: len(lead) // 2] + guest + lead[len(lead) // 2 :]]
        voices = [voices[0][len(lead) :], voices[1][len(guest) :], *voices[2:]]
    halves = [half for v in voices for half in (v[: len(v) // 2], v[len(v) // 2 :])]
    return [book for book in halves + duet if book]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--clips", type=Path, default=DATA / "speech/fa/read-sentences")
    parser.add_argument("--speakers", nargs="+", help="default: all in the manifest")
    parser.add_argument("--per-speaker", type=int, help="use at most this many clips of each")
    parser.add_argument("--backgrounds", type=Path, default=DATA / "music")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    studio = Studio(args.backgrounds, args.seed)
    by_speaker = defaultdict(list)
    for row in read_manifest(args.clips):
        wanted = not args.speakers or row["speaker"] in args.speakers
        if wanted and row.get("level") not in ALTERED_VOICES:
            by_speaker[row["speaker"]].append(row)
    voices = [
        [
            load_clip(args.clips, row)
            for row in studio.rng.sample(rows, len(rows))[: args.per_speaker]
        ]
        for rows in by_speaker.values()
    ]
    books, chapters = plan_books(voices), {}
    for number, clips in enumerate(books, 1):
        for index, at in enumerate(range(0, len(clips), CHAPTER), 1):
            path = f"book {number}/chapter {index}.mp3"
            chapters[path] = studio.chapter(clips[at : at + CHAPTER], args.out / path)
    with (args.out / "catalog.csv").open("w", encoding="utf-8", newline="") as file:
        catalog = [[f"Book {n}", "", f"book {n}"] for n in range(1, len(books) + 1)]
        csv.writer(file).writerows([["title", "narrator", "audio_path"], *catalog])
    seconds = sum(chapter["seconds"] for chapter in chapters.values())
    truth = {"audio_seconds": seconds, "chapters": chapters}
    (args.out / "truth.json").write_text(json.dumps(truth, ensure_ascii=False), "utf-8")
    print(f"{len(books)} books, {len(chapters)} chapters, {seconds:.0f} s in {args.out}")


if __name__ == "__main__":
    main()
