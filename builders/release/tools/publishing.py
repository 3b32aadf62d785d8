"""Selects the part of a release to publish, and checks it against the published release."""

from dataclasses import replace

from builders.errors import InputError, format_count, format_list
from builders.release.index import Provenance, ReleaseIndex
from builders.release.read.reader import Query, ReleaseReader
from builders.release.schema import SPLITS, Corpus
from builders.release.write.directory import check_no_removal

DURATION_TOLERANCE_RATIO = 0.001  # relative difference between two decodes of the same recordings
UNPUBLISHED_AUDIO_REASON = "not in a published row"
OMITTED_TOTALS_NOTE = (
    "Word counts by stage and losses by reason are omitted, as they cover unpublished recordings."
)


def _has_user_transcripts(index: ReleaseIndex, corpus: Corpus) -> bool:
    prefix = corpus.user_transcripts_prefix
    return bool(prefix) and any(f"/{prefix}" in name for name in index.files)


def restrict_to_verified(index: ReleaseIndex, corpus: Corpus) -> ReleaseIndex:
    """Return `index` with only the verified configs of `corpus`.

    The unverified configs still contain words that users removed from their transcripts.
    """
    configs = {
        name: config
        for name, config in index.configs.items()
        if corpus.get_config(name).is_trainable
    }
    if not configs:
        raise InputError(
            "The release has no verified row; --include-unverified uploads the others."
        )
    file_names = {
        name
        for config in configs.values()
        for paths in (config.tables, *config.shards.values())
        for name in paths
    }
    return replace(
        index,
        configs=configs,
        files={
            name: stored_file for name, stored_file in index.files.items() if name in file_names
        },
        recordings_table=None,
        withheld=[name for name in index.configs if name not in configs],
    )


def _read_distinct_values(reader: ReleaseReader, index: ReleaseIndex, column: str) -> set[str]:
    """Return the values of `column` in all configs of `index`, as strings."""
    tables = (reader.read_table(Query(name, list(SPLITS), []), [column]) for name in index.configs)
    return {str(value) for table in tables for value in table[column].unique().to_pylist()}


def _restrict_totals(reader: ReleaseReader, recordings: set[str]) -> Provenance:
    """Return the provenance with totals of `recordings` only.

    Only durations are stored by recording, so the other totals are omitted.
    """
    provenance = reader.index.provenance
    if recordings == set(reader.index.recordings) or not reader.index.recordings_table:
        return replace(provenance, notes=[])
    rows = reader.read_recordings_table().to_pylist()
    seconds_in = 3600 * sum(row["hours"] for row in rows if row["recording"] in recordings)
    default_config = reader.index.configs.get(reader.corpus.configs[0].name)
    seconds_kept = (
        sum(counts.seconds for counts in default_config.counts.values()) if default_config else 0
    )
    return replace(
        provenance,
        seconds_in=round(seconds_in, 3),
        seconds_lost={UNPUBLISHED_AUDIO_REASON: round(max(0.0, seconds_in - seconds_kept), 3)},
        words={},
        notes=[OMITTED_TOTALS_NOTE],
    )


def create_published_index(reader: ReleaseReader) -> ReleaseIndex:
    """Return the index of `reader` for a default push.

    For user-supplied transcripts, the index has the verified configs, and describes only the
    recordings and speakers that have a row in them. Any other index is returned unchanged.
    """
    corpus = reader.corpus
    if not _has_user_transcripts(reader.index, corpus):
        return reader.index
    index = restrict_to_verified(reader.index, corpus)
    recordings = _read_distinct_values(reader, index, corpus.source_column)
    speakers = _read_distinct_values(reader, index, corpus.speaker_column)
    speaker_splits = {
        name: split for name, split in index.provenance.speaker_splits.items() if name in speakers
    }
    recording_splits = {
        name: split
        for name, split in index.provenance.recording_splits.items()
        if name in recordings
    }
    return replace(
        index,
        provenance=replace(
            _restrict_totals(reader, recordings),
            speaker_splits=speaker_splits,
            recording_splits=recording_splits,
        ),
        recordings=[name for name in index.recordings if name in recordings],
        audio_digests={
            name: digest for name, digest in index.audio_digests.items() if name in recordings
        },
    )


def describe_unpublished_names(index: ReleaseIndex, published_index: ReleaseIndex) -> str | None:
    """Format the counts of recordings and speakers in `index` but not in `published_index`.

    Return None if there are none.
    """
    names_by_noun = {
        "recording": set(index.recordings) - set(published_index.recordings),
        "speaker": index.provenance.speaker_splits.keys()
        - published_index.provenance.speaker_splits.keys(),
    }
    return (
        " and ".join(
            format_count(len(names), noun) for noun, names in names_by_noun.items() if names
        )
        or None
    )


def _find_changed_recordings(local_index: ReleaseIndex, remote_index: ReleaseIndex) -> list[str]:
    if remote_index.audio_digests and local_index.audio_digests:
        return [
            name
            for name, digest in remote_index.audio_digests.items()
            if local_index.audio_digests.get(name, digest) != digest
        ]
    # Without digests, only the total durations can be compared.
    total_durations = local_index.provenance.seconds_in, remote_index.provenance.seconds_in
    has_different_duration = (
        abs(total_durations[0] - total_durations[1]) > DURATION_TOLERANCE_RATIO * total_durations[1]
    )
    return (
        remote_index.recordings
        if has_different_duration and set(local_index.recordings) == set(remote_index.recordings)
        else []
    )


def check_safe_update(
    local_index: ReleaseIndex, remote_index: ReleaseIndex, repository: str
) -> None:
    """Raise `InputError` if `local_index` cannot safely replace `remote_index` in `repository`.

    An update is unsafe if it removes a recording, changes its audio or changes a split.
    """
    check_no_removal(remote_index, local_index.recordings, repository)
    if changed_recordings := _find_changed_recordings(local_index, remote_index):
        raise InputError(
            f"{repository} contains different audio under the same names ({format_list(changed_recordings, 3)}). "
            "Nothing was changed; pass --allow-removal to replace it."
        )
    local, remote = local_index.provenance, remote_index.provenance
    for noun, local_splits, remote_splits in (
        ("speaker", local.speaker_splits, remote.speaker_splits),
        ("recording", local.recording_splits, remote.recording_splits),
    ):
        if moves := [
            f"{name} from {remote_split} to {local_splits[name]}"
            for name, remote_split in remote_splits.items()
            if local_splits.get(name, remote_split) != remote_split
        ]:
            raise InputError(
                f"This would move {format_count(len(moves), noun)} of {repository} to another split "
                f"({format_list(moves, 3)}). Nothing was changed; build with --previous to keep the splits, "
                "or pass --allow-removal if that is intended."
            )
