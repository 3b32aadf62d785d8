"""End-to-end tests of the ParsVoice build."""

import numpy as np
import pytest

import parsvoice
from builders.audio.decode import decode_audio
from builders.audio.span import Span
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.parsvoice.catalog import read_chapters
from builders.speech.recognizer import Recognition, Word
from tests.corpora import read_config_rows, read_directory_contents, read_release_index
from tests.scripted import (
    ScriptedEmbedder,
    ScriptedScorer,
    decode_tones,
    generate_sentences,
    synthesize_items,
    synthesize_speech,
    write_recording,
)

SENTENCE_A, SENTENCE_B, SENTENCE_C, SENTENCE_D = generate_sentences(4, seed=50)


def test_complete_sentences_have_matching_audio(library):
    library.add("a/1.wav", items=[SENTENCE_A, SENTENCE_B, "A pak přišel", 3, SENTENCE_C])
    library.build()
    assert [row["text"] for row in read_config_rows(library.out, "tts")][:2] == [
        SENTENCE_A,
        SENTENCE_B,
    ]
    assert [row["completion_status"] for row in read_config_rows(library.out, "asr")][:3] == [
        "Complete",
        "Complete",
        "Incomplete",
    ]
    for row, (start, end) in zip(
        read_config_rows(library.out, "asr"), library.time_ranges[:3], strict=False
    ):
        assert (
            " ".join(word.text for word in decode_tones(decode_audio(row["audio"]["bytes"])))
            == row["text"]
        )
        assert (start - row["start"], row["end"] - end) == pytest.approx((0.15, 0.15), abs=0.05)


def test_pause_within_sentence_is_not_a_boundary(library):
    library.add("a/1.wav", items=["Když přišel domů", "uvařil si čaj.", SENTENCE_A])
    library.build()
    assert [row["text"] for row in read_config_rows(library.out, "tts")] == [
        "Když přišel domů uvařil si čaj.",
        SENTENCE_A,
    ]


def test_alternating_speakers_keep_their_ids_across_books(library):
    library.add(
        "a/1.wav",
        items=[
            (SENTENCE_A, 0),
            ("Pak mu řekl", 0),
            (SENTENCE_B.lower(), 1),
            (SENTENCE_C, 1),
            (SENTENCE_D, 0),
        ],
    )
    library.add("b/1.wav", voice=0)
    library.build()
    assert library.read_speaker_ids("asr") == {"a/1.wav": [0, 0, 1, 1, 0], "b/1.wav": [0] * 4}


def test_ids_and_splits_are_stable_when_books_are_added_or_removed(library, tmp_path):
    library.add("m/1.wav", voice=1)
    library.build()
    for name in ("a/1.wav", "a/2.wav"):
        library.add(name, voice=2)
    library.add("z/1.wav", voice=1)
    library.build()
    assert {name: set(speaker_ids) for name, speaker_ids in library.read_speaker_ids().items()} == {
        "a/1.wav": {1},
        "a/2.wav": {1},
        "m/1.wav": {0},
        "z/1.wav": {0},
    }
    previous_contents = read_directory_contents(library.out)
    library.build()
    assert read_directory_contents(library.out) == previous_contents
    library.build(limit=1, allow_removal=True)
    library.build(out=tmp_path / "next", previous=library.out)
    assert read_config_rows(tmp_path / "next", "tts")[-1]["global_speaker_id"] == 0


def test_summary_compares_narrators_with_speaker_ids(library):
    for index, speaker in enumerate((0, 1, 2)):
        library.add(f"{index}/1.wav", speaker)
    (library.root / "books/catalog.csv").write_text(
        "title,narrator,audio_path\n../../One,Eva,0\nTwo,eva ,1\nThree,,2\nLost,,nowhere\n"
    )
    summary = library.build(library.root / "books/catalog.csv")
    assert "Narrators with several ids: 1." in str(summary) and list(summary.failures) == [
        "nowhere"
    ]
    assert {row["title"] for row in read_config_rows(library.out, "tts")} == {
        "../../One",
        "Two",
        "Three",
    }
    assert "is valid" in parsvoice.verify(library.out)


