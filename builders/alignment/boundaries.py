"""Finds clip boundaries between words. Word timestamps only assign pauses to word boundaries."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from builders.audio.loudness import Loudness
from builders.audio.span import FRAME_SAMPLES, Span, to_samples

PAUSE_MARGIN_SAMPLES = to_samples(0.15)  # silence kept at each end of a clip
MIN_INTERWORD_PAUSE_SAMPLES = to_samples(0.2)  # longer than any consonant closure
MAX_INTERNAL_PAUSE_SAMPLES = to_samples(3)  # no clip contains a longer pause
MAX_INTRAWORD_PAUSE_SAMPLES = to_samples(0.7)  # no word contains a longer pause
WORD_DECAY_RANGE_DB, WORD_DECAY_DB_PER_SECOND = 32.0, 25.0
MAX_TIMESTAMP_ERROR_SAMPLES = to_samples(0.2)
PUNCTUATION_BONUS_SAMPLES = to_samples(0.15)
MAX_LEADING_SPEECH_SAMPLES, MAX_TRAILING_SPEECH_SAMPLES = to_samples(0.2), to_samples(0.5)


@dataclass(frozen=True, slots=True)
class Boundary:
    """A sample `position` at which a clip can start or end."""

    position: int
    pause_samples: int  # length of the surrounding pause
    offset_samples: int = 0  # from that pause to the position that the timestamps predict
    has_unaligned_speech: bool = False  # between `position` and the boundary's word
    is_force_aligned: bool = False  # located by forced alignment, without a pause


@dataclass(frozen=True, slots=True)
class BoundaryLimits:
    """The criteria for `clean_cuts` in both corpora. Lengths are in samples."""

    min_pause_samples: int
    max_offset_samples: float = math.inf

    def is_safe(self, boundary: Boundary | None) -> bool:
        """Return whether `boundary` exists, has no unaligned speech, and is reliably located.

        A boundary that is not force-aligned must meet `min_pause_samples` and `max_offset_samples`.
        """
        if not boundary or boundary.has_unaligned_speech:
            return False
        return boundary.is_force_aligned or (
            boundary.pause_samples >= self.min_pause_samples
            and boundary.offset_samples <= self.max_offset_samples
        )


def _trim_masked_decay(pause: Span, loudness: Loudness) -> Span:
    """Return `pause` without its start, where noise masks the decay of the previous word."""
    frame_index = min(max(pause.start, 0) // FRAME_SAMPLES, len(loudness.levels) - 1)
    masked_db = max(
        0.0,
        WORD_DECAY_RANGE_DB
        - float(loudness.peak_levels[frame_index] - loudness.noise_floor[frame_index]),
    )
    masked_samples = min(to_samples(masked_db / WORD_DECAY_DB_PER_SECOND), pause.length // 2)
    return Span(pause.start + masked_samples, pause.end)


def find_clip_end(pause: Span, loudness: Loudness) -> int:
    """Return the sample index in `pause` at which the preceding clip ends.

    The result is the energy minimum near `PAUSE_MARGIN_SAMPLES` into the pause, or near its
    midpoint if that is earlier. The masked decay of the previous word does not count as pause.
    """
    pause = _trim_masked_decay(pause, loudness)
    return _find_min_energy_near(
        min(pause.start + PAUSE_MARGIN_SAMPLES, pause.middle), pause, loudness
    )


def find_clip_start(pause: Span, loudness: Loudness) -> int:
    """Return the sample index in `pause` at which the following clip starts."""
    pause = _trim_masked_decay(pause, loudness)
    return _find_min_energy_near(
        max(pause.end - PAUSE_MARGIN_SAMPLES, pause.middle), pause, loudness
    )


def _find_min_energy_near(target_position: int, pause: Span, loudness: Loudness) -> int:
    radius = min(3 * FRAME_SAMPLES, pause.length // 3)
    search_span = Span(
        loudness.full_span.clamp(target_position - radius),
        loudness.full_span.clamp(target_position + radius),
    )
    return loudness.full_span.clamp(pause.clamp(loudness.find_min_energy_position(search_span)))


def _compute_distance(position: int, span: Span) -> int:
    return abs(position - span.clamp(position))


def _assign_pauses(
    word_spans: Sequence[Span], punctuation_flags: Sequence[bool], loudness: Loudness
) -> dict[int, list[Span]]:
    """Map the index of each word to the pauses that precede it.

    Each pause is assigned to one word only, so that no boundary skips a short word.
    """
    full_span, word_starts = loudness.full_span, [word_span.start for word_span in word_spans]
    pauses_by_boundary = defaultdict(list)
    pauses = loudness.find_pauses(full_span)
    # The start and the end of the file count as pauses.
    speech_start = pauses.pop(0).end if pauses and pauses[0].start == 0 else 0
    speech_end = pauses.pop().start if pauses and pauses[-1].end == full_span.end else full_span.end
    pauses_by_boundary[0].append(
        Span(min(0, speech_start - MIN_INTERWORD_PAUSE_SAMPLES), speech_start)
    )
    for pause in pauses:
        # The recogniser emits the word that follows a pause during that pause or just before it.
        emission_span = Span(
            pause.start - 6 * FRAME_SAMPLES, max(pause.start, pause.end - 4 * FRAME_SAMPLES)
        )
        first_index = bisect_left(word_starts, emission_span.start)

        def compute_cost(
            index: int, emission_span: Span = emission_span, pause: Span = pause
        ) -> int:
            gap = Span(
                word_spans[index - 1].end if index else 0,
                word_starts[index] if index < len(word_spans) else full_span.end,
            )
            is_in_gap = (
                gap.start - MAX_TIMESTAMP_ERROR_SAMPLES <= pause.start <= gap.end
                and index == first_index  # noqa: B023
            )
            distance = (
                0
                if is_in_gap and gap.end > pause.end
                else _compute_distance(gap.end, emission_span)
            )
            return distance - PUNCTUATION_BONUS_SAMPLES * (
                index == len(word_spans) or punctuation_flags[index]
            )

        pauses_by_boundary[
            min(range(max(0, first_index - 1), first_index + 1), key=compute_cost)
        ].append(pause)
    pauses_by_boundary[len(word_spans)].append(
        Span(speech_end, max(full_span.end, speech_end + MIN_INTERWORD_PAUSE_SAMPLES))
    )
    return pauses_by_boundary


def _trim_trailing_noise(word_span: Span, loudness: Loudness) -> Span:
    """Return `word_span` up to a long pause that is followed only by a shorter sound.

    Some recognisers extend a word across a long pause, up to the next noise.
    """
    for pause in (
        loudness.find_pauses(word_span) if word_span.length > MAX_INTRAWORD_PAUSE_SAMPLES else ()
    ):
        leading_span, trailing_span = (
            Span(word_span.start, pause.start),
            Span(pause.end, word_span.end),
        )
        if pause.length > MAX_INTRAWORD_PAUSE_SAMPLES and loudness.count_speech_samples(
            leading_span
        ) > loudness.count_speech_samples(trailing_span):
            return leading_span
    return word_span


def find_word_boundaries(
    word_spans: Sequence[Span],
    punctuation_flags: Sequence[bool],
    loudness: Loudness,
    min_pause_samples: int = MIN_INTERWORD_PAUSE_SAMPLES,
) -> list[tuple[Boundary, Boundary]]:
    """Return the start boundary and end boundary of a clip for each of `word_spans`.

    `punctuation_flags` is true for each word that follows punctuation in the hypothesis. A pause of
    at least `min_pause_samples` is assumed to lie between words.
    """
    word_spans = [_trim_trailing_noise(word_span, loudness) for word_span in word_spans]
    pauses_by_boundary = _assign_pauses(word_spans, punctuation_flags, loudness)
    padded_spans = [Span(0, 0), *word_spans, Span(loudness.full_span.end, loudness.full_span.end)]
    boundaries = [
        _find_boundaries_between(
            padded_spans[index],
            padded_spans[index + 1],
            pauses_by_boundary.get(index, []),
            loudness,
            min_pause_samples,
        )
        for index in range(len(word_spans) + 1)
    ]
    return [(boundaries[index][1], boundaries[index + 1][0]) for index in range(len(word_spans))]


def _find_boundaries_between(
    left_span: Span,
    right_span: Span,
    assigned_pauses: Sequence[Span],
    loudness: Loudness,
    min_pause_samples: int,
) -> tuple[Boundary, Boundary]:
    expected_gap = Span(min(left_span.end, right_span.start), right_span.start)

    def compute_offset(pause: Span) -> int:
        return max(0, expected_gap.start - pause.end, pause.start - expected_gap.end)

    pauses = [
        pause for pause in assigned_pauses if compute_offset(pause) <= MAX_TIMESTAMP_ERROR_SAMPLES
    ]
    if not pauses:
        position = loudness.find_min_energy_position(
            Span(expected_gap.middle - 4 * FRAME_SAMPLES, expected_gap.middle + 4 * FRAME_SAMPLES)
        )
        return Boundary(position, 0), Boundary(position, 0)
    long_pauses = [pause for pause in pauses if pause.length >= min_pause_samples]
    best_pause = max(pauses, key=lambda pause: pause.length - compute_offset(pause) / 2)
    first_pause, last_pause = (
        (long_pauses[0], long_pauses[-1]) if long_pauses else (best_pause, best_pause)
    )
    end, start = find_clip_end(first_pause, loudness), find_clip_start(last_pause, loudness)
    trailing_speech_samples = loudness.count_speech_samples(
        Span(left_span.end, max(left_span.end, end))
    )
    leading_speech_samples = loudness.count_speech_samples(
        Span(min(start, right_span.start), right_span.start)
    )
    return (
        Boundary(
            min(end, start),
            first_pause.length,
            compute_offset(first_pause),
            trailing_speech_samples > MAX_TRAILING_SPEECH_SAMPLES,
        ),
        Boundary(
            start,
            last_pause.length,
            compute_offset(last_pause),
            leading_speech_samples > MAX_LEADING_SPEECH_SAMPLES,
        ),
    )
