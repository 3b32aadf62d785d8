"""The configs, columns and filter keywords of ParsVoice."""

import math
from typing import Annotated, TypedDict

from builders.alignment.completion_status import CLAUSE, COMPLETE
from builders.release.filters import ERROR_PROBABILITY_KEYWORD, FilterKeyword, Range
from builders.release.schema import (
    AUDIO_COLUMN,
    END_COLUMN,
    ERROR_PROBABILITY_COLUMN,
    ID_COLUMN,
    OVERLAP_COLUMN,
    REJECT_REASON_COLUMN,
    REVIEW_COLUMN,
    START_COLUMN,
    Column,
    Config,
    Corpus,
    PaperClipList,
    create_words_column,
)
from builders.speakers.labels import UNIDENTIFIED

TEXT_SOURCE_BOOK, TEXT_SOURCE_RECOGNIZER, TEXT_SOURCE_REVIEW = "book", "recognizer", "review"
DNSMOS_COLUMNS = ("dnsmos_ovrl", "dnsmos_sig", "dnsmos_bak")

CLIP_COLUMNS = (
    ID_COLUMN,
    AUDIO_COLUMN,
    Column(
        "text",
        "string",
        "The book's reference text, or else the ASR hypothesis, normalised and punctuated",
    ),
    Column("text_source", "string", "The origin of `text`: `book`, `recognizer` or `review`"),
    Column(
        "match_score",
        "float64",
        "Score of the book's text against the audio, from 0 (match) to -100 (not in the book); 0 without a book",
    ),
    ERROR_PROBABILITY_COLUMN,
    Column(
        "book_text",
        "string",
        "The book's words for the clip, or their replacement, whatever `match_score` is; null if no book has them",
    ),
    REJECT_REASON_COLUMN,
    REVIEW_COLUMN,
    Column("raw_text", "string", "The ASR hypothesis before normalisation"),
    Column(
        "spoken_text",
        "string",
        "The spoken form of `text`, with numbers and symbols verbalised; null if unknown",
    ),
    create_words_column("text"),
    Column("source", "string", "The source file, relative to the catalog"),
    START_COLUMN,
    END_COLUMN,
    Column("duration", "float64", "Duration in seconds"),
    Column("title", "string", "The title of the book"),
    Column("chapter", "string", "The chapter title from the file's tags; null if absent"),
    Column("narrator", "string", "The narrator from the catalog or the file's tags, or `unknown`"),
    Column("global_speaker_id", "int64", "The speaker id, shared across books; -1 if unidentified"),
    Column("speaker_confidence", "float64", "Confidence of the speaker assignment, 0 to 1"),
    Column(
        "single_voice",
        "bool",
        "No speaker change was detected in the clip; see `overlap_seconds` for overlapped speech",
    ),
    OVERLAP_COLUMN,
    Column(
        "completion_status",
        "string",
        "`Complete` for one or more complete sentences, `Clause` for part of an overlong sentence, else `Incomplete`",
    ),
    Column(
        "clean_cuts",
        "bool",
        "Both boundaries are in pauses, with no untranscribed speech between them",
    ),
    Column(
        "asr_confidence", "float64", "Mean word probability of the hypothesis; 1 for a book's text"
    ),
    Column(
        "word_confidence",
        "float64",
        "Minimum word probability: halved for a non-word, at most 0.4 for a doubtful spelling and 0 "
        "for foreign letters",
    ),
    Column(
        "is_announcement",
        "bool",
        "The clip is part of the credits that recur at the start or end of files",
    ),
    Column("is_copy", "bool", "The clip duplicates audio of a preceding file"),
    Column("speaking_rate", "float64", "Letters per second, from the first word to the last"),
    Column(
        "snr_db",
        "float64",
        "Signal-to-noise ratio of the speech against the noisier adjacent pause, in dB",
    ),
    Column(
        "clipped_share", "float64", "Fraction of the samples that are clipped at the peak level"
    ),
    Column("bandwidth_hz", "float64", "Maximum frequency with speech energy in the source file"),
    Column("source_rate", "int64", "The sample rate of the source file"),
    Column("loudness_lufs", "float64", "Integrated loudness below 8 kHz; null under 0.4 s"),
    Column("dnsmos_ovrl", "float64", "Only with `--dnsmos`: predicted overall MOS, 1 to 5"),
    Column("dnsmos_sig", "float64", "Only with `--dnsmos`: predicted speech signal MOS, 1 to 5"),
    Column("dnsmos_bak", "float64", "Only with `--dnsmos`: predicted background noise MOS, 1 to 5"),
    Column("has_background_music", "bool", "Music was detected in the clip or its pauses"),
    Column(
        "audio_quality_score",
        "int64",
        "The paper's audio score, 0 to 100; it does not reject noise",
    ),
    Column(
        "text_quality_score",
        "float64",
        "The paper's Persian text score, 0 to 1; it does not reject meaningless text",
    ),
)


