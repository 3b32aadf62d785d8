"""Assigns splits to speakers that were identified by embedding clustering."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from builders.audio.span import Samples
from builders.pipeline.splits import assign_splits, assign_splits_ignoring_case
from builders.speakers.global_clustering import SIMILARITY_BATCH_SIZE, SpeakerTable
from builders.speakers.local_clustering import Labels
from builders.speech.embedders import Calibration


def _find_connected_components(node_count: int, edges: Iterable[tuple[int, int]]) -> Labels:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edge_array = np.array(list(edges), np.int64).reshape(-1, 2)
    return np.asarray(
        connected_components(
            coo_array((np.ones(len(edge_array)), edge_array.T), (node_count, node_count))
        )[1]
    )


def find_similar_speakers(centroids: Samples, calibration: Calibration) -> list[tuple[int, int]]:
    """Return the index pairs of `centroids` that may be one speaker under `calibration`."""
    edges: list[tuple[int, int]] = []
    for start in range(0, len(centroids), SIMILARITY_BATCH_SIZE):
        row_indices, column_indices = np.nonzero(
            centroids[start : start + SIMILARITY_BATCH_SIZE] @ centroids.T
            >= calibration.global_merge_threshold - calibration.similarity_margin
        )
        edges += zip((row_indices + start).tolist(), column_indices.tolist(), strict=True)
    return edges


def assign_linked_splits(
    seconds_by_speaker: Mapping[str, float],
    linked_speakers: Sequence[tuple[str, str]],
    fixed_splits: Mapping[str, str],
    is_automatic: bool,
) -> dict[str, str]:
    """Return `assign_splits_ignoring_case` with one split for each pair in `linked_speakers`.

    A pair may name a speaker that is not in `seconds_by_speaker`. The entries of `fixed_splits` are
    preserved even if they are linked. `is_automatic` allows new held-out speakers.
    """
    if not linked_speakers:
        return assign_splits_ignoring_case(seconds_by_speaker, fixed_splits, is_automatic)
    names = [*seconds_by_speaker, *fixed_splits]
    keys = sorted({name.casefold() for name in chain(names, *linked_speakers)})
    indices = {key: index for index, key in enumerate(keys)}
    components = _find_connected_components(
        len(keys),
        (
            (indices[first.casefold()], indices[second.casefold()])
            for first, second in linked_speakers
        ),
    )
    first_indices = np.unique(components, return_index=True)[1]
    representatives = {
        name: keys[first_indices[components[indices[name.casefold()]]]] for name in names
    }
    seconds_by_component: dict[str, float] = defaultdict(float)
    for speaker, seconds in seconds_by_speaker.items():
        seconds_by_component[representatives[speaker]] += seconds
    # If a link connects two splits, its new speakers must not be assigned to `train`.
    sorted_splits = sorted(fixed_splits.items(), key=lambda item: item[1] != "train")
    splits = assign_splits_ignoring_case(
        seconds_by_component,
        {representatives[speaker]: split for speaker, split in sorted_splits},
        is_automatic,
    )
    fixed_splits_by_key = {name.casefold(): split for name, split in reversed(sorted_splits)}
    return {
        name: fixed_splits_by_key.get(name.casefold(), splits[representatives[name]])
        for name in sorted(names)
    }


def assign_speaker_splits(
    local_speakers: SpeakerTable,
    narrators_by_book: Mapping[str, str],
    seconds_by_speaker: Mapping[int, float],
    fixed_splits: Mapping[str, str],
    calibration: Calibration,
) -> dict[str, str]:
    """Return the split of each speaker in `seconds_by_speaker`, preserving `fixed_splits`.

    Speakers share a split if their centroids in `local_speakers` are similar under `calibration`,
    or if their books have the same narrator in `narrators_by_book`.
    """
    centroids = local_speakers.compute_global_centroids(calibration)
    edges = find_similar_speakers(centroids, calibration)
    speakers_by_narrator: dict[str, int] = {}
    for book, speaker in zip(
        local_speakers.books.tolist(), local_speakers.ids.tolist(), strict=True
    ):
        if speaker >= 0 and book in narrators_by_book:
            edges.append(
                (speaker, speakers_by_narrator.setdefault(narrators_by_book[book], speaker))
            )
    components_by_speaker = {
        speaker: str(component)
        for speaker, component in enumerate(_find_connected_components(len(centroids), edges))
    }
    milliseconds_by_component: Counter[str] = Counter()
    fixed_component_splits: dict[str, str] = {}
    for speaker, component in components_by_speaker.items():
        milliseconds_by_component[component] += round(seconds_by_speaker.get(speaker, 0.0) * 1000)
        # If a new book connects two splits, its new speakers must not be assigned to `train`.
        if (
            str(speaker) in fixed_splits
            and fixed_component_splits.get(component, "train") == "train"
        ):
            fixed_component_splits[component] = fixed_splits[str(speaker)]
    splits_by_component = assign_splits(milliseconds_by_component, fixed_component_splits)
    return {
        str(speaker): splits_by_component[components_by_speaker[speaker]]
        for speaker in sorted(seconds_by_speaker)
        if speaker >= 0
    } | dict(fixed_splits)
