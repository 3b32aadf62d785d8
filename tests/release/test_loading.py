import io
import json
import os
import re
import subprocess
import sys
import tarfile
import threading
from collections import Counter

import numpy as np
import pytest
from datasets import Audio, concatenate_datasets, load_dataset, load_from_disk
from datasets.distributed import split_dataset_by_node

from builders.errors import InputError
from builders.pipeline.splits import assign_splits
from builders.release.read.sources import ReleaseSource
from parczech4speech import ParCzech4Speech
from parsvoice import ParsVoice
from tests.corpora import (
    ParliamentCorpus,
    read_config_rows,
    read_directory_contents,
    read_release_index,
)
from tests.release.mock_hub import REPOSITORY, MockHub
from tests.scripted import decode_tones, generate_sentences

SPOKEN_SENTENCES = generate_sentences(6, seed=1, word_count_range=(8, 8))


def transcribe_row(row):
    return " ".join(word.text for word in decode_tones(np.asarray(row["audio"]["array"])))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Four matching sentences, one with a changed word ending, and one with an extra word."""
    parliament = ParliamentCorpus(tmp_path_factory.mktemp("czech") / "odd [name]")
    references = [
        *SPOKEN_SENTENCES[:4],
        SPOKEN_SENTENCES[4].replace(" ", "ch ", 1),
        SPOKEN_SENTENCES[5].replace(" ", " vůbec ", 1),
    ]
    parliament.add(1, list(zip("AAABBB", references, strict=True)), SPOKEN_SENTENCES)
    (parliament.root / "splits.csv").write_text("speaker,split\nB,test\n")
    parliament.build(splits=parliament.root / "splits.csv", out=parliament.root.parent / "release")
    return parliament.root.parent / "release"


@pytest.mark.parametrize("streaming", [False, True])
def test_stock_datasets_loads_filters_and_decodes(release, require_dependency, streaming):
    require_dependency("ffmpeg")
    (row, *_) = loaded = list(load_dataset(str(release), split="train", streaming=streaming))
    assert [row["true_text"] for row in loaded] == SPOKEN_SENTENCES[:3]
    assert transcribe_row(row) == SPOKEN_SENTENCES[0]
    superset_rows = load_dataset(
        str(release),
        "segmented-all",
        split="test",
        streaming=streaming,
        filters=[("seg_edit_dist", "<=", 3), ("date", ">=", "2020")],
    )
    assert len(list(superset_rows)) == 2
    assert (
        next(iter(load_dataset(str(release), "raw-alignment", split="train", streaming=streaming)))[
            "true_word"
        ]
        == SPOKEN_SENTENCES[0].split()[0]
    )


def test_rebuilt_and_same_named_releases_are_not_served_from_the_cache(tmp_path):
    first, second = ParliamentCorpus(tmp_path / "a"), ParliamentCorpus(tmp_path / "b")
    for parliament, seed in ((first, 1), (first, 2), (second, 3)):
        parliament.add(1, [("A", text) for text in generate_sentences(2, seed)])
        parliament.build()
        assert list(
            load_dataset(str(parliament.out), "segmented", split="train")["true_text"]
        ) == generate_sentences(2, seed)
        assert list(
            ParCzech4Speech(parliament.out).load(split="train")["true_text"]
        ) == generate_sentences(2, seed)


def test_card_usage_example_runs(release, require_dependency, monkeypatch, capsys):
    require_dependency("ffmpeg")
    monkeypatch.chdir(release)
    exec(re.search(r"```python\n(.*?)```", (release / "README.md").read_text(), re.DOTALL)[1])
    assert capsys.readouterr().out == SPOKEN_SENTENCES[0] + "\n"


@pytest.mark.parametrize(
    ("filters", "expected_count"),
    [
        ({}, 4),
        ({"min_match_score": -40}, 5),
        ({"min_match_score": -100}, 6),
        ({"max_edit_distance": 50}, 4),
        ({"min_match_score": -100, "max_edit_distance": 3}, 5),
        ({"speakers": ["B"]}, 1),
        ({"exclude_speakers": "B"}, 3),
        ({"dates": ("2020-01-01", None), "max_repeats": 1, "duration": (1, 30)}, 4),
    ],
)
def test_keyword_overrides_only_its_threshold(release, filters, expected_count):
    loader = ParCzech4Speech(release)
    assert loader.summary(**filters).rows == len(loader.metadata(**filters)) == expected_count
    assert sum(map(len, loader.load(**filters).values())) == expected_count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_edit_distanse": 1}, "did you mean max_edit_distance"),
        ({"duration": (9, 1)}, "reversed"),
        ({"min_words": 99}, "No row"),
        ({"config": "unsegmented", "min_words": 2}, "Rebuild with --min-words"),
        ({"max_wav2vec_distance": 0.1}, "does not have"),
        ({"split": "dev"}, "no split dev"),
        ({"config": "tts"}, "it has segmented"),
        ({"min_words": "3"}, "must be a number"),
        ({"speakers": [1]}, "string"),
    ],
)
def test_invalid_argument_raises_a_descriptive_error(release, arguments, message):
    with pytest.raises(InputError, match=message):
        ParCzech4Speech(release).load(**arguments)


def test_release_of_another_corpus_is_rejected(release):
    with pytest.raises(InputError, match="parczech4speech release"):
        ParsVoice(release).summary()


@pytest.mark.parametrize("streaming", [False, True])
def test_resampled_arrays_do_not_require_torchcodec(release, monkeypatch, streaming):
    monkeypatch.setitem(sys.modules, "torchcodec", None)
    row = next(
        iter(ParCzech4Speech(release).load(split="train", sample_rate=8000, streaming=streaming))
    )
    assert len(row["audio"]["array"]) == pytest.approx(8000 * row["dur"], abs=2)


@pytest.mark.parametrize("streaming", [False, True])
def test_arrays_convert_to_tensors(release, streaming):
    import torch

    loaded = ParCzech4Speech(release).load(split="train", sample_rate=16_000, streaming=streaming)
    tensors = list(loaded.with_format("torch"))
    assert all(isinstance(row["audio"]["array"], torch.Tensor) for row in tensors)
    assert list(map(transcribe_row, tensors)) == SPOKEN_SENTENCES[:3]


def test_arrays_are_saved_as_audio_that_stock_datasets_opens(release, tmp_path, require_dependency):
    require_dependency("ffmpeg")
    ParCzech4Speech(release).load(sample_rate=8000).save_to_disk(tmp_path)
    saved = load_from_disk(tmp_path)["train"]
    assert type(saved.features["audio"]) is Audio and len(saved) == 3
    for row in saved:
        assert len(row["audio"]["array"]) == pytest.approx(8000 * row["dur"], abs=80)


@pytest.mark.parametrize("streaming", [False, True])
def test_arrays_can_be_mapped_and_concatenated_with_other_audio(
    release, require_dependency, streaming
):
    require_dependency("ffmpeg")

    def halve_amplitude(row):
        return {"audio": row["audio"] | {"array": row["audio"]["array"] / 2}}

    array_dataset = ParCzech4Speech(release).load(
        split="train", sample_rate=16_000, streaming=streaming
    )
    stock_dataset = load_dataset(str(release), split="train", streaming=streaming)
    concatenated = list(
        concatenate_datasets([array_dataset, stock_dataset.cast_column("audio", Audio(16_000))])
    )
    assert list(map(transcribe_row, concatenated)) == SPOKEN_SENTENCES[:3] * 2
    halved = next(iter(array_dataset.map(halve_amplitude)))["audio"]["array"]
    assert halved * 2 == pytest.approx(concatenated[0]["audio"]["array"], abs=1e-4)


@pytest.fixture(scope="module")
def three_shard_release(tmp_path_factory):
    parliament = ParliamentCorpus(tmp_path_factory.mktemp("weeks"))
    for day in (1, 10, 20):
        parliament.add(day, [("A", text) for text in generate_sentences(3, seed=day)])
    parliament.build()
    assert len(read_release_index(parliament.out).configs["segmented"].shards["train"]) == 3
    return parliament.out


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("layout", ["three_shard_release", "published"])
@pytest.mark.slow
def test_nodes_and_workers_get_each_row_once(request, monkeypatch, layout, streaming):
    from torch.utils.data import DataLoader

    loader = ParCzech4Speech(request.getfixturevalue(layout))

    def load_train_split():
        return loader.load(split="train", sample_rate=16_000, streaming=streaming)

    all_rows, rows_by_rank = [(row["id"], transcribe_row(row)) for row in load_train_split()], []
    for rank in range(2):
        node_dataset = split_dataset_by_node(
            load_train_split().shuffle(seed=0), rank, 2
        ).with_format("torch")
        batches = DataLoader(node_dataset, batch_size=None, num_workers=2, timeout=60)
        rows_by_rank.append([(row["id"], transcribe_row(row)) for row in batches])
    assert all(rows_by_rank) and sorted(rows_by_rank[0] + rows_by_rank[1]) == sorted(all_rows)
    assert [text for _, text in all_rows] == list(loader.metadata(split="train")["true_text"])


def test_a_rejected_clip_can_be_fetched(release):
    expected_rows = read_config_rows(release, "segmented-all")[::-2]
    assert [
        clip["true_text"]
        for clip in ParCzech4Speech(release).clips([row["id"] for row in expected_rows])
    ] == [row["true_text"] for row in expected_rows]


def test_a_clip_is_read_on_the_callers_thread(release, monkeypatch):
    """An Arrow thread can outlive the call, and then aborts the process at exit."""
    thread_ids = set()

    class ThreadRecordingFile(io.FileIO):
        def read(self, size=-1):
            thread_ids.add(threading.get_ident())
            return super().read(size)

    monkeypatch.setattr(ReleaseSource, "open", lambda _, name: ThreadRecordingFile(release / name))
    ParCzech4Speech(release).clips([read_config_rows(release, "segmented")[0]["id"]])
    assert thread_ids == {threading.get_ident()}


@pytest.mark.parametrize("package", ["parczech4speech", "parsvoice"])
@pytest.mark.slow
def test_loader_import_and_help_do_not_import_inference_modules(package):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", package, "build", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--shard" in result.stdout
    assert not re.findall(
        r"\| +(torch|transformers|matplotlib|av|onnxruntime|builders\.\w+\.aligner|builders\.\w+\.(?:build|driver))$",
        result.stderr,
        re.MULTILINE,
    )


@pytest.fixture
def published(release, tmp_path):
    directory = tmp_path / "parczech4speech-segmented"
    (directory / "data").mkdir(parents=True)
    for split, name in (("train", "train"), ("test", "dev")):
        with tarfile.open(directory / f"data/{name}-0000.tar", "w") as archive:
            for key, row in enumerate(read_config_rows(release, "segmented-all")):
                fields = {column: row[column] for column in ("true_text", "speaker", "dur")} | {
                    "seg_edit_dist": float(row["seg_edit_dist"])
                }
                for suffix, content in (
                    (".flac", row["audio"]["bytes"]),
                    (".json", json.dumps(fields).encode()),
                ) * (row["split"] == split):
                    member = tarfile.TarInfo(f"{key:010}{suffix}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
    return directory


@pytest.mark.parametrize("streaming", [False, True])
def test_published_layout_loads_and_filters(published, streaming):
    loader = ParCzech4Speech(published)
    loaded = list(
        loader.load(
            "segmented", "validation", max_edit_distance=2, streaming=streaming, sample_rate=16_000
        )
    )
    assert [transcribe_row(row) for row in loaded] == SPOKEN_SENTENCES[3:5]
    assert loader.summary(speakers=["A"]).rows == 3
    with pytest.raises(InputError, match="match_score, which the published corpus does not have"):
        loader.load(min_match_score=-5)
    with pytest.raises(InputError, match="does not contain unsegmented"):
        loader.load("unsegmented")


@pytest.mark.parametrize("streaming", [False, True])
def test_a_filter_may_empty_a_published_split_but_not_all(published, streaming):
    loader = ParCzech4Speech(published)
    loaded = loader.load(speakers=["B"], streaming=streaming, sample_rate=16_000)
    assert [transcribe_row(row) for split in loaded.values() for row in split] == SPOKEN_SENTENCES[
        3:
    ]
    with pytest.raises(InputError, match="No row"):
        loader.load(duration=(99, None), streaming=streaming, sample_rate=16_000)


def test_errors_in_the_published_corpus_are_reported(published, capsys):
    archive = published / "data/dev-0000.tar"
    with tarfile.open(archive, "a") as tar_file:
        tar_file.addfile(tarfile.TarInfo("unpaired.flac"), io.BytesIO())
    assert ParCzech4Speech(published).summary().rows == 6
    assert "dev-0000.tar: skipped unpaired" in capsys.readouterr().err
    with pytest.raises(InputError, match="no column words"):
        ParCzech4Speech(published).metadata(columns=["words"])
    with pytest.raises(InputError, match="has string values"):
        ParCzech4Speech(published).summary(speakers=[1])
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    with pytest.raises(InputError, match=r"dev-0000\.tar is corrupt"):
        ParCzech4Speech(published).load(sample_rate=16_000)


@pytest.fixture
def published_hub(published):
    with MockHub() as hub:
        hub.commit(
            {
                name.as_posix(): content
                for name, content in read_directory_contents(published).items()
            }
        )
        yield hub
        hub.shutdown()


def evaluate_on_hub(hub, home_directory, expression):
    """Evaluate `expression` in a subprocess, because the client reads HF_ENDPOINT only once."""
    program = (
        "import json; from parczech4speech import ParCzech4Speech\n"
        f"loader = ParCzech4Speech({REPOSITORY!r}); print(json.dumps({expression}))"
    )
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(home_directory)}
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (
            "sum(len(list(split)) for split in loader.load(streaming=True, sample_rate=8000).values())",
            6,
        ),
        ("sum(map(len, loader.load(max_edit_distance=2, sample_rate=8000).values()))", 5),
        ("[loader.summary(max_edit_distance=2).rows, len(loader.metadata())]", [5, 6]),
    ],
)
@pytest.mark.slow
def test_published_archive_is_read_in_one_request(published_hub, tmp_path, expression, expected):
    assert evaluate_on_hub(published_hub, tmp_path / "home", expression) == expected
    request_counts = Counter(
        path.rpartition("/")[2] for path in published_hub.requests if ".tar" in path
    )
    assert request_counts == {
        "dev-0000.tar": 2,
        "train-0000.tar": 1,
    }  # schema inference adds a request
    assert len(published_hub.requests) <= 9


@pytest.mark.slow
def test_truncated_archive_download_is_resumed(published_hub, tmp_path):
    published_hub.truncated_files.add(name := "data/train-0000.tar")
    load_expression = "loader.load(split='train', streaming=True, sample_rate=8000)"
    assert (
        evaluate_on_hub(
            published_hub, tmp_path / "home", f"[row['true_text'] for row in {load_expression}]"
        )
        == SPOKEN_SENTENCES[:3]
    )
    assert sum(path.endswith(name) for path in published_hub.requests) == 2


def test_splits_can_come_from_the_published_corpus(published, parliament):
    parliament.add(1, [("A", SPOKEN_SENTENCES[0]), ("B", SPOKEN_SENTENCES[1])])
    parliament.build(previous=published)
    assert read_release_index(parliament.out).provenance.speaker_splits == {
        "A": "train",
        "B": "validation",
    }


def test_held_out_splits_are_one_percent_and_stable():
    seconds = {f"s{index}": 1000 / (index + 1) for index in range(500)}
    splits = assign_splits(seconds, {})
    for split in ("validation", "test"):
        assert (
            0.01
            <= sum(seconds[name] for name in seconds if splits[name] == split)
            / sum(seconds.values())
            <= 0.015
        )
    assert (
        splits.items()
        <= assign_splits(seconds | {f"new{index}": 5 for index in range(300)}, splits).items()
    )
    assert set(assign_splits({"a": 5, "b": 5, "c": 4}, {}).values()) == {"train"}
