import csv
import errno
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pyloudnorm
import pytest
import soundfile

import parczech4speech
import parsvoice
from builders.audio.decode import decode_audio
from builders.errors import InputError
from builders.release.read.reader import ReleaseReader
from builders.release.tools.loudness import normalize_loudness
from tests.corpora import ParliamentCorpus, read_config_rows
from tests.scripted import decode_tones, generate_sentences

FIRST_SENTENCES, SECOND_SENTENCES = generate_sentences(3, seed=1), generate_sentences(3, seed=2)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Two speakers, at two sample rates and two levels, and no validation split."""
    parliament = ParliamentCorpus(tmp_path_factory.mktemp("export"))
    parliament.add(1, [("=Eva()", text) for text in FIRST_SENTENCES], sample_rate=16_000)
    path = parliament.add(2, [("Jan", text) for text in SECOND_SENTENCES], sample_rate=44_100)
    soundfile.write(path, soundfile.read(path)[0] / 4, 44_100)
    parliament.build()
    return parliament.out


@pytest.fixture
def changed(monkeypatch):
    """A function that overrides cells of the rows that the reader returns, keyed by row text."""

    def override_cells(overrides_by_text):
        read_rows, read_table = ReleaseReader.iter_rows, ReleaseReader.read_table

        def apply_overrides(records):
            return [row | overrides_by_text.get(row["true_text"], {}) for row in records]

        def read_overridden_table(self, query, columns):
            full_table = read_table(self, query)
            return full_table.from_pylist(
                apply_overrides(full_table.to_pylist()), full_table.schema
            ).select(columns)

        monkeypatch.setattr(
            ReleaseReader, "iter_rows", lambda *arguments: apply_overrides(read_rows(*arguments))
        )
        monkeypatch.setattr(ReleaseReader, "read_table", read_overridden_table)

    return override_cells


def transcribe_file(path):
    return " ".join(word.text for word in decode_tones(decode_audio(path.read_bytes())))


def load_recording_pairs(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def load_coqui_samples(directory, formatter, train_file, validation_file=""):
    """Load the samples in `directory` with `formatter`, as Coqui's training recipes do."""
    from TTS.config.shared_configs import BaseDatasetConfig
    from TTS.tts.configs.shared_configs import BaseTTSConfig
    from TTS.tts.datasets import load_tts_samples

    files = {"meta_file_train": train_file, "meta_file_val": validation_file}
    dataset = BaseDatasetConfig(formatter=formatter, path=str(directory), **files)
    return load_tts_samples(
        BaseTTSConfig(model="xtts", datasets=[dataset]), eval_split=bool(validation_file)
    )


def test_coqui_export_has_one_sample_rate_and_an_evaluation_file(
    release, tmp_path, require_dependency
):
    require_dependency(module="TTS")
    assert "takes 1 from train" in parczech4speech.export(release, format="coqui", out=tmp_path)
    train, held_out = load_coqui_samples(
        tmp_path, "coqui", "metadata_train.csv", "metadata_eval.csv"
    )
    assert len(held_out) == 1 and sorted(sample["text"] for sample in train + held_out) == sorted(
        FIRST_SENTENCES + SECOND_SENTENCES
    )
    assert {sample["speaker_name"] for sample in train} == {" =Eva()", "Jan"}
    for sample in train + held_out:
        assert soundfile.info(sample["audio_file"]).samplerate == 22_050
        assert transcribe_file(tmp_path / sample["audio_file"]) == sample["text"]


def test_coqui_export_keeps_an_existing_validation_split(parliament, tmp_path):
    parliament.add()
    (tmp_path / "splits.csv").write_text("speaker,split\nSpeaker1,validation\n")
    parliament.build(splits=tmp_path / "splits.csv")
    parczech4speech.export(parliament.out, format="coqui", out=tmp_path / "out")
    for split, speaker in (("train", "Speaker0"), ("eval", "Speaker1")):
        lines = (tmp_path / f"out/metadata_{split}.csv").read_text().splitlines()[1:]
        assert [line.split("|")[2] for line in lines] == [speaker] * 3


@pytest.mark.parametrize("format_name", ["coqui", "ljspeech"])
def test_rows_without_a_spoken_form_are_skipped_and_listed(release, changed, tmp_path, format_name):
    changed(
        {
            FIRST_SENTENCES[0]: {"spoken_text": None},
            FIRST_SENTENCES[1]: {"spoken_text": "Rok 1998."},
        }
    )
    summary = parczech4speech.export(release, format=format_name, out=tmp_path)
    assert "Exported 4 rows" in summary and "Skipped 2 rows with a number" in summary
    assert sorted(map(transcribe_file, tmp_path.rglob("*.wav"))) == sorted(
        [FIRST_SENTENCES[2], *SECOND_SENTENCES]
    )
    assert (tmp_path / "left_out.csv").read_text().split()[1:] == [
        row["id"] for row in read_config_rows(release, "segmented")[:2]
    ]


