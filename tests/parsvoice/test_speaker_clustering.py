"""Tests speaker threshold calibration on the corpus, and merging by narrator name."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from builders.speakers.calibration import (
    SimilarityStatistics,
    calibrate_merge_threshold,
    estimate_calibration,
)
from builders.speakers.global_clustering import (
    SpeakerTable,
    assign_speaker_ids,
    cluster_with_min_duration,
)
from builders.speakers.local_clustering import (
    compute_merge_similarities,
    find_local_speakers,
    normalize_embeddings,
)
from builders.speech.embedders import Calibration
from tests.corpora import read_config_rows, read_release_index
from tests.scripted import ScriptedEmbedder


@pytest.mark.parametrize("speaker_count", [1, 6])
@pytest.mark.parametrize(
    ("shared_scale", "session_scale", "noise_scale"),
    [(1.5, 0.3, 0.7), (0, 0.45, 0.7)],
    ids=["narrow", "wide"],
)
def test_thresholds_are_calibrated_for_any_embedding_model(
    speaker_count, shared_scale, session_scale, noise_scale
):
    """The cosine is 0.7 between speakers in the narrow model, 0.83 within one in the wide model."""
    rng = np.random.default_rng(speaker_count)

    def sample_unit_vectors(*shape):
        return normalize_embeddings(rng.normal(size=(*shape, 192)))

    speaker_vectors, seconds = (
        shared_scale * sample_unit_vectors() + sample_unit_vectors(speaker_count),
        np.full(40, 4, np.float32),
    )
    groups = [
        normalize_embeddings(
            speaker_vectors[index % speaker_count]
            + session_scale * sample_unit_vectors()
            + noise_scale * sample_unit_vectors(40)
        )
        for index in range(3 * speaker_count)
    ]
    similarity_statistics = [
        SimilarityStatistics.from_recordings([(embeddings, seconds)]) for embeddings in groups
    ]
    calibration = estimate_calibration(similarity_statistics)
    local_speakers = [
        find_local_speakers(embeddings, seconds, np.full(40, 2), calibration)
        for embeddings in groups
    ]
    assert all(set(speakers.labels) == {0} for speakers in local_speakers)
    centroids, speaker_seconds = (
        np.concatenate(arrays)
        for arrays in zip(
            *((speakers.centroids, speakers.seconds) for speakers in local_speakers), strict=True
        )
    )
    speaker_table = SpeakerTable(
        np.arange(len(groups)), centroids, speaker_seconds, np.zeros(len(groups), int), ""
    )
    calibration = calibrate_merge_threshold(
        calibration,
        similarity_statistics,
        compute_merge_similarities(speaker_table.scale_centroids(calibration)),
    )
    speaker_ids = assign_speaker_ids(
        speaker_table, None, calibration, cluster_with_min_duration
    ).ids
    assert adjusted_rand_score(np.arange(len(groups)) % speaker_count, speaker_ids) == 1
    assert local_speakers[0].confidences.min() < local_speakers[0].confidences.max() < 1


def test_dissimilar_recordings_in_one_group_lower_merge_threshold():
    prior, no_merges = Calibration(0.0, 0.87, 0.92, 0.06, 0.76), np.zeros(0)
    similarity_statistics = [SimilarityStatistics([], [(0.87, 99, 99)] * 5)]
    assert (
        calibrate_merge_threshold(prior, similarity_statistics, no_merges).global_merge_threshold
        < 0.87
    )
    assert calibrate_merge_threshold(prior, [], no_merges).global_merge_threshold > 0.9


class SimilarSpeakerEmbedder(ScriptedEmbedder):
    """An embedder in which speakers 0 and 1 have a cosine similarity of 0.85."""

    calibration = Calibration(0.01, 0.85, 0.9, 0.06, 0.78)

    def embed(self, clips):
        """Return the embeddings of `clips`, with speaker 1 rotated towards speaker 0."""
        mixing_matrix = np.eye(5, dtype=np.float32)
        mixing_matrix[1, :2] = 0.85, 0.527
        return normalize_embeddings(super().embed(clips) @ mixing_matrix)


def read_speaker_ids(library):
    """Return the set of speaker ids of each source file in the release of `library`."""
    return [set(speaker_ids) for speaker_ids in library.read_speaker_ids().values()]


def test_books_of_one_narrator_are_merged_unless_embeddings_are_dissimilar(library):
    for speaker in range(3):
        library.add(f"{speaker}/1.wav", speaker)
    catalog = library.root / "books/catalog.csv"
    catalog.write_text("title,narrator,audio_path\nOne,,0\nTwo,,1\nThree,,2\n")
    library.build(catalog, speaker_model=SimilarSpeakerEmbedder(), merge_threshold=0.9)
    assert len(set.union(*read_speaker_ids(library))) == 3
    catalog.write_text(catalog.read_text().replace(",,", ",Eva,"))
    summary = library.build(catalog, speaker_model=SimilarSpeakerEmbedder(), merge_threshold=0.9)
    assert (
        read_speaker_ids(library)[0] == read_speaker_ids(library)[1] != read_speaker_ids(library)[2]
    )
    assert "dissimilar speaker embeddings in" in str(summary) and "Three (Eva)" in str(summary)


def test_new_merge_threshold_reclusters_and_preserves_unaffected_ids(library):
    for speaker in range(3):
        library.add(f"{speaker}/1.wav", speaker)
    library.build(speaker_model=SimilarSpeakerEmbedder())
    first_ids, second_ids, third_ids = read_speaker_ids(library)
    library.build(speaker_model=SimilarSpeakerEmbedder(), merge_threshold=0.8)
    assert read_speaker_ids(library) in (
        [first_ids, first_ids, third_ids],
        [second_ids, second_ids, third_ids],
    )
    assert read_release_index(library.out).provenance.settings["merge_threshold"] == 0.8
    library.build(speaker_model=SimilarSpeakerEmbedder(), merge_threshold=0.95)
    assert (
        len(set.union(*read_speaker_ids(library))) == 3
        and read_speaker_ids(library)[2] == third_ids
    )


def test_build_succeeds_with_uncalibrated_model(library):
    class UncalibratedEmbedder(ScriptedEmbedder):
        calibration = None

    for name, speaker in ("a", 0), ("b", 1), ("c", 0):
        library.add(f"{name}/1.wav", speaker)
    library.build(speaker_model=UncalibratedEmbedder())
    assert (
        read_speaker_ids(library)[0] == read_speaker_ids(library)[2] != read_speaker_ids(library)[1]
        and len(read_config_rows(library.out, "tts")) == 12
    )