def test_chapters_are_sorted_in_natural_order(tmp_path):
    names = ["کتاب یک/فصل ۲.MP3", "کتاب یک/فصل ۱۰.mp3", "کتاب یک/فصل 11.m4b"]
    for name in (*names, "کتاب یک/cover.jpg", "کتاب یک/._فصل ۲.mp3"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [
        chapter.name
        for chapter in read_chapters(tmp_path, "fa", WorkDirectory(tmp_path), SkippedFiles())
    ] == names


@pytest.mark.parametrize("text", ["Děkuji vám moc " * 4 + "pane.", "Titulky vytvořil někdo."])
def test_looping_text_and_subtitle_credits_are_dropped(library, text):
    library.add("a/1.wav", items=[SENTENCE_A, text, SENTENCE_B])
    assert library.build().hours_lost["hallucinated or looping text"] > 0
    assert [row["text"] for row in read_config_rows(library.out, "asr")] == [SENTENCE_A, SENTENCE_B]


def test_word_hallucinated_over_jingle_is_not_merged_into_next_sentence(library):
    class HallucinatingRecognizer(ScriptedScorer):
        def recognize(self, windows):
            for window in windows:
                yield Recognition([Word("Ten", Span(4000, 52_000)), *decode_tones(window)])

    library.add(
        "a/1.wav",
        items=[0.2 * np.sin(np.arange(48_000) / 20), SENTENCE_A.lower()],
        pause_seconds=0.3,
    )
    library.build(recognizer=HallucinatingRecognizer())
    assert [row["text"] for row in read_config_rows(library.out, "asr")] == [SENTENCE_A]


def test_a_tonal_echo_before_a_clip_is_not_music(library):
    echo = 0.003 * sum(np.sin(np.arange(4800) * frequency_hz / 2546) for frequency_hz in (200, 400))
    library.add(
        "a/1.wav", items=[1, np.concatenate([echo, synthesize_speech(SENTENCE_A)]), 1, SENTENCE_B]
    )
    library.build()
    assert [row["has_background_music"] for row in read_config_rows(library.out, "asr")] == [
        False,
        False,
    ]


@pytest.mark.parametrize("background", ["music", "noise"])
def test_background_music_or_noise_excludes_clip_from_tts(library, background):
    speech = synthesize_items([SENTENCE_A, SENTENCE_B, SENTENCE_C])[0]
    time_seconds = np.arange(len(speech)) / 16_000
    chord = sum(
        np.sin(2 * np.pi * frequency_hz * time_seconds) for frequency_hz in (196, 247, 294, 392)
    )
    noise = np.random.default_rng(0).normal(0, 0.006, len(time_seconds))
    library.add(
        "a/1.wav",
        items=[speech + (0.004 * chord if background == "music" else noise)],
        pause_seconds=0,
    )
    library.add("a/2.wav", items=[SENTENCE_D, SENTENCE_D])
    library.build()
    assert [row["text"] for row in read_config_rows(library.out, "tts")] == [SENTENCE_D, SENTENCE_D]
    music_flags = {
        row["has_background_music"]
        for row in read_config_rows(library.out, "asr")
        if row["text"] != SENTENCE_D
    }
    assert music_flags == {background == "music"}


def test_paper_preset_calls_recognizer_repeatedly(library):
    library.add(
        "a/1.wav", items=generate_sentences(5, seed=3, word_count_range=(3, 4)), pause_seconds=1
    )
    library.build(preset="paper", min_text_quality=0)
    assert [row["text"] for row in read_config_rows(library.out, "asr")] == generate_sentences(
        5, seed=3, word_count_range=(3, 4)
    )
    assert int(read_release_index(library.out).provenance.notes[-1].split()[3]) > 5 * 4


def test_missing_speaker_model_fails_before_recognition_and_suggests_alternative(library, tmp_path):
    library.add("a/1.wav")
    with pytest.raises(
        InputError, match=r"pip install --no-deps Resemblyzer.*--speaker-model resemblyzer"
    ):
        library.build(speaker_model=str(tmp_path), recognizer=ScriptedScorer(log=tmp_path / "log"))
    assert not (tmp_path / "log").exists()


def test_ecapa_loads_weights_without_executing_hyperparams(library, tmp_path):
    import torch

    from builders.speech.ecapa import build_voxceleb_model

    (tmp_path / "ecapa").mkdir()
    torch.save(build_voxceleb_model().state_dict(), tmp_path / "ecapa/embedding_model.ckpt")
    (tmp_path / "ecapa/hyperparams.yaml").write_text(f"x: !apply:os.mkdir [{tmp_path}/ran]")
    library.add("a/1.wav")
    library.build(speaker_model=str(tmp_path / "ecapa"))
    assert np.load(library.out / "voices.npz")["centroids"].shape[1] == 192
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="cannot be preserved"):
        library.build()


def test_demo_build_with_real_models(books_demo):
    tts_rows = read_config_rows(books_demo, "tts")
    assert (
        len({(row["title"], row["global_speaker_id"]) for row in tts_rows})
        == len({row["global_speaker_id"] for row in tts_rows})
        == 2
    )
    assert 8 <= len(tts_rows) < len(read_config_rows(books_demo, "asr"))
    assert "Na konci ostrova stál starý maják." in [row["text"] for row in tts_rows]


def test_room_tone_and_jingle_produce_no_rows(tmp_path, shared_data_directory):
    write_recording(
        tmp_path / "books/a.wav",
        [30, decode_audio(shared_data_directory / "music/strings-brahms.ogg"), 30],
    )
    recognizer = ScriptedScorer(log=tmp_path / "log")
    with pytest.raises(InputError, match=r"a\.wav: no speech"):
        parsvoice.build(
            tmp_path / "books",
            out=tmp_path / "out",
            recognizer=recognizer,
            speaker_model=ScriptedEmbedder(),
        )
    assert sum(float(line[2]) for line in recognizer.read_log_entries("window")) < 1
