"""Creates the columns of a clip's row that depend only on its chapter."""

from builders.alignment.error_model import combine_probabilities
from builders.audio.span import SAMPLE_RATE, Span
from builders.cache.storage import compute_fingerprint
from builders.parsvoice.catalog import Chapter
from builders.parsvoice.clips import Clip, ClipText
from builders.parsvoice.corpus import TEXT_SOURCE_BOOK, TEXT_SOURCE_RECOGNIZER, TEXT_SOURCE_REVIEW
from builders.parsvoice.paper_scores import compute_text_quality
from builders.parsvoice.text_models.punctuation_labels import split_trailing_punctuation
from builders.release.schema import compute_word_timestamps
from builders.release.write.shards import Row
from builders.speech.speaking_rate import count_letters
from builders.text.quotes import remove_unpaired_quotes


def _compute_speaking_rate(transcript: ClipText, clip_span: Span) -> float:
    word_spans = [span for span in transcript.word_spans if span] or [clip_span]
    sample_count = (
        Span(word_spans[0].start, word_spans[-1].end).overlap(clip_span) or clip_span.length
    )
    return round(
        count_letters([transcript.spoken_form or transcript.text]) * SAMPLE_RATE / sample_count, 1
    )


def get_row_key(chapter: Chapter, clip: Clip) -> tuple[str, str]:
    """Return the config for which `clip` of `chapter` is a candidate, and the id of its row."""
    start_milliseconds = clip.span.start * 1000 // SAMPLE_RATE
    return "tts", f"{compute_fingerprint(chapter.name)[:12]}-{start_milliseconds:09d}"


def create_clip_row(chapter: Chapter, clip: Clip, min_match_score: float) -> Row:
    """Return the row of `clip` in `chapter`.

    Below `min_match_score` the narrator deviates from the book, so the row uses the hypothesis,
    which is then more accurate than the reference.
    """
    reference = clip.reference if clip.match_score >= min_match_score else None
    transcript, audio_metrics, dnsmos_scores = (
        reference or clip.hypothesis,
        clip.audio_metrics,
        clip.dnsmos_scores,
    )
    unpunctuated_text = " ".join(
        split_trailing_punctuation(word)[0] for word in transcript.text.split()
    )
    reference_source = TEXT_SOURCE_REVIEW if clip.is_replaced else TEXT_SOURCE_BOOK
    return {
        "id": get_row_key(chapter, clip)[1],
        "text": transcript.text,
        "text_source": reference_source if reference else TEXT_SOURCE_RECOGNIZER,
        "match_score": clip.match_score,
        "error_probability": combine_probabilities(transcript.word_error_probabilities),
        "book_text": clip.reference and clip.reference.text,
        "raw_text": clip.raw_text,
        "spoken_text": transcript.spoken_form and remove_unpaired_quotes(transcript.spoken_form),
        "words": compute_word_timestamps(
            clip.span,
            transcript.word_spans,
            transcript.character_ranges,
            transcript.word_scores,
            transcript.word_error_probabilities,
        ),
        "source": chapter.name,
        "start": clip.span.start / SAMPLE_RATE,
        "end": clip.span.end / SAMPLE_RATE,
        "duration": clip.span.seconds,
        "title": chapter.book.title,
        "chapter": clip.chapter_title,
        "narrator": chapter.book.narrator,
        "single_voice": clip.is_single_speaker,
        "overlap_seconds": clip.overlap_seconds,
        "completion_status": clip.completion_status,
        "clean_cuts": clip.has_clean_cuts,
        "asr_confidence": 1.0 if reference else clip.asr_confidence,
        "word_confidence": 1.0 if reference else clip.word_confidence,
        "speaking_rate": _compute_speaking_rate(transcript, clip.span),
        "snr_db": audio_metrics.snr_db,
        "clipped_share": audio_metrics.clipped_share,
        "bandwidth_hz": audio_metrics.bandwidth_hz,
        "loudness_lufs": audio_metrics.loudness_lufs,
        "dnsmos_ovrl": dnsmos_scores and dnsmos_scores.overall,
        "dnsmos_sig": dnsmos_scores and dnsmos_scores.speech,
        "dnsmos_bak": dnsmos_scores and dnsmos_scores.background,
        "has_background_music": audio_metrics.has_music,
        "audio_quality_score": clip.audio_quality_score,
        "text_quality_score": round(compute_text_quality(unpunctuated_text), 4),
    }
