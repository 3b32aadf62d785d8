"""Small input corpora for the scripted recognizer, and helpers that read the built releases."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

import parczech4speech
import parsvoice
from builders.release.index import ReleaseIndex
from scripts.make_samples import create_component_xml
from tests.scripted import ScriptedEmbedder, ScriptedScorer, generate_sentences, write_recording


def read_release_index(release_directory):
    """Return the index of the release in `release_directory`."""
    return ReleaseIndex.decode((release_directory / "release.json").read_bytes(), release_directory)


def read_config_rows(release_directory, config):
    """Return the rows of `config` in `release_directory`, sorted by recording and start time."""
    stored_config = read_release_index(release_directory).configs.get(config)
    shards = stored_config.shards.items() if stored_config else ()
    config_rows = [
        row | {"split": split}
        for split, shard_names in shards
        for shard_name in shard_names
        for row in pq.read_table(release_directory / shard_name).to_pylist()
    ]
    return sorted(
        config_rows, key=lambda row: (row.get("filePath") or row["source"], row["start"] or 0)
    )


def read_directory_contents(directory):
    """Return the bytes of each file under `directory` by relative path, except for lock files."""
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


@dataclass
class ParliamentCorpus:
    """A ParCzech4Speech input of TEI components and synthetic recordings under `root`."""

    root: Path

    def add(self, day=1, lines=None, spoken_items=None, **options):
        """Write the recording and TEI component of `day`, and return the recording's path.

        `lines` are (speaker, reference text) pairs. `spoken_items` lists the recording's items, by default
        the reference texts. `options` are passed to `write_recording`.
        """
        lines = lines or [
            (f"Speaker{index // 3}", text)
            for index, text in enumerate(generate_sentences(6, seed=day))
        ]
        relative_path = f"audio/psp/2020/01/{day:02}/202001{day:02}09580912.wav"
        self.time_ranges = write_recording(
            self.root / relative_path, spoken_items or [text for _, text in lines], **options
        )
        component_path = self.root / "tei" / f"ps2017-001-{day:02}.ana.xml"
        component_path.parent.mkdir(exist_ok=True)
        component_path.write_text(
            create_component_xml(lines, f"ps2017-001-{day:02}", relative_path, f"2020-01-{day:02}"),
            "utf-8",
        )
        return self.root / relative_path

    @property
    def out(self):
        """The release directory."""
        return self.root / "release"

    def build(self, **options):
        """Build the release with `options` and the scripted recognizer; return the summary."""
        defaults = {
            "tei": self.root / "tei",
            "audio": self.root / "audio",
            "out": self.out,
            "device": "cpu",
            "reset_option": "all",
        }
        return parczech4speech.build(
            **defaults | {"recognizer": ScriptedScorer(), "workers": 1} | options
        )

    def read_texts(self, config="segmented"):
        """Return the reference text of each row of `config`."""
        return [row["true_text"] for row in read_config_rows(self.out, config)]


@dataclass
class AudiobookCorpus:
    """A ParsVoice input of synthetic audiobook chapters under `root`."""

    root: Path

    def add(self, name, voice=0, items=None, **options):
        """Write the chapter `name` and return its `items`, by default four sentences of `voice`.

        `options` are passed to `write_recording`.
        """
        items = items or [(text, voice) for text in generate_sentences(4, seed=sum(name.encode()))]
        self.time_ranges = write_recording(self.root / "books" / name, items, **options)
        return items

    @property
    def out(self):
        """The release directory."""
        return self.root / "release"

    def build(self, books=None, **options):
        """Build the release of `books` with `options` and scripted models; return the summary."""
        models = {
            "recognizer": ScriptedScorer(),
            "speaker_model": ScriptedEmbedder(),
            "device": "cpu",
            "workers": 1,
        }
        defaults = {
            "out": self.out,
            "language": "cs",
            "reset_option": "all",
            "max_clipped_share": 0.1,
        }  # pure tones have many samples near their peak amplitude
        return parsvoice.build(books or self.root / "books", **models | defaults | options)

    def read_speaker_ids(self, config="tts"):
        """Return the global speaker ids of the rows of `config`, by source recording."""
        speaker_ids_by_source = {}
        for row in read_config_rows(self.out, config):
            speaker_ids_by_source.setdefault(row["source"], []).append(row["global_speaker_id"])
        return speaker_ids_by_source
