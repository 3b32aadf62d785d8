"""Assigns whole recordings to splits, for a corpus with too few speakers to hold any out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from builders.pipeline.splits import RECORDING_SPLIT_SOURCE, assign_splits
from builders.release.write.directory import ReleaseContents
from builders.release.write.shards import RecordingRows

SPEAKER_SPLIT_PLACEHOLDER = "by recording"  # the split of every speaker in the index


def assign_recording_splits(
    seconds_by_recording: Mapping[str, float], fixed_splits: Mapping[str, str]
) -> dict[str, str]:
    """Return the split of each recording in `seconds_by_recording`, preserving `fixed_splits`.

    An empty held-out split receives the shortest new recording, unless that is the last one for
    `train`. `assign_splits` then adds more.
    """
    splits = dict(fixed_splits)
    used_names = [name for name, seconds in seconds_by_recording.items() if seconds]
    for split in ("test", "validation"):
        train_names = [name for name in used_names if splits.get(name, "train") == "train"]
        new_names = [name for name in train_names if name not in fixed_splits]
        if new_names and len(train_names) > 1 and split not in map(splits.get, used_names):
            splits[min(new_names, key=lambda name: (seconds_by_recording[name], name))] = split
    return assign_splits(seconds_by_recording, splits)


def _generate_moved_rows(
    generate_rows: Callable[[], Iterable[RecordingRows]], held_out_splits: Mapping[str, str]
) -> Iterator[RecordingRows]:
    for recording in generate_rows():
        split = held_out_splits.get(recording.audio_digest, "train")
        yield replace(
            recording, rows={(config, split): rows for (config, _), rows in recording.rows.items()}
        )


def split_by_recording(
    contents: ReleaseContents, config: str, fixed_splits: Mapping[str, str]
) -> ReleaseContents:
    """Return `contents`, whose rows are all in `train`, with one split for each recording.

    Durations are those of `config`. The recordings in `fixed_splits` keep their splits.
    """
    splits = assign_recording_splits(
        {
            report.name: report.seconds_kept.get(config, 0.0)
            for report in contents.recording_reports
        },
        fixed_splits,
    )
    held_out_splits = {
        digest: splits[name]
        for name, digest in contents.audio_digests.items()
        if splits[name] != "train"
    }
    provenance = replace(
        contents.provenance,
        speaker_splits=dict.fromkeys(contents.provenance.speaker_splits, SPEAKER_SPLIT_PLACEHOLDER),
        split_source=RECORDING_SPLIT_SOURCE,
        recording_splits=splits,
    )
    groups = {
        name: partial(_generate_moved_rows, generate_rows, held_out_splits)
        for name, generate_rows in contents.groups.items()
    }
    return replace(contents, provenance=provenance, groups=groups)
