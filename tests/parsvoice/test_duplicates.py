"""Tests the detection of recurring announcements and duplicate recordings."""

import random

import soundfile

from tests.corpora import read_config_rows
from tests.scripted import generate_sentences

STORIES = [generate_sentences(8, seed=seed) for seed in (60, 61, 62)]


def read_tts_texts(library):
    """Return the `text` column of `tts` in the release of `library`."""
    return [row["text"] for row in read_config_rows(library.out, "tts")]


def test_credits_at_start_and_end_of_files_are_excluded(library):
    for index, (story, narrator) in enumerate(zip(STORIES, ("Eva", "Jan", "Petr"), strict=True)):
        introduction = [
            generate_sentences(1, index, (2, 2))[0],
            "Tuto nahrávku vám přináší naše knihovna.",
        ]
        library.add(f"{index}/1.wav", items=[*introduction, *story, f"Pro vás četl {narrator}."])
    summary = library.build()
    assert read_tts_texts(library) == [text for story in STORIES for text in story]
    assert summary.hours_lost["is_announcement is true"] > 0


def test_new_recording_of_same_text_is_not_an_announcement_or_copy(library):
    library.add("a/1.wav", items=STORIES[0])
    library.add("b/1.wav", items=[(text, 1) for text in STORIES[0]], pause_seconds=0.8)
    library.add("c/1.wav", items=random.Random(0).sample(STORIES[0], 8))
    library.build()
    assert len(read_tts_texts(library)) == 24


def test_transcoded_or_embedded_copy_is_excluded(library):
    library.add("a/1.wav", items=STORIES[0])
    soundfile.write(
        library.root / "books/a/2.flac", *soundfile.read(library.root / "books/a/1.wav")
    )
    library.add("b/all.wav", items=[*STORIES[1], *STORIES[0], *STORIES[2]], sample_rate=22_050)
    library.build()
    assert read_tts_texts(library) == [text for story in STORIES for text in story]