def test_empty_export_is_an_error(release, changed, tmp_path):
    changed({text: {"spoken_text": None} for text in SECOND_SENTENCES})
    with pytest.raises(InputError, match="Every selected row contains a number"):
        parczech4speech.export(release, format="coqui", out=tmp_path, speakers=["Jan"])
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("directory_exists", [False, True])
def test_a_failed_export_can_be_run_again(release, tmp_path, monkeypatch, error, directory_exists):
    output_directory = tmp_path if directory_exists else tmp_path / "new/out"
    write_bytes, written_paths = Path.write_bytes, []

    def fail_at_third_clip(path, content):
        written_paths.append(path)
        write_bytes(path, content)
        if len(written_paths) == 3:
            raise error

    monkeypatch.setattr(Path, "write_bytes", fail_at_third_clip)
    with pytest.raises(type(error)):
        parczech4speech.export(release, format="nemo", out=output_directory)
    assert list(tmp_path.iterdir()) == []
    parczech4speech.export(release, format="nemo", out=output_directory)
    assert {path.name for path in output_directory.iterdir()} == {"audio", "train_manifest.json"}
    entries = load_recording_pairs(output_directory / "train_manifest.json")
    assert [
        transcribe_file(Path(entry["audio_filepath"])) for entry in entries
    ] == FIRST_SENTENCES + SECOND_SENTENCES


