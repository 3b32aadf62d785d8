"""Serialises the audio, transcript and hypothesis of one clip for the report."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import soundfile

from builders.audio.decode import decode_audio
from builders.audio.span import SAMPLE_RATE
from builders.release.schema import Corpus, Review
from builders.release.tools.report.word_marks import MarkedWord, mark_words
from builders.text.languages.base import Language


def _encode_mp3_base64(flac_bytes: bytes) -> str:
    """Transcode `flac_bytes` to base64 MP3, which all browsers play and is a third of the size."""
    buffer = io.BytesIO()
    samples = decode_audio(flac_bytes).clip(-1, 1)
    soundfile.write(
        buffer, samples, SAMPLE_RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.72
    )
    return base64.b64encode(buffer.getvalue()).decode()


def _serialize_transcript(origin: str, words: list[MarkedWord]) -> dict[str, Any]:
    return {
        "origin": origin,
        "words": [(word.text, word.is_different, word.decided_columns) for word in words],
    }


def _serialize_transcripts(
    row: Mapping[str, Any], corpus: Corpus, language: Language
) -> list[dict[str, Any]]:
    """Return the texts of `row`, the reference first, each with its origin and marked words.

    The origin is "transcript" or "book" for a reference, "recognizer" for a row's text that is the
    hypothesis, and "hypothesis" for one that is not the row's text.
    """
    text, origin = row[corpus.text_column] or "", row.get("text_source") or "transcript"
    is_recognized = origin == "recognizer"
    other_text = row.get((is_recognized and corpus.reference_column) or corpus.hypothesis_column)
    words, other_words = mark_words(text, row.get("words") or [], other_text, language)
    transcript = _serialize_transcript(origin, words)
    if other_text is None:
        return [transcript]
    if is_recognized:
        return [_serialize_transcript("book", other_words), transcript]
    has_differences = any(word.is_different for word in (*words, *other_words))
    return [transcript, _serialize_transcript("hypothesis", other_words)][: 1 + has_differences]


def serialize_clip(row: Mapping[str, Any], corpus: Corpus, language: Language) -> dict[str, Any]:
    """Return the JSON data of the clip in `row`: audio, marked texts, source and start time.

    `corpus` provides the column names, and `language` the spoken forms that are compared.
    """
    transcripts = _serialize_transcripts(row, corpus, language)
    if row.get("review") == Review.REPLACE:
        transcripts[0]["origin"] = "replacement"
    return {
        "audio": _encode_mp3_base64(row["audio"]["bytes"]),
        "transcripts": transcripts,
        "source": row[corpus.source_column],
        "start_seconds": row["start"],
    }
