"""Detects announcements that recur at the start or end of files, and duplicate recordings."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from builders.audio.span import SAMPLE_RATE
from builders.parsvoice.clips import Clip
from builders.text.words import strip_punctuation

# The length of the head and of the tail of a file, each limited to half of its duration.
MAX_EDGE_SECONDS = 60
NGRAM_WORDS, CREDIT_PREFIX_WORDS = 3, 2
# A short credit is identified by its prefix alone, such as "Read by".
MAX_SHORT_CREDIT_WORDS = 14
# The fraction of the files of a book, or of the corpus, in which an n-gram must recur.
MIN_BOOK_FILE_FRACTION, MIN_CORPUS_FILE_FRACTION = 0.3, 0.02
# The ratio of an n-gram's file count in the edge clips to that in the middle clips.
MIN_EDGE_TO_MIDDLE_RATIO = 3
MAX_GAP_CLIPS = 2  # non-recurring clips inside an announcement, such as a title
COPY_PREFIX_WORDS, MAX_COPY_DRIFT_SECONDS = 5, 0.1
# 60% of a file's clips also suffice. A rehearsed announcement can match in three clips.
MIN_COPIED_CLIPS = 5
MAX_COMPARED_OCCURRENCES = 4  # preceding occurrences of a prefix

NormalizedWords = list[str]


def _hash_words(words: Iterable[str]) -> int:
    text = " ".join(words).encode()
    return zlib.crc32(text) << 31 ^ zlib.adler32(text)


def _hash_ngrams(words: NormalizedWords, ngram_size: int) -> list[int]:
    return [
        _hash_words(words[index : index + ngram_size])
        for index in range(len(words) - ngram_size + 1)
    ]


def _compute_median_file_count(
    words: NormalizedWords, ngram_size: int, file_counts: Mapping[int, int]
) -> int:
    """Return the median over `words` of the maximum file count of the n-grams that contain each."""
    ngram_counts = [
        file_counts.get(ngram_hash, 1) for ngram_hash in _hash_ngrams(words, ngram_size)
    ]
    word_counts = [
        max(ngram_counts[max(0, index - ngram_size + 1) : index + 1], default=1)
        for index in range(len(words))
    ]
    return sorted(word_counts)[len(words) // 2] if words else 1


def _hash_credit_prefix(words: NormalizedWords) -> int:
    return _hash_words(["^", *words[:CREDIT_PREFIX_WORDS]])


@dataclass(frozen=True)
class TranscriptSignature:
    """The features of one file for duplicate detection. Its size is linear in the clip count."""

    head_clips: list[tuple[int, NormalizedWords]]  # clip index and words, from the edge inwards
    tail_clips: list[tuple[int, NormalizedWords]]
    middle_clips: list[NormalizedWords]  # at most as many clips as the head and tail together
    prefix_hashes: np.ndarray  # per clip, the hash of `COPY_PREFIX_WORDS` words; 0 if shorter
    anchor_seconds: np.ndarray  # per clip, the start time of its second word; 0 if unknown

    @property
    def edge_clips(self) -> list[NormalizedWords]:
        """The words of each clip in `head_clips` and `tail_clips`."""
        return [words for _, words in (*self.head_clips, *self.tail_clips)]

    @classmethod
    def from_clips(cls, clips: Sequence[Clip], duration_seconds: float) -> TranscriptSignature:
        """Create the signature of a file of `duration_seconds` from its `clips`."""
        clip_words = [
            [strip_punctuation(word).casefold() for word in clip.raw_text.split()] for clip in clips
        ]
        edge_samples = min(MAX_EDGE_SECONDS, duration_seconds / 2) * SAMPLE_RATE
        head_indices = [
            index for index, clip in enumerate(clips) if clip.span.middle < edge_samples
        ]
        tail_indices = [
            index
            for index, clip in enumerate(clips)
            if clip.span.middle >= duration_seconds * SAMPLE_RATE - edge_samples
        ]
        anchor_spans = [(clip.hypothesis.word_spans[1:] or [None])[0] for clip in clips]
        return cls(
            [(index, clip_words[index]) for index in head_indices],
            [(index, clip_words[index]) for index in reversed(tail_indices)],
            clip_words[len(head_indices) : len(clips) - len(tail_indices)][
                : len(head_indices) + len(tail_indices)
            ],
            np.array(
                [
                    _hash_words(words[:COPY_PREFIX_WORDS]) * (len(words) >= COPY_PREFIX_WORDS)
                    for words in clip_words
                ],
                np.int64,
            ),
            np.array(
                [span.start / SAMPLE_RATE if span else 0 for span in anchor_spans], np.float32
            ),
        )


def _count_ngram_files(files: Iterable[Iterable[NormalizedWords]], ngram_size: int) -> Counter[int]:
    """Return the number of `files` that contain each n-gram hash and each prefix hash."""
    file_counts = Counter[int]()
    for clips in files:
        file_counts.update(
            {
                ngram_hash
                for words in clips
                for ngram_hash in (_hash_credit_prefix(words), *_hash_ngrams(words, ngram_size))
            }
        )
    return file_counts


class _AnnouncementDetector:
    """Detects n-grams that recur at the start or end of files and are rare elsewhere."""

    def __init__(self, signatures: Sequence[TranscriptSignature], min_file_fraction: float) -> None:
        edge_counts = _count_ngram_files(
            (signature.edge_clips for signature in signatures), NGRAM_WORDS
        )
        middle_counts, min_file_count = (
            _count_ngram_files((signature.middle_clips for signature in signatures), NGRAM_WORDS),
            max(2, min_file_fraction * len(signatures)),
        )
        self.edge_counts = {
            ngram_hash: file_count
            for ngram_hash, file_count in edge_counts.items()
            if file_count
            >= max(min_file_count, MIN_EDGE_TO_MIDDLE_RATIO * middle_counts[ngram_hash])
        }
        self.bigram_counts = _count_ngram_files(
            ([*signature.edge_clips, *signature.middle_clips] for signature in signatures), 2
        )
        self.baseline_count = self._compute_baseline_count(
            [
                words
                for signature in signatures
                for words in (*signature.edge_clips, *signature.middle_clips)
            ],
            1 / 2,
        )

    def _compute_baseline_count(self, clips: Sequence[NormalizedWords], quantile: float) -> int:
        """Return the `quantile` of the median bigram file counts of `clips`, weighted by length.

        If several narrators read the same text, all of it recurs, so an announcement must exceed
        this baseline.
        """
        clip_counts = [_compute_median_file_count(words, 2, self.bigram_counts) for words in clips]
        word_counts = [
            file_count for file_count, words in zip(clip_counts, clips, strict=True) for _ in words
        ]
        return int(np.quantile(word_counts, quantile)) if len(word_counts) else 1

    def find_clip_indices(self, signature: TranscriptSignature) -> Iterator[int]:
        """Yield the indices of the announcement clips in the file with `signature`."""
        min_file_count = 2 * max(
            self.baseline_count,
            self._compute_baseline_count([*signature.edge_clips, *signature.middle_clips], 1 / 4),
        )
        for edge_clips in signature.head_clips, signature.tail_clips:
            stop = 0
            for position, (_, words) in enumerate(edge_clips):
                if position > stop + MAX_GAP_CLIPS:
                    break
                has_recurring_prefix = (
                    self.edge_counts.get(_hash_credit_prefix(words), 1) >= min_file_count
                )
                is_credit = (
                    has_recurring_prefix
                    and len(words) <= MAX_SHORT_CREDIT_WORDS
                    and position <= stop + (not stop)
                )
                if (
                    is_credit
                    or _compute_median_file_count(words, NGRAM_WORDS, self.edge_counts)
                    >= min_file_count
                ):
                    stop = position + 1
            yield from (index for index, _ in edge_clips[:stop])


def find_announcements(
    signatures_by_book: Sequence[Sequence[TranscriptSignature]],
) -> list[set[int]]:
    """Return the indices of the announcement clips of each file in `signatures_by_book`.

    An announcement extends from the start or end of the file to the innermost recurring clip.
    """
    corpus_detector = _AnnouncementDetector(
        [signature for book_signatures in signatures_by_book for signature in book_signatures],
        MIN_CORPUS_FILE_FRACTION,
    )
    announcement_indices = []
    for book_signatures in signatures_by_book:
        book_detector = _AnnouncementDetector(book_signatures, MIN_BOOK_FILE_FRACTION)
        announcement_indices += [
            {
                *corpus_detector.find_clip_indices(signature),
                *book_detector.find_clip_indices(signature),
            }
            for signature in book_signatures
        ]
    return announcement_indices


def find_copies(signatures: Sequence[TranscriptSignature]) -> list[set[int]]:
    """Return, for each of `signatures`, the indices of the clips that duplicate a preceding file.

    Duplicates have the same first `COPY_PREFIX_WORDS` words at a constant time offset.
    """
    occurrences: dict[int, list[tuple[int, float]]] = defaultdict(list)
    prefix_hashes, occurrence_counts = np.unique(
        np.concatenate([signature.prefix_hashes for signature in signatures]), return_counts=True
    )
    repeated_hashes = prefix_hashes[(occurrence_counts > 1) & (prefix_hashes != 0)]
    copied_indices = []
    for file_index, signature in enumerate(signatures):
        offsets_by_file: dict[int, list[tuple[float, int]]] = defaultdict(list)
        insertion_indices = np.searchsorted(repeated_hashes, signature.prefix_hashes)
        for clip_index in np.flatnonzero(
            np.append(repeated_hashes, -1)[insertion_indices] == signature.prefix_hashes
        ).tolist():
            previous_occurrences, start_seconds = (
                occurrences[int(signature.prefix_hashes[clip_index])],
                float(signature.anchor_seconds[clip_index]),
            )
            for previous_file_index, previous_start_seconds in previous_occurrences:
                if previous_file_index != file_index:
                    offsets_by_file[previous_file_index].append(
                        (start_seconds - previous_start_seconds, clip_index)
                    )
            if len(previous_occurrences) < MAX_COMPARED_OCCURRENCES:
                previous_occurrences.append((file_index, start_seconds))
        copied_indices.append(
            {
                clip_index
                for offsets in offsets_by_file.values()
                for clip_index in _find_copied_clips(offsets, len(insertion_indices))
            }
        )
    return copied_indices


def _find_copied_clips(offsets: list[tuple[float, int]], clip_count: int) -> Iterator[int]:
    """Yield the clip indices from the first to the last of each group with a similar time offset.

    `offsets` contains (seconds, clip index) pairs. A group with too few clips (`MIN_COPIED_CLIPS`),
    or with less than a quarter of the clips in its range, is ignored. If a group spans more than
    half of `clip_count`, all indices of the file are yielded.
    """
    offsets.sort()
    start = 0
    for stop in range(1, len(offsets) + 1):
        if (
            stop == len(offsets)
            or offsets[stop][0] - offsets[start][0] > 2 * MAX_COPY_DRIFT_SECONDS
        ):
            clip_indices = sorted(index for _, index in offsets[start:stop])
            clip_range = range(clip_indices[0], clip_indices[-1] + 1)
            if len(clip_indices) >= max(
                2, min(MIN_COPIED_CLIPS, 0.6 * clip_count), len(clip_range) / 4
            ):
                yield from range(clip_count) if len(clip_range) > clip_count / 2 else clip_range
            start = stop
