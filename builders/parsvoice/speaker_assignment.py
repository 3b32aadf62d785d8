"""Assigns global speaker ids and splits to the local speakers of all books."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from builders.audio.span import Samples
from builders.parsvoice.catalog import UNKNOWN_NARRATOR, Book
from builders.parsvoice.settings import BookSettings
from builders.pipeline.speaker_splits import assign_speaker_splits
from builders.speakers.calibration import SimilarityStatistics
from builders.speakers.global_clustering import SpeakerTable
from builders.speakers.identification import identify_global_speakers
from builders.speakers.local_clustering import Labels, LocalSpeakers
from builders.speakers.narrators import format_narrator_notes, merge_by_narrator
from builders.speech.embedders import Calibration


@dataclass(frozen=True)
class ClipSpeakers:
    """The global speaker id and its confidence for each clip of one book."""

    ids: Labels  # per clip
    confidences: Samples


NO_SPEAKERS = ClipSpeakers(np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(frozen=True)
class HeldOutSpeakers:
    """The speakers of `validation` and `test`, with which unidentified clips are compared."""

    centroids: Samples
    splits: Sequence[str]
    calibration: Calibration


@dataclass(frozen=True)
class SpeakerAssignment:
    """The result of speaker identification over all books."""

    speaker_table: SpeakerTable
    clip_speakers_by_book: dict[Book, ClipSpeakers]
    calibration: Calibration
    narrators: dict[str, str]  # normalised name, by book id
    notes: list[str]

    def assign_splits(
        self, speaker_seconds: Mapping[int, float], fixed_splits: Mapping[str, str]
    ) -> dict[str, str]:
        """Return the split of each speaker in `speaker_seconds`, preserving `fixed_splits`."""
        return assign_speaker_splits(
            self.speaker_table, self.narrators, speaker_seconds, fixed_splits, self.calibration
        )

    def get_held_out_speakers(self, splits: Mapping[str, str]) -> HeldOutSpeakers:
        """Return the speakers that `splits` does not assign to `train`."""
        centroids = self.speaker_table.compute_global_centroids(self.calibration)
        speaker_ids = [
            int(speaker_key)
            for speaker_key, split in splits.items()
            if split != "train" and int(speaker_key) < len(centroids)
        ]
        return HeldOutSpeakers(
            centroids[speaker_ids],
            [splits[str(speaker_id)] for speaker_id in speaker_ids],
            self.calibration,
        )


def identify_speakers(
    local_speakers: Mapping[Book, LocalSpeakers | None],
    similarity_statistics: Sequence[SimilarityStatistics],
    calibration: Calibration,
    previous_table: SpeakerTable | None,
    settings: BookSettings,
) -> SpeakerAssignment:
    """Cluster the `local_speakers` of all books into global speakers.

    Unless `settings` fixes the merge threshold, it is estimated from `similarity_statistics` and
    `calibration`. The ids in `previous_table` are preserved.
    """
    speakers_by_book = {book: speakers for book, speakers in local_speakers.items() if speakers}
    language = settings.language_rules
    narrators = {
        book.id: language.compute_phonetic_key(language.normalize_text(book.narrator))
        for book in local_speakers
        if book.narrator.casefold() != UNKNOWN_NARRATOR
    }

    def assign_ids(
        table: SpeakerTable, previous_table: SpeakerTable | None, calibration: Calibration
    ) -> SpeakerTable:
        table = settings.preset.assign_speaker_ids(table, previous_table, calibration)
        if not settings.preset.uses_auxiliary_data:
            return table
        return merge_by_narrator(table, narrators, calibration)

    result = identify_global_speakers(
        {book.id: speakers for book, speakers in speakers_by_book.items()},
        similarity_statistics,
        calibration,
        previous_table,
        settings.embedding_space,
        settings.fixed_merge_threshold,
        assign_ids,
    )
    notes = format_narrator_notes(
        result.speaker_table,
        narrators,
        {book.id: f"{book.title} ({book.narrator})" for book in local_speakers},
    )
    clip_speakers_by_book = {
        book: ClipSpeakers(result.clip_ids_by_group[book.id], speakers.confidences)
        for book, speakers in speakers_by_book.items()
    }
    return SpeakerAssignment(
        result.speaker_table, clip_speakers_by_book, result.calibration, narrators, notes
    )
