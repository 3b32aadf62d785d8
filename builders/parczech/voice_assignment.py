"""Gives unlabelled speech an id by voice, and finds speech whose voice does not fit its label."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from builders.audio.span import Samples, Span
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.errors import format_count
from builders.execution.parallel import map_parallel
from builders.execution.tasks import Task
from builders.parczech.recording_pair import RecordingPair
from builders.pipeline.speaker_splits import find_similar_speakers
from builders.speakers.calibration import SimilarityStatistics, estimate_calibration
from builders.speakers.global_clustering import (
    SpeakerTable,
    assign_speaker_ids,
    cluster_with_min_duration,
)
from builders.speakers.identification import GlobalSpeakers, identify_global_speakers
from builders.speakers.labels import UNIDENTIFIED
from builders.speakers.local_clustering import LocalSpeakers, apply_duration_correction
from builders.speakers.utterances import (
    Utterance,
    cluster_utterances,
    compute_similarity_statistics,
)
from builders.speech.embedders import Calibration
from builders.text.speaker_names import find_label_recording
from builders.text.transcript import UNKNOWN_SPEAKER


@dataclass(frozen=True)
class RecordingVoices:
    """The speaker of each utterance of one recording, and whether its voice fits its label."""

    spans: list[Span]
    speakers: list[str]
    label_match_flags: list[bool]
    renamed_labels: dict[str, str]  # the voice id of each recording-local label that has one

    def _find_indices(self, span: Span) -> range:
        return range(
            bisect_left(self.spans, span.start, key=lambda utterance: utterance.end),
            bisect_right(self.spans, span.end, key=lambda utterance: utterance.start),
        )

    def find_speaker(self, label: str, span: Span | None) -> str:
        """Return the speaker of `span`, which the transcript assigns to `label`."""
        if label != UNKNOWN_SPEAKER or not span:
            return self.renamed_labels.get(label, label)
        speakers = {self.speakers[index] for index in self._find_indices(span)}
        return speakers.pop() if len(speakers) == 1 else UNKNOWN_SPEAKER

    def matches_label(self, span: Span) -> bool:
        """Return whether no utterance in `span` has another voice than its label."""
        return all(self.label_match_flags[index] for index in self._find_indices(span))


@dataclass(frozen=True)
class VoiceAssignment:
    """The result of speaker identification over all recordings."""

    voices_by_recording: dict[str, RecordingVoices]
    speaker_table: SpeakerTable
    linked_speakers: list[tuple[str, str]]  # pairs that may be one person, and so share a split


@dataclass(frozen=True)
class _StoredUtterances:
    """The field of `ProcessedPair` that is decoded here; the name must match."""

    utterances: list[Utterance]


@dataclass(frozen=True)
class _ClusteredRecording:
    spans: list[Span]
    labels: list[str]  # the transcript's speaker of each utterance
    seconds: list[float]
    local_speakers: LocalSpeakers


def _format_voice_id(speaker_id: int) -> str:
    return UNKNOWN_SPEAKER if speaker_id == UNIDENTIFIED else f"voice-{speaker_id}"


def _get_group_id(recording_name: str) -> str:
    return compute_fingerprint(recording_name)[:12]


def _compute_statistics(work_directory: WorkDirectory, key: str) -> SimilarityStatistics:
    return compute_similarity_statistics(
        work_directory.load_result(key, _StoredUtterances).utterances
    )


def _cluster_recording(
    work_directory: WorkDirectory, key: str, calibration: Calibration
) -> _ClusteredRecording | None:
    if not (utterances := work_directory.load_result(key, _StoredUtterances).utterances):
        return None
    return _ClusteredRecording(
        [utterance.span for utterance in utterances],
        [utterance.speaker for utterance in utterances],
        [utterance.speech_seconds for utterance in utterances],
        cluster_utterances(utterances, calibration),
    )


def _find_dominant_ids(
    recordings: Mapping[str, _ClusteredRecording], speakers: GlobalSpeakers
) -> dict[str, int]:
    """Return the speaker id with the most speech under each label of `recordings`."""
    seconds_by_label: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for name, recording in recordings.items():
        speaker_ids = speakers.clip_ids_by_group[_get_group_id(name)].tolist()
        for label, speaker_id, seconds in zip(
            recording.labels, speaker_ids, recording.seconds, strict=True
        ):
            if label != UNKNOWN_SPEAKER and speaker_id != UNIDENTIFIED:
                seconds_by_label[label][speaker_id] += seconds
    return {
        label: max(seconds_by_id, key=seconds_by_id.__getitem__)
        for label, seconds_by_id in seconds_by_label.items()
    }


def _assign_recording_voices(
    name: str,
    recording: _ClusteredRecording,
    speakers: GlobalSpeakers,
    dominant_ids: Mapping[str, int],
    global_centroids: Samples,
) -> RecordingVoices:
    calibration, local_speakers = speakers.calibration, recording.local_speakers
    speaker_ids = speakers.clip_ids_by_group[_get_group_id(name)].tolist()
    centroids = apply_duration_correction(
        local_speakers.centroids, local_speakers.seconds, calibration
    )
    ids_by_label = {
        label: dominant_ids[label] for label in recording.labels if label in dominant_ids
    }
    label_counts_by_id, present_ids = Counter(ids_by_label.values()), set(speaker_ids)
    # Two labels with one voice may be two people with similar voices, so they stay separate.
    renamed_labels = {
        label: _format_voice_id(speaker_id)
        for label, speaker_id in ids_by_label.items()
        if find_label_recording(label) == name and label_counts_by_id[speaker_id] == 1
    }

    def matches_label(label: str, speaker_id: int, cluster: int) -> bool:
        label_id = ids_by_label.get(label, speaker_id)
        if label_id == speaker_id or cluster == UNIDENTIFIED:
            return True
        if speaker_id in label_counts_by_id and label_id in present_ids:
            return False  # the voice of another label, under the same recording conditions
        similarity = np.dot(centroids[cluster], global_centroids[label_id])
        return bool(similarity >= calibration.local_merge_threshold - calibration.similarity_margin)

    return RecordingVoices(
        recording.spans,
        [
            _format_voice_id(speaker_id) if label == UNKNOWN_SPEAKER else UNKNOWN_SPEAKER
            for label, speaker_id in zip(recording.labels, speaker_ids, strict=True)
        ],
        list(
            map(
                matches_label,
                recording.labels,
                speaker_ids,
                local_speakers.labels.tolist(),
                strict=True,
            )
        ),
        renamed_labels,
    )


def describe_mismatches(assignment: VoiceAssignment) -> list[str]:
    """Return a summary line on the sentences in `assignment` whose voice misfits their label."""
    mismatch_count = sum(
        voices.label_match_flags.count(False) for voices in assignment.voices_by_recording.values()
    )
    if not mismatch_count:
        return []
    return [
        f"The voice does not fit the speaker label in {format_count(mismatch_count, 'sentence')}; "
        "`voice_matches_label` is false for them in `segmented-all`."
    ]


def assign_voices(
    work_directory: WorkDirectory,
    tasks: Sequence[Task[RecordingPair]],
    calibration: Calibration | None,
    embedding_space: str,
    previous_table: SpeakerTable | None,
) -> VoiceAssignment:
    """Cluster the cached utterances of `tasks`, preserving the ids in `previous_table`.

    If `calibration` is None, it is estimated from the utterances.
    """
    tasks = sorted(tasks, key=lambda task: task.job.name)
    arguments = [(work_directory, task.key) for task in tasks]
    calibration = calibration or estimate_calibration(
        list(map_parallel(_compute_statistics, arguments, len(tasks)))
    )
    results = map_parallel(
        _cluster_recording, [(*pair, calibration) for pair in arguments], len(tasks)
    )
    recordings = {
        task.job.name: result for task, result in zip(tasks, results, strict=True) if result
    }
    speakers = identify_global_speakers(
        {_get_group_id(name): recording.local_speakers for name, recording in recordings.items()},
        [],
        calibration,
        previous_table,
        embedding_space,
        None,
        partial(assign_speaker_ids, cluster_speakers=cluster_with_min_duration),
    )
    dominant_ids = _find_dominant_ids(recordings, speakers)
    centroids = speakers.speaker_table.compute_global_centroids(speakers.calibration)
    voices_by_recording = {
        name: _assign_recording_voices(name, recording, speakers, dominant_ids, centroids)
        for name, recording in recordings.items()
    }
    published_ids = {
        speaker
        for voices in voices_by_recording.values()
        for speaker in (*voices.speakers, *voices.renamed_labels.values())
    }
    # Similarity links only unnamed voices: different names are evidence of different people.
    similar_pairs = (
        (_format_voice_id(first_id), _format_voice_id(second_id))
        for first_id, second_id in find_similar_speakers(centroids, speakers.calibration)
    )
    return VoiceAssignment(
        voices_by_recording,
        speakers.speaker_table,
        [
            *((label, _format_voice_id(speaker_id)) for label, speaker_id in dominant_ids.items()),
            *(pair for pair in similar_pairs if not published_ids.isdisjoint(pair)),
        ],
    )