class PersianFilters(TypedDict, total=False):
    """Keywords that filter ParsVoice rows. Bounds are inclusive."""

    duration: Annotated[Range, FilterKeyword("duration", "range", "Duration in seconds")]
    min_asr_confidence: Annotated[
        float,
        FilterKeyword(
            "asr_confidence", "min", "Minimum asr_confidence (0 to 1)", value_range=(0, 1)
        ),
    ]
    min_word_confidence: Annotated[
        float,
        FilterKeyword(
            "word_confidence", "min", "Minimum word_confidence (0 to 1)", value_range=(0, 1)
        ),
    ]
    min_match_score: Annotated[
        float,
        FilterKeyword(
            "match_score", "min", "Minimum match_score (-100 to 0)", value_range=(-100, 0)
        ),
    ]
    max_error_probability: Annotated[float, ERROR_PROBABILITY_KEYWORD]
    exclude_announcements: Annotated[
        bool, FilterKeyword("is_announcement", "forbid", "Exclude recurring credits")
    ]
    exclude_copies: Annotated[
        bool, FilterKeyword("is_copy", "forbid", "Exclude duplicate recordings")
    ]
    min_dnsmos: Annotated[
        float,
        FilterKeyword("dnsmos_ovrl", "min", "Minimum dnsmos_ovrl (1 to 5)", value_range=(1, 5)),
    ]
    min_snr: Annotated[float, FilterKeyword("snr_db", "min", "Minimum snr_db")]
    max_clipped_share: Annotated[
        float,
        FilterKeyword("clipped_share", "max", "Maximum clipped_share (0 to 1)", value_range=(0, 1)),
    ]
    min_bandwidth: Annotated[float, FilterKeyword("bandwidth_hz", "min", "Minimum bandwidth_hz")]
    exclude_music: Annotated[
        bool, FilterKeyword("has_background_music", "forbid", "Exclude clips with background music")
    ]
    require_complete: Annotated[
        bool, FilterKeyword("completion_status", "require", "Only complete sentences", COMPLETE)
    ]
    allow_clauses: Annotated[
        bool,
        FilterKeyword(
            "completion_status", "admit", "Also clauses of long sentences", (COMPLETE, CLAUSE)
        ),
    ]
    require_clean_cuts: Annotated[
        bool, FilterKeyword("clean_cuts", "require", "Only clips with both boundaries in pauses")
    ]
    require_single_voice: Annotated[
        bool, FilterKeyword("single_voice", "require", "Only single-speaker clips")
    ]
    max_overlap: Annotated[
        float,
        FilterKeyword(
            "overlap_seconds", "max", "Maximum overlap_seconds", value_range=(0, math.inf)
        ),
    ]
    min_speaker_id: Annotated[
        int, FilterKeyword("global_speaker_id", "min", "0 for identified speakers only, -1 for all")
    ]
    min_speaker_confidence: Annotated[
        float,
        FilterKeyword(
            "speaker_confidence", "min", "Minimum speaker_confidence (0 to 1)", value_range=(0, 1)
        ),
    ]
    require_spoken_text: Annotated[
        bool, FilterKeyword("spoken_text", "present", "Only clips whose spoken_text is not null")
    ]
    min_audio_quality: Annotated[
        float,
        FilterKeyword(
            "audio_quality_score",
            "min",
            "Minimum audio_quality_score (0 to 100)",
            value_range=(0, 100),
        ),
    ]
    min_text_quality: Annotated[
        float,
        FilterKeyword(
            "text_quality_score", "min", "Minimum text_quality_score (0 to 1)", value_range=(0, 1)
        ),
    ]


class PersianSelection(PersianFilters, total=False):
    """The filter keywords, plus those that only a loader accepts."""

    speakers: Annotated[
        list[int], FilterKeyword("global_speaker_id", "among", "Only these speakers")
    ]
    exclude_speakers: Annotated[
        list[int], FilterKeyword("global_speaker_id", "except", "Exclude these speakers")
    ]
    titles: Annotated[list[str], FilterKeyword("title", "among", "Only these books")]
    narrators: Annotated[list[str], FilterKeyword("narrator", "among", "Only these narrators")]


PERSIAN = Corpus(
    name="parsvoice",
    title="ParsVoice",
    configs=(
        Config("tts", "Complete, clean sentences of an identified speaker", CLIP_COLUMNS),
        Config(
            "asr",
            "The `tts` clips, plus every other clip with a transcript",
            CLIP_COLUMNS,
            extends="tts",
        ),
    ),
    keywords_type=PersianSelection,
    text_column="text",
    hypothesis_column="raw_text",
    speaker_column="global_speaker_id",
    duration_column="duration",
    source_column="source",
    reference_column="book_text",
    unidentified_speaker=UNIDENTIFIED,
    paper_layout=PaperClipList(
        "parsvoice_release_manifest.csv",
        (
            *("segment_path", "final_transcript_punctuated", "final_duration_ms"),
            *("global_speaker_id", "speaker_confidence"),
            *("audio_quality_score", "text_quality_score"),
        ),
    ),
)
