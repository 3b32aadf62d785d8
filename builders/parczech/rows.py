"""Creates the rows of a release from segments and aligned words."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from builders.alignment.aligned_text import (
    compute_token_spans,
    compute_word_error_probabilities,
    compute_word_scores,
    format_spoken_text,
    get_tokens,
    locate_words,
)
from builders.alignment.run_segmentation import Segment
from builders.audio.span import SAMPLE_RATE, Span, compute_total_overlap
from builders.parczech.corpus import GAP_TOKEN
from builders.parczech.distances import (
    compute_second_pass_distance,
    compute_text_distance,
    compute_word_distance,
)
from builders.parczech.recording_pair import ProcessedPair, RecordingPair, format_span_key
from builders.parczech.voice_assignment import RecordingVoices
from builders.release.schema import compute_word_timestamps
from builders.release.write.shards import Row
from builders.text.languages.base import Language
from builders.text.transcript import join_tokens
from builders.text.words import has_digit


def create_word_rows(segment: Segment) -> list[Row]:
    """Return the `words` column of `segment`: each word's times, offsets and scores."""
    words = segment.aligned_words
    return compute_word_timestamps(
        segment.span,
        *locate_words(words),
        compute_word_scores(words),
        compute_word_error_probabilities(words),
    )


def create_clip_row(
    segment: Segment, pair: RecordingPair, result: ProcessedPair, language: Language
) -> Row:
    """Return the row of `segment`, without `audio`, `words` and `speaker_text_cnt`."""
    aligned_words, span = segment.aligned_words, segment.span
    tokens = get_tokens(aligned_words)
    words = [token for token in tokens if token.is_word]
    reference, hypothesis = (
        join_tokens(tokens),
        " ".join(
            aligned_word.hypothesis for aligned_word in aligned_words if aligned_word.hypothesis
        ),
    )
    word_spans = [aligned_word.span for aligned_word in aligned_words if aligned_word.span] or [
        span
    ]
    speech_seconds = Span(word_spans[0].start, word_spans[-1].end).overlap(span) / SAMPLE_RATE
    gap_words = [
        aligned_word
        for aligned_word in aligned_words
        if not aligned_word.tokens
        or (aligned_word.hypothesis is None and any(token.is_word for token in aligned_word.tokens))
    ]
    row: Row = {
        "id": tokens[0].id,
        "true_text": reference,
        "spoken_text": format_spoken_text(aligned_words),
        "rec_text": hypothesis,
        "speaker": tokens[0].speaker,
        "date": pair.date,
        "dur": span.seconds,
        "filePath": pair.name,
        "start": span.start / SAMPLE_RATE,
        "end": span.end / SAMPLE_RATE,
        "match_score": round(min(aligned_word.score or 0.0 for aligned_word in aligned_words), 2),
        "error_probability": segment.error_probability,
        "clean_cuts": segment.has_safe_boundaries,
        "single_voice": all(token.turn == tokens[0].turn for token in tokens),
        "overlap_seconds": compute_total_overlap(result.overlap_spans, span) / SAMPLE_RATE,
        "vert": PurePosixPath(pair.name).stem + ".tsv",
        "start_token_id": tokens[0].id,
        "end_token_id": tokens[-1].id,
        "n_numbers": sum(has_digit(token.text) for token in tokens),
        "n_true_words": len(words),
        "n_gap_words": len(gap_words),
        "seg_edit_dist": compute_text_distance(reference, hypothesis),
        "align_edit_dist_max": max(
            (
                compute_word_distance(aligned_word)
                for aligned_word in aligned_words
                if aligned_word.tokens and aligned_word.hypothesis
            ),
            default=0,
        ),
        "true_char_avg_dur": speech_seconds / max(1, sum(len(word.text) for word in words)),
    }
    if (second_hypothesis := result.second_pass_hypotheses.get(format_span_key(span))) is not None:
        row |= {
            "wav2vec_rec": second_hypothesis,
            "wav2vec_distance": compute_second_pass_distance(
                second_hypothesis, hypothesis, language
            ),
        }
    return row


def generate_alignment_rows(
    result: ProcessedPair, pair: RecordingPair, voices: RecordingVoices | None
) -> Iterator[Row]:
    """Yield a `raw-alignment` row of `pair` for each reference token and insertion in `result`.

    `voices` replaces the transcript's speakers where it identifies one.
    """
    for aligned_word in result.aligned_words:
        spans = compute_token_spans(aligned_word) or [aligned_word.span]
        first_word_index = next(
            (index for index, token in enumerate(aligned_word.tokens) if token.is_word), 0
        )
        for index, (token, span) in enumerate(
            zip(aligned_word.tokens or [None], spans, strict=True)
        ):
            yield {
                "true_word": token.text if token else GAP_TOKEN,
                "rec_word": aligned_word.hypothesis
                if aligned_word.hypothesis and index == first_word_index
                else GAP_TOKEN,
                "start": span and span.start / SAMPLE_RATE,
                "end": span and span.end / SAMPLE_RATE,
                "token_id": token and token.id,
                "is_token_word": token and token.is_word,
                "no_space_after": token and token.no_space_after,
                "filePath": pair.name,
                "date": pair.date,
                "speaker": token
                and (
                    voices.find_speaker(token.speaker, aligned_word.span)
                    if voices
                    else token.speaker
                ),
                "edit_distance": compute_word_distance(aligned_word)
                if index == first_word_index
                else 0,
                "match_score": aligned_word.score and round(aligned_word.score, 2),
                "error_probability": aligned_word.error_probability,
            }
