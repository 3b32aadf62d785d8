"""Aligns a transcript to its recording: recognition, alignment, verification and boundaries."""

from collections.abc import Sequence

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.alignment_scorer import AlignmentScorer
from builders.alignment.error_model import estimate_error_probabilities
from builders.alignment.forced_alignment import assign_boundaries
from builders.alignment.outward_search import recognize_covering_windows
from builders.alignment.reference_ambiguity import remove_unspoken_asides, split_sentences_at_pauses
from builders.alignment.sentence_order import sort_into_spoken_order
from builders.alignment.spoken_labels import remove_unspoken_labels
from builders.inference.cached_recognizer import CachedRecognizer
from builders.inference.gap_decoding import decode_gaps
from builders.speech.hypothesis import RecognizedWord
from builders.text.languages.base import Language
from builders.text.transcript import Token, group_into_words, join_tokens
from builders.text.words import strip_punctuation


def align_transcript(
    tokens: Sequence[Token], recognizer: CachedRecognizer, language: Language
) -> list[AlignedWord]:
    """Recognise the audio that `tokens` transcribe, and return the scored word alignment."""
    phonetic_keys = [
        language.compute_phonetic_key(join_tokens(word))
        for word in group_into_words(tokens, language)
    ]
    track, windows = (
        recognizer.track,
        recognize_covering_windows(phonetic_keys, recognizer, language),
    )
    return align_to_hypothesis(
        tokens, decode_gaps(windows, recognizer, track.loudness), recognizer, language
    )


def align_to_hypothesis(
    tokens: Sequence[Token],
    recognized_words: Sequence[RecognizedWord],
    recognizer: CachedRecognizer,
    language: Language,
) -> list[AlignedWord]:
    """Return the scored alignment of the reference `tokens` to existing `recognized_words`."""
    track, hypothesis_words = (
        recognizer.track,
        [word for word in recognized_words if strip_punctuation(word.text)],
    )
    tokens = remove_unspoken_labels(tokens, hypothesis_words, language)
    tokens = sort_into_spoken_order(tokens, hypothesis_words, language)
    reference_words = group_into_words(
        remove_unspoken_asides(tokens, hypothesis_words, language), language
    )
    segmented_words = split_sentences_at_pauses(
        reference_words, hypothesis_words, track.loudness, language
    )
    scorer = AlignmentScorer(segmented_words, hypothesis_words, recognizer, language)
    aligned_words = assign_boundaries(scorer.score_words(), track, language)
    return estimate_error_probabilities(aligned_words, language)
