"""Assigns each speaker to exactly one split."""

from collections.abc import Mapping
from pathlib import Path

from builders.cache.storage import compute_fingerprint
from builders.release.index import ReleaseIndex
from builders.release.read.sources import ReleaseSource
from builders.release.read.webdataset import PublishedReader
from builders.release.schema import Corpus
from builders.text.files import read_table

RECORDING_SPLIT_SOURCE = "recording"
TARGET_HELD_OUT_RATIO = 0.01
MAX_HELD_OUT_RATIO = 0.015  # of the total duration, per held-out split
MAX_SINGLE_SPEAKER_RATIO = 0.05  # limit for the fallback that fills an empty held-out split
_SPLIT_ALIASES = {"dev": "validation", "val": "validation", "valid": "validation"} | {
    name: name for name in ("train", "validation", "test")
}


def read_split_file(path: Path, language: str | None = None) -> dict[str, str]:
    """Return the split of each speaker in the `speaker,split` table at `path`.

    `language` selects the code page of a file that is not Unicode.
    """
    splits: dict[str, str] = {}
    for row in read_table(path, ["speaker", "split"], language):
        speaker, split = (
            row["speaker"].removeprefix("#"),
            _SPLIT_ALIASES.get(row["split"].casefold()),
        )
        if split is None:
            raise row.create_error(
                f"the split {row['split']!r} is not train, validation (dev) or test"
            )
        if splits.setdefault(speaker, split) != split:
            raise row.create_error(f"{speaker} is already in {splits[speaker]}")
    return splits


def load_previous_splits(
    previous_release: str | None, existing_release: ReleaseIndex | None, corpus: Corpus
) -> tuple[dict[str, str], str]:
    """Return the split of each speaker in a previous release of `corpus`, and the split source.

    The release is `previous_release` (`--previous`) if set, or else `existing_release` (`--out`).
    The source is "published" for a release without an index, and "automatic" if both are None.
    """
    index = existing_release
    if previous_release and not (index := ReleaseSource(previous_release).read_index(corpus)):
        return PublishedReader(
            ReleaseSource(previous_release), corpus
        ).read_speaker_splits(), "published"
    if not index or index.provenance.split_source == RECORDING_SPLIT_SOURCE:
        return {}, "automatic"
    return index.provenance.speaker_splits, index.provenance.split_source


def load_previous_recording_splits(
    previous_release: str | None, existing_release: ReleaseIndex | None, corpus: Corpus
) -> dict[str, str]:
    """Return the recordings' splits in `previous_release` of `corpus`, or in `existing_release`.

    The result is empty for a release that is split by speaker.
    """
    index = (
        ReleaseSource(previous_release).read_index(corpus) if previous_release else existing_release
    )
    return index.provenance.recording_splits if index else {}


def assign_splits_ignoring_case(
    seconds_by_speaker: Mapping[str, float], fixed_splits: Mapping[str, str], is_automatic: bool
) -> dict[str, str]:
    """Return the split of each speaker, merging names that differ only in letter case.

    Speakers in `seconds_by_speaker` without an entry in `fixed_splits` are assigned by
    `assign_splits` if `is_automatic`, and otherwise to `train`.
    """
    canonical_names = {
        speaker.casefold(): speaker
        for speaker in sorted([*seconds_by_speaker, *fixed_splits], reverse=True)
    }
    seconds_by_canonical_name = dict.fromkeys(canonical_names.values(), 0.0)
    for speaker, duration in seconds_by_speaker.items():
        seconds_by_canonical_name[canonical_names[speaker.casefold()]] += duration
    # If the fixed splits conflict, `train` takes precedence: the speaker has been trained on.
    sorted_splits = sorted(fixed_splits.items(), key=lambda item: item[1] == "train")
    canonical_splits = {
        canonical_names[speaker.casefold()]: split for speaker, split in sorted_splits
    }
    canonical_seconds = {
        speaker: seconds_by_canonical_name[speaker]
        for speaker in (canonical_names[spelling.casefold()] for spelling in seconds_by_speaker)
    }
    splits = (
        assign_splits(canonical_seconds, canonical_splits) if is_automatic else canonical_splits
    )
    return {
        speaker: splits.get(canonical_names[speaker.casefold()], "train")
        for speaker in sorted({*seconds_by_speaker, *fixed_splits})
    }


def assign_splits(
    durations_by_speaker: Mapping[str, float], fixed_splits: Mapping[str, str]
) -> dict[str, str]:
    """Return the split of each speaker in `durations_by_speaker`, preserving `fixed_splits`.

    New speakers fill each held-out split to `TARGET_HELD_OUT_RATIO` of the total duration, without
    exceeding `MAX_HELD_OUT_RATIO`. A split that remains empty receives the unassigned speaker with
    the shortest duration, unless that exceeds `MAX_SINGLE_SPEAKER_RATIO` of the total or the mean
    duration. All other speakers are assigned to `train`. Durations may be in any unit.
    """
    splits, total_duration = dict(fixed_splits), sum(durations_by_speaker.values())
    for split in ("test", "validation"):
        held_out_duration = sum(
            duration
            for speaker, duration in durations_by_speaker.items()
            if splits.get(speaker) == split
        )
        unassigned_speakers = sorted(
            (
                speaker
                for speaker in durations_by_speaker
                if speaker not in splits and durations_by_speaker[speaker]
            ),
            key=compute_fingerprint,
        )
        # Speakers with little audio come first, so that a large corpus holds out many speakers.
        unassigned_speakers.sort(
            key=lambda speaker: (
                durations_by_speaker[speaker] > total_duration * TARGET_HELD_OUT_RATIO / 10
            )
        )
        for speaker in unassigned_speakers:
            if (
                held_out_duration < TARGET_HELD_OUT_RATIO * total_duration
                and held_out_duration + durations_by_speaker[speaker]
                <= MAX_HELD_OUT_RATIO * total_duration
            ):
                splits[speaker] = split
                held_out_duration += durations_by_speaker[speaker]
        shortest_speaker = min(
            unassigned_speakers, key=durations_by_speaker.__getitem__, default=None
        )
        if (
            not held_out_duration
            and shortest_speaker
            and durations_by_speaker[shortest_speaker]
            <= min(
                MAX_SINGLE_SPEAKER_RATIO * total_duration,
                total_duration / len(durations_by_speaker),
            )
        ):
            splits[shortest_speaker] = split
    return dict(sorted((dict.fromkeys(durations_by_speaker, "train") | splits).items()))
