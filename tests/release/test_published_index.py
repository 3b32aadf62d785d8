"""A default push of a --manifest build describes only what has a published row."""

import json

import pytest

import parczech4speech
from builders.errors import InputError
from builders.release.index import ReleaseIndex
from builders.release.tools.publishing import restrict_to_verified
from parczech4speech import ParCzech4Speech
from tests.corpora import read_release_index
from tests.release.mock_hub import REPOSITORY
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

pytestmark = pytest.mark.slow

SPLITS = {"Eva": "train", "Jan": "test", "SecretWitness": "test", "SecretAbsentee": "test"}


@pytest.fixture
def build_release(tmp_path, stub_overlap_detector):
    """The transcript of secret.wav does not match its audio, so it has no verified row."""
    speakers = {"eva": "Eva", "jan": "Jan", "secret": "SecretWitness"}
    for seed, name in enumerate(speakers):
        texts = generate_sentences(3, seed=seed)
        write_recording(
            tmp_path / f"{name}.wav", generate_sentences(3, seed=99) if name == "secret" else texts
        )
        (tmp_path / f"{name}.txt").write_text(" ".join(texts))

    def build_from_manifest(directory_name, names=speakers, splits=SPLITS):
        manifest, split_file = tmp_path / "manifest.csv", tmp_path / "splits.csv"
        lines = (f"{name}.wav,{name}.txt,{speakers[name]}\n" for name in names)
        manifest.write_text("audio,transcript,speaker\n" + "".join(lines))
        split_file.write_text(
            "speaker,split\n" + "".join(f"{name},{split}\n" for name, split in splits.items())
        )
        output_directory = tmp_path / directory_name
        parczech4speech.build(
            manifest=manifest,
            out=output_directory,
            splits=split_file,
            recognizer=ScriptedScorer(),
            workers=1,
        )
        return output_directory

    return build_from_manifest


def get_remote_index(hub):
    return ReleaseIndex.decode(hub.files["release.json"], REPOSITORY)


def assert_nothing_unpublished_is_named(hub, release):
    digest = read_release_index(release).audio_digests["secret.wav"].encode()
    for name, content in hub.files.items():
        assert b"secret" not in content.lower() and digest not in content, name


def test_names_and_totals_cover_only_published_rows(hub, build_release):
    release = build_release("release")
    assert "1 recording and 2 speakers with no published row" in hub.push(release)
    assert_nothing_unpublished_is_named(hub, release)
    index = get_remote_index(hub)
    assert index.recordings == list(index.audio_digests) == ["eva.wav", "jan.wav"]
    assert index.provenance.speaker_splits == {"Eva": "train", "Jan": "test"}
    expected = read_release_index(build_release("without-secret", ["eva", "jan"])).provenance
    seconds_kept = sum(counts.seconds for counts in index.configs["segmented"].counts.values())
    assert index.provenance.seconds_in == pytest.approx(expected.seconds_in)
    assert sum(index.provenance.seconds_lost.values()) + seconds_kept == pytest.approx(
        expected.seconds_in
    )
    assert index.provenance.words == {}
    card = hub.files["README.md"].decode()
    assert "from 2 recordings" in card and "of the 4 speakers" not in card
    hub.push(release, "--include-unverified")
    assert get_remote_index(hub) == read_release_index(release)


def test_totals_are_kept_if_every_recording_is_published(hub, build_release):
    release = build_release("release", ["eva", "jan"])
    hub.push(release)
    published, local = get_remote_index(hub).provenance, read_release_index(release).provenance
    assert (published.seconds_lost, published.words) == (local.seconds_lost, local.words)
    assert local.notes and not published.notes


def test_the_published_release_verifies_and_loads(hub, build_release, tmp_path):
    hub.push(build_release("release"))
    download = tmp_path / "download"
    for name, content in hub.files.items():
        (download / name).parent.mkdir(parents=True, exist_ok=True)
        (download / name).write_bytes(content)
    assert "from 2 recordings" in parczech4speech.verify(download)
    assert parczech4speech.report(download).exists()
    with pytest.raises(InputError, match="no speaker 'SecretWitness'"):
        ParCzech4Speech(download).summary(speakers=["SecretWitness"])
    assert hub.evaluate("len(ParCzech4Speech(R).load(split='test', speakers=['Jan']))") == 3
    program = (
        "import json; from builders.parczech.corpus import CZECH\n"
        "from builders.pipeline.splits import load_previous_splits\n"
        f"print(json.dumps(load_previous_splits({REPOSITORY!r}, None, CZECH)))"
    )
    previous = json.loads(hub.run_program(program).splitlines()[-1])
    assert previous == [{"Eva": "train", "Jan": "test"}, "file"]


def test_later_pushes_check_only_published_data(hub, build_release, tmp_path):
    release = build_release("release")
    hub.push(release)
    head = hub.head
    hub.push(release)
    assert "drop (jan.wav)" in hub.push(build_release("without-jan", ["eva"]), status=2)
    resplit_release = build_release("moved", splits=SPLITS | {"Jan": "train"})
    assert "Jan from test to train" in hub.push(resplit_release, status=2)
    assert hub.head == head
    hub.push(build_release("without-secret", ["eva", "jan"], {"Jan": "test"}))
    write_recording(tmp_path / "eva.wav", generate_sentences(3, seed=0), pause_seconds=0.7)
    assert "different audio" in hub.push(build_release("other-audio"), status=2)


def test_push_removes_names_that_a_previous_push_published(hub, build_release):
    release = build_release("release")
    hub.push(release)
    unrestricted_index = restrict_to_verified(read_release_index(release), ParCzech4Speech.corpus)
    hub.commit(hub.files | {"release.json": unrestricted_index.encode()})
    assert "not from its history: 1 recording and 2 speakers" in hub.push(release)
    assert_nothing_unpublished_is_named(hub, release)
