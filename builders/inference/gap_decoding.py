"""Re-decodes the speech regions for which a recogniser emitted no words, or garbled ones.

Parakeet and Whisper both delete sentences or entire windows; a shifted window rarely repeats the deletion.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from statistics import fmean

from builders.audio.loudness import Loudness
from builders.audio.span import Span, compute_total_overlap, to_samples
from builders.audio.windows import Window, plan_windows
from builders.inference.cached_recognizer import CachedRecognizer
from builders.speech.hypothesis import RecognizedWindow, RecognizedWord
from builders.speech.speaking_rate import compute_excess_speech_samples
from builders.text.words import strip_punctuation

MIN_SPEECH_SAMPLES = to_samples(0.6)  # a prolonged word's timestamps can leave shorter gaps
# Audio added on each side of a chunk, per pass; without context, a cough is decoded as a word.
CONTEXT_SAMPLES_PER_PASS = (to_samples(1.5), to_samples(0.4))
CHUNK_SAMPLES = to_samples(5)  # long gaps are split, because short windows are rarely skipped
MIN_BOUNDARY_PAUSE_SAMPLES = to_samples(0.12)
MIN_MEAN_CONFIDENCE = 0.6
MIN_GARBLED_WORDS = 4
MIN_FINAL_PAUSE_SAMPLES, RETIMING_CONTEXT_SAMPLES = to_samples(0.2), to_samples(4)
MAX_TIMING_ERROR_SAMPLES, WORD_PADDING_SAMPLES = to_samples(0.3), to_samples(0.05)


def _is_garbled(words: Sequence[RecognizedWord]) -> bool:
    """Return whether `words` have `MIN_GARBLED_WORDS` consecutive words in capitals.

    Parakeet sometimes switches to capitals, and then writes nonsense. Commas and single letters do
    not count, because they indicate a list of acronyms or a spelling.
    """
    run_length = 0
    for word in words:
        is_capitalized = word.text.isupper() and len(strip_punctuation(word.text)) > 1
        run_length = run_length + is_capitalized if word.text.isupper() else 0
        if run_length >= MIN_GARBLED_WORDS:
            return True
        run_length *= not word.text.endswith(",")
    return False


def _has_lowercase(words: Sequence[RecognizedWord]) -> bool:
    return any(character.islower() for word in words for character in word.text)


def _find_gaps(words: Sequence[RecognizedWord], bounds: Span, loudness: Loudness) -> Iterator[Span]:
    """Yield the gaps between `words` in `bounds` with at least `MIN_SPEECH_SAMPLES` of speech."""
    spans = [Span(0, bounds.start), *(word.span for word in words), Span(bounds.end, bounds.end)]
    for previous_span, next_span in pairwise(spans):
        gap = Span(previous_span.end, next_span.start)
        if (
            gap.length >= MIN_SPEECH_SAMPLES
            and loudness.count_speech_samples(gap) >= MIN_SPEECH_SAMPLES
        ):
            yield gap


def _add_context(
    span: Span, context_samples: int, word_spans: Sequence[Span], loudness: Loudness
) -> Span:
    """Extend `span` by `context_samples` on each side, and further if that truncates a word.

    A truncated word of `word_spans` would be misrecognised as another word.
    """
    start, end = span.start - context_samples, span.end + context_samples
    first_index = bisect_right(word_spans, start, key=lambda word_span: word_span.start) - 1
    last_index = bisect_left(word_spans, end, key=lambda word_span: word_span.end)
    if first_index >= 0 and word_spans[first_index].end > start:
        start = word_spans[first_index].start - WORD_PADDING_SAMPLES
    if last_index < len(word_spans) and word_spans[last_index].start < end:
        end = word_spans[last_index].end + WORD_PADDING_SAMPLES
    return Span(loudness.full_span.clamp(start), loudness.full_span.clamp(end))


def _split_gap(gap: Span, loudness: Loudness) -> Iterator[Span]:
    """Yield the non-silent chunks of `gap`, of about `CHUNK_SAMPLES` each, split at pauses."""
    start = gap.start
    while start < gap.end:
        end = gap.end
        if end - start > CHUNK_SAMPLES * 1.3:
            end = loudness.find_split_position(
                Span(start + CHUNK_SAMPLES * 2 // 3, start + CHUNK_SAMPLES)
            )
        if loudness.count_speech_samples(Span(start, end)) >= MIN_SPEECH_SAMPLES // 2:
            yield Span(start, end)
        start = end


def _normalize_word(word: RecognizedWord) -> str:
    return strip_punctuation(word.text).casefold()


def _find_chunk_end(
    chunk: Span, decoded_words: Sequence[RecognizedWord], existing_words: Sequence[RecognizedWord]
) -> int:
    """Return the sample index at which to stop accepting `decoded_words` for `chunk`.

    The index is `chunk.end`, extended by one decoded word if that word starts inside `chunk` and
    is missing before the next of `existing_words`.
    """
    next_index = bisect_left(existing_words, chunk.end, key=lambda word: word.span.middle)
    trailing_words = [word for word in decoded_words if word.span.middle >= chunk.end][:2]
    if (
        next_index == len(existing_words)
        or len(trailing_words) < 2
        or existing_words[next_index].span.start > chunk.end
    ):
        return chunk.end
    is_word_missing = (
        _normalize_word(trailing_words[0])
        != _normalize_word(existing_words[next_index])
        == _normalize_word(trailing_words[1])
    )
    return (
        trailing_words[0].span.middle + 1
        if is_word_missing and trailing_words[0].span.start < chunk.end
        else chunk.end
    )


def _select_new_words(
    chunk: Span,
    window: RecognizedWindow,
    existing_words: Sequence[RecognizedWord],
    loudness: Loudness,
) -> list[RecognizedWord]:
    """Return the words of `window` in `chunk`, or an empty list if they are unreliable.

    Words are unreliable if their mean confidence is below `MIN_MEAN_CONFIDENCE`, or if they leave
    over `MIN_SPEECH_SAMPLES` of speech unaccounted for at the minimum speaking rate.
    """
    decoded_words = window.absolute_words
    end = _find_chunk_end(chunk, decoded_words, existing_words)
    words = [word for word in decoded_words if chunk.start <= word.span.middle < end]
    # On an isolated chunk, Whisper hallucinates a few words over music that it correctly skipped.
    has_excess_speech = (
        compute_excess_speech_samples(
            (word.text for word in words), loudness.count_speech_samples(chunk)
        )
        > MIN_SPEECH_SAMPLES
    )
    is_confident = words and fmean(word.confidence for word in words) >= MIN_MEAN_CONFIDENCE
    return words if is_confident and not has_excess_speech else []


def _merge_words(
    words: Sequence[RecognizedWord], new_words: Sequence[RecognizedWord]
) -> list[RecognizedWord]:
    """Merge `new_words` into `words`, dropping duplicates from overlapping windows."""
    if not new_words:
        return list(words)
    merged_words: list[RecognizedWord] = []
    new_word_ids = set(map(id, new_words))
    for word in sorted([*words, *new_words], key=lambda word: word.span.start):
        previous_word = merged_words[-1] if merged_words else None
        if (
            previous_word
            and previous_word.source is not word.source
            and new_word_ids & {id(previous_word), id(word)}
            and word.span.start - previous_word.span.end < MAX_TIMING_ERROR_SAMPLES
            and _normalize_word(previous_word) == _normalize_word(word)
        ):
            merged_words[-1] = word if id(previous_word) in new_word_ids else previous_word
        else:
            merged_words.append(word)
    return merged_words


def _find_boundary_spans(windows: Sequence[RecognizedWindow], loudness: Loudness) -> Iterator[Span]:
    """Yield the span around each boundary of `windows` that has no pause and may split a word."""
    for left_window, right_window in pairwise(windows):
        boundary = right_window.window.span.start
        pauses = loudness.find_pauses(
            Span(boundary - MIN_BOUNDARY_PAUSE_SAMPLES, boundary + MIN_BOUNDARY_PAUSE_SAMPLES)
        )
        has_pause = any(pause.length >= MIN_BOUNDARY_PAUSE_SAMPLES for pause in pauses)
        if (
            left_window.window.span.end == boundary
            and not has_pause
            and min(len(left_window.words), len(right_window.words)) > 1
        ):
            yield Span(
                left_window.absolute_words[-2].span.end, right_window.absolute_words[1].span.start
            )


def _decode_chunks(
    chunks: Sequence[Span],
    context_samples: int,
    words: Sequence[RecognizedWord],
    recognizer: CachedRecognizer,
    loudness: Loudness,
) -> list[list[RecognizedWord]]:
    """Decode each of `chunks` with `context_samples` on each side, and return its new words."""
    word_spans = [word.span for word in words]
    windows = recognizer.recognize_windows(
        [Window((_add_context(chunk, context_samples, word_spans, loudness),)) for chunk in chunks]
    )
    can_be_garbled = _has_lowercase(words)
    return [
        []
        if can_be_garbled and _is_garbled(window.absolute_words)
        else _select_new_words(chunk, window, words, loudness)
        for chunk, window in zip(chunks, windows, strict=True)
    ]


def _retime_late_words(
    words: Sequence[RecognizedWord], bounds: Span, recognizer: CachedRecognizer, loudness: Loudness
) -> list[RecognizedWord]:
    """Return `words`, with each word that is timed across a pause before applause moved before it.

    Any sound without words counts as applause. The word may really follow the pause, so it is moved
    only if `recognizer` also decodes it from the audio that ends in the pause.
    """
    word_spans, pauses_by_index = [word.span for word in words], {}
    for gap in _find_gaps(words, bounds, loudness):
        index = bisect_left(word_spans, gap.start, key=lambda span: span.start) - 1
        if index < 0:
            continue
        start, end = word_spans[index].start, word_spans[index].end
        for pause in loudness.find_pauses(Span(start - MAX_TIMING_ERROR_SAMPLES, end)):
            if pause.length >= MIN_FINAL_PAUSE_SAMPLES and pause.start > max(
                start - MAX_TIMING_ERROR_SAMPLES, word_spans[index - 1].start if index else 0
            ):
                pauses_by_index[index] = pause
    windows = []
    for pause in pauses_by_index.values():
        context_span = _add_context(pause, RETIMING_CONTEXT_SAMPLES, word_spans, loudness)
        windows.append(Window((Span(context_span.start, pause.start + MIN_FINAL_PAUSE_SAMPLES),)))
    retimed_words = list(words)
    for (index, pause), window in zip(
        pauses_by_index.items(), recognizer.recognize_windows(windows), strict=True
    ):
        last_words = list(map(_normalize_word, window.absolute_words[-2:]))
        if last_words == list(map(_normalize_word, words[max(0, index - 1) : index + 1])):
            start = min(word_spans[index].start, pause.start - 2 * WORD_PADDING_SAMPLES)
            start = max(start, word_spans[index - 1].start if index else 0)
            retimed_words[index] = replace(words[index], span=Span(start, pause.start))
    return retimed_words


def decode_gaps(
    windows: Sequence[RecognizedWindow], recognizer: CachedRecognizer, loudness: Loudness
) -> list[RecognizedWord]:
    """Return the words of the consecutive `windows`, merged with the words that they skipped.

    `recognizer` re-decodes each window boundary without a pause, and each gap that is not silent
    according to `loudness`. A garbled window counts as a gap.
    """
    words = [word for window in windows for word in window.absolute_words]
    if not windows:
        return words
    if _has_lowercase(words):  # some recognisers write only capitals
        windows = [
            RecognizedWindow(window.window, []) if _is_garbled(window.absolute_words) else window
            for window in windows
        ]
        words = [word for window in windows for word in window.absolute_words]
    bounds = Span(windows[0].window.span.start, windows[-1].window.span.end)
    boundary_spans = [
        span for span in _find_boundary_spans(windows, loudness) if 0 < span.length <= CHUNK_SAMPLES
    ]
    new_words_per_chunk = _decode_chunks(
        boundary_spans, CONTEXT_SAMPLES_PER_PASS[0], words, recognizer, loudness
    )
    replaced_spans = [
        span
        for span, decoded_words in zip(boundary_spans, new_words_per_chunk, strict=True)
        if decoded_words
    ]
    words = [
        word
        for word in words
        if not compute_total_overlap(replaced_spans, Span(word.span.middle, word.span.middle + 1))
    ]
    for context_samples in CONTEXT_SAMPLES_PER_PASS:
        words = _merge_words(words, list(chain.from_iterable(new_words_per_chunk)))
        chunks = [
            chunk
            for gap in _find_gaps(words, bounds, loudness)
            for chunk in _split_gap(gap, loudness)
        ]
        new_words_per_chunk = _decode_chunks(chunks, context_samples, words, recognizer, loudness)
    words = _merge_words(words, list(chain.from_iterable(new_words_per_chunk)))
    return _retime_late_words(words, bounds, recognizer, loudness)


def recognize_span(
    span: Span, recognizer: CachedRecognizer, loudness: Loudness
) -> list[RecognizedWord]:
    """Return the words of all windows that overlap `span`, as planned from `loudness`."""
    windows = [
        window
        for window in plan_windows(loudness, recognizer.window_seconds)
        if window.span.overlap(span)
    ]
    return decode_gaps(recognizer.recognize_windows(windows), recognizer, loudness)
