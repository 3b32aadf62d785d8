"""Describes how the transcripts were parsed, before any model runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from builders.errors import InputError, format_list
from builders.execution.tasks import SkippedFiles
from builders.parczech.recording_pair import RecordingPair
from builders.text.document import Document
from builders.text.languages.base import Language
from builders.text.transcript import Token, group_into_words, join_tokens

PREVIEW_SENTENCE_COUNT, MAX_PREVIEW_CHARACTERS = 3, 200


def _format_first_sentences(tokens: Sequence[Token], language: Language) -> Iterator[str]:
    words = group_into_words(tokens[:2000], language)
    for _, group in islice(
        groupby(words, lambda word: word[0].sentence_id), PREVIEW_SENTENCE_COUNT
    ):
        sentence = [token for word in group for token in word]
        yield f"  {sentence[0].speaker}: {join_tokens(sentence)[:MAX_PREVIEW_CHARACTERS]}"


def _format_preview(pair: RecordingPair, document: Document, language: Language) -> Iterator[str]:
    yield f"{pair.transcript.path.name} begins"
    yield from _format_first_sentences(document.tokens, language)
    if document.tokens and document.tokens[0].is_unpunctuated:
        yield "  The transcript has no punctuation, so it will be segmented at pauses."


def describe_transcripts(
    language: Language, skipped_files: SkippedFiles, pairs: Sequence[RecordingPair]
) -> Iterator[str]:
    """Yield lines that list the speakers and omitted texts of `pairs`, and preview each format.

    Transcripts that cannot be parsed are added to `skipped_files`.
    """
    word_counts_by_speaker, unspoken_text_counts, optional_text_counts = (
        Counter[str](),
        Counter[str](),
        Counter[str](),
    )
    label_counts, prefix_counts = Counter[str](), Counter[str]()
    previews_by_suffix: dict[str, list[str]] = {}
    for pair in pairs:
        try:
            document = pair.transcript.load_document()
        except InputError as error:
            skipped_files.failed[pair.name] = str(error)
            continue
        word_counts_by_speaker.update(token.speaker for token in document.tokens if token.is_word)
        for label in dict.fromkeys(
            token.label for token in document.unresolved_tokens if token.label
        ):
            (label_counts if label.is_likely else prefix_counts)[label.name] += 1
        unspoken_text_counts.update(document.unspoken_texts)
        optional_text_counts.update(
            join_tokens(group)
            for aside_id, group in groupby(document.tokens, lambda token: token.aside_id)
            if aside_id
        )
        if (suffix := pair.transcript.path.suffix.lower()) not in previews_by_suffix:
            previews_by_suffix[suffix] = list(_format_preview(pair, document, language))
    speaker_labels = (
        f"{name} ({word_count:,} words)"
        for name, word_count in word_counts_by_speaker.most_common()
    )
    yield f"Speakers: {format_list(speaker_labels, 20)}"
    yield from (line for preview in previews_by_suffix.values() for line in preview)
    for title, text_counts in (
        ("Removed as unspoken", unspoken_text_counts),
        ("Kept only if present in the audio", optional_text_counts),
        ("Speaker labels, unless present in the audio", label_counts),
        ("Text, unless absent from the audio and therefore a label", prefix_counts),
    ):
        if text_counts:
            yield f"{title}: {format_list((text[:60] for text, _ in text_counts.most_common()), 12, ' | ')}"