def test_failed_table_export_preserves_user_files(release, tmp_path, monkeypatch):
    def raise_disk_full(table, path, **options):
        path.write_bytes(b"PAR1")
        (tmp_path / "notes.txt").write_text("written by the user during the export")
        raise OSError(errno.ENOSPC, "No space")

    monkeypatch.setattr(pq, "write_table", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        parczech4speech.export(release, format="paper", out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_nemo_export_has_speaker_indices_and_no_nulls(release, changed, tmp_path):
    changed(
        {FIRST_SENTENCES[0]: {"spoken_text": None}, SECOND_SENTENCES[0]: {"speaker": "unknown"}}
    )
    summary = parczech4speech.export(release, format="nemo", out=tmp_path)
    entries = load_recording_pairs(tmp_path / "train_manifest.json")
    assert [entry["text"] for entry in entries] == FIRST_SENTENCES + SECOND_SENTENCES
    assert [entry.get("normalized_text", "") for entry in entries] == [
        "",
        *FIRST_SENTENCES[1:],
        *SECOND_SENTENCES,
    ]
    assert {(entry["speaker"], entry["speaker_name"]) for entry in entries} == {
        (0, "=Eva()"),
        (1, "Jan"),
        (2, "unknown"),
    }
    assert "Speaker unknown was not identified" in summary
    assert "No normalized_text for 1 row " in summary


def test_single_speaker_ljspeech_export_loads_in_coqui(release, tmp_path, require_dependency):
    require_dependency(module="TTS")
    parczech4speech.export(release, format="ljspeech", out=tmp_path, speakers=["Jan"])
    samples, _ = load_coqui_samples(tmp_path, "ljspeech", "metadata.csv")
    assert [sample["text"].strip() for sample in samples] == SECOND_SENTENCES
    assert [
        transcribe_file(tmp_path / sample["audio_file"]) for sample in samples
    ] == SECOND_SENTENCES
    lines = (tmp_path / "metadata.csv").read_text().splitlines()
    assert [line.split("|")[1] for line in lines] == SECOND_SENTENCES


def test_ljspeech_parses_identically_as_csv_and_by_splitting_at_pipes(release, changed, tmp_path):
    changed({FIRST_SENTENCES[0]: {"spoken_text": '"Pole | kolo\nmaso'}})
    assert "one of 2" in parczech4speech.export(release, format="ljspeech", out=tmp_path)
    lines = (tmp_path / "metadata.csv").read_text().splitlines()
    cells = list(csv.reader(lines, delimiter="|"))
    assert cells == [line.split("|") for line in lines]
    assert [text.strip() for *_, text in cells] == [
        '"Pole kolo maso',
        *FIRST_SENTENCES[1:],
        *SECOND_SENTENCES,
    ]
    assert [speaker for _, speaker, _ in cells] == [" =Eva()"] * 3 + ["Jan"] * 3


@pytest.mark.parametrize("format_name", ["nemo", "ljspeech"])
def test_no_clip_overwrites_another(release, changed, tmp_path, format_name):
    ids = ["a b", "a_b", "A_b", "-a", "ž" * 200, "../a"]
    changed(
        {
            text: {"id": name}
            for text, name in zip(FIRST_SENTENCES + SECOND_SENTENCES, ids, strict=True)
        }
    )
    parczech4speech.export(release, format=format_name, out=tmp_path)
    clips = {path.name.lower(): path for path in tmp_path.glob("*/**/*.*")}
    assert sorted(map(transcribe_file, clips.values())) == sorted(
        FIRST_SENTENCES + SECOND_SENTENCES
    )


def measure_loudness(path):
    signal, rate = soundfile.read(path)
    return pyloudnorm.Meter(rate).integrated_loudness(signal)


def test_clips_are_loudness_normalized(release, tmp_path):
    parczech4speech.export(release, format="nemo", out=tmp_path / "original")
    assert np.ptp(list(map(measure_loudness, tmp_path.glob("original/audio/*/*")))) > 10
    summary = parczech4speech.export(
        release, format="nemo", out=tmp_path / "normalized", loudness=-23
    )
    loudness_values = list(map(measure_loudness, tmp_path.glob("normalized/audio/*/*")))
    assert (
        loudness_values == pytest.approx([-23] * 6, abs=0.1)
        and "Every clip is at -23 LUFS" in summary
    )


def test_normalization_is_peak_limited_and_reported(library, tmp_path):
    texts = [text for text, _ in library.add("a/1.wav")]
    library.build()
    summary = parsvoice.export(library.out, format="paper", out=tmp_path / "out", loudness=-0.5)
    clips = list((tmp_path / "out").rglob("*.wav"))
    assert sorted(map(transcribe_file, clips)) == sorted(texts)
    peaks = [20 * np.log10(np.abs(soundfile.read(path)[0]).max()) for path in clips]
    assert peaks == pytest.approx([-1] * 4, abs=0.01)
    assert "4 clips could not reach -0.5 LUFS" in summary
    assert len((tmp_path / "out/too_quiet.csv").read_text().split()) == 1 + 4


def test_short_clip_is_normalized_and_silence_is_not():
    tone = np.sin(2 * np.pi * 997 * np.arange(3200) / 16_000).astype(np.float32)
    normalized, has_reached_target = normalize_loudness(tone / 100, 16_000, -23)
    assert has_reached_target and normalized.max() == pytest.approx(
        0.1, rel=0.02
    )  # full scale is -3 LUFS
    normalized, has_reached_target = normalize_loudness(tone * 0, 16_000, -23)
    assert not has_reached_target and not normalized.any()


@pytest.mark.parametrize(
    ("format_name", "loudness", "message"),
    [("nemo", 23, "such as -23"), ("paper", -23, "without audio")],
)
def test_inapplicable_loudness_is_rejected(release, tmp_path, format_name, loudness, message):
    with pytest.raises(InputError, match=message):
        parczech4speech.export(release, format=format_name, out=tmp_path, loudness=loudness)


@pytest.mark.parametrize(
    ("package", "demo", "config", "text_column"),
    [
        (parczech4speech, "czech_demo", "segmented", "true_text"),
        (parsvoice, "books_demo", "tts", "text"),
    ],
)
def test_exports_of_real_builds(
    package, demo, config, text_column, request, tmp_path, require_dependency
):
    require_dependency(module="lhotse")
    require_dependency(module="TTS")
    import lhotse

    release = request.getfixturevalue(demo)
    for format_name in ("lhotse", "nemo", "coqui", "paper"):
        package.export(
            release, format=format_name, out=tmp_path / format_name, duration=(2.5, None)
        )
    expected = sorted(
        row[text_column]
        for row in read_config_rows(release, config)
        if row["end"] - row["start"] >= 2.5
    )
    cuts = lhotse.CutSet.from_file(tmp_path / "lhotse/cuts_train.jsonl.gz").to_eager()
    lhotse.validate(cuts, read_data=True)
    assert sorted(cut.supervisions[0].text for cut in cuts) == expected
    nemo_entries = load_recording_pairs(tmp_path / "nemo/train_manifest.json")
    assert [soundfile.info(entry["audio_filepath"]).duration for entry in nemo_entries] == [
        entry["duration"] for entry in nemo_entries
    ]
    assert len(nemo_entries) == len(expected)
    coqui_splits = load_coqui_samples(
        tmp_path / "coqui", "coqui", "metadata_train.csv", "metadata_eval.csv"
    )
    spoken_texts = [
        entry["normalized_text"] for entry in nemo_entries if "normalized_text" in entry
    ]
    assert sorted(
        sample["text"] for split_samples in coqui_splits for sample in split_samples
    ) == sorted(spoken_texts)
    if package is parsvoice:
        table = csv.DictReader(
            (tmp_path / "paper/parsvoice_release_manifest.csv").read_text().splitlines()
        )
        assert sorted(row["final_transcript_punctuated"] for row in table) == expected
    else:
        assert (
            sorted(
                pq.read_table(tmp_path / "paper/sentence_segmented.parquet")[
                    text_column
                ].to_pylist()
            )
            == expected
        )
    with pytest.raises(InputError, match="not empty"):
        package.export(release, format="nemo", out=tmp_path / "nemo")
