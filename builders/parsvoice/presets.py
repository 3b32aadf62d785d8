"""The presets, each of which defines thresholds and methods of segmentation and clustering."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from builders.audio.span import Samples
from builders.parsvoice import pause_segmentation
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.clips import CandidateClip
from builders.parsvoice.thresholds import DEFAULT_THRESHOLDS, PAPER_THRESHOLDS
from builders.speakers import global_clustering, local_clustering
from builders.speakers.global_clustering import SpeakerTable
from builders.speakers.local_clustering import Labels, LocalSpeakers
from builders.speech.embedders import Calibration


class Preset(Protocol):
    """The thresholds and methods that `--preset` selects."""

    name: str
    thresholds: Mapping[str, object]
    # Whether to use the reference texts, the narrator names, the recogniser's likelihoods and a
    # merge threshold calibrated on the corpus.
    uses_auxiliary_data: bool

    def find_clips(self, context: ChapterContext) -> Iterable[CandidateClip]:
        """Return the candidate clips of the chapter in `context`."""

    def find_local_speakers(
        self,
        embeddings: Samples,
        seconds: Samples,
        quality_levels: Labels,
        calibration: Calibration,
    ) -> LocalSpeakers:
        """Cluster the clips of one book by their `embeddings`, `seconds` and `quality_levels`."""

    def assign_speaker_ids(
        self,
        speaker_table: SpeakerTable,
        previous_table: SpeakerTable | None,
        calibration: Calibration,
    ) -> SpeakerTable:
        """Return `speaker_table` with global ids, preserving those in `previous_table`."""


class DefaultPreset:
    """Pause-based segmentation and calibrated speaker clustering."""

    name, uses_auxiliary_data = "default", True
    thresholds: Mapping[str, object] = DEFAULT_THRESHOLDS

    def find_clips(self, context: ChapterContext) -> Iterable[CandidateClip]:
        """Return the sentence clips of the chapter in `context`, split at pauses."""
        return pause_segmentation.find_clips(context)

    def find_local_speakers(
        self,
        embeddings: Samples,
        seconds: Samples,
        quality_levels: Labels,
        calibration: Calibration,
    ) -> LocalSpeakers:
        """Cluster `embeddings`, preferring clips with high `quality_levels` and `seconds`."""
        return local_clustering.find_local_speakers(
            embeddings, seconds, quality_levels, calibration
        )

    def assign_speaker_ids(
        self,
        speaker_table: SpeakerTable,
        previous_table: SpeakerTable | None,
        calibration: Calibration,
    ) -> SpeakerTable:
        """Assign ids to `speaker_table`, requiring a minimum speech duration for a new id."""
        return global_clustering.assign_speaker_ids(
            speaker_table, previous_table, calibration, global_clustering.cluster_with_min_duration
        )


class PaperPreset:
    """The paper's methods. Their modules are imported lazily, as their dependencies load slowly."""

    name, uses_auxiliary_data = "paper", False
    thresholds: Mapping[str, object] = PAPER_THRESHOLDS

    def find_clips(self, context: ChapterContext) -> Iterable[CandidateClip]:
        """Return the clips of the chapter in `context`, by the paper's VAD and trimming."""
        from builders.parsvoice.paper import PaperSegmenter

        return PaperSegmenter(context).iter_clips()

    def find_local_speakers(
        self,
        embeddings: Samples,
        seconds: Samples,
        quality_levels: Labels,
        calibration: Calibration,
    ) -> LocalSpeakers:
        """Cluster `embeddings` with the paper's ensemble, which ignores the other arguments."""
        from builders.speakers import paper

        return paper.find_local_speakers(embeddings)

    def assign_speaker_ids(
        self,
        speaker_table: SpeakerTable,
        previous_table: SpeakerTable | None,
        calibration: Calibration,
    ) -> SpeakerTable:
        """Assign ids to `speaker_table` by cosine similarity without duration correction."""
        from builders.speakers import paper

        uncorrected_calibration = replace(calibration, noise_equivalent_seconds=0.0)
        return global_clustering.assign_speaker_ids(
            speaker_table, previous_table, uncorrected_calibration, paper.cluster_with_min_clips
        )


PRESETS: tuple[Preset, ...] = (DefaultPreset(), PaperPreset())
