"""The configs, columns and filter keywords of ParCzech4Speech."""

import math
from typing import Annotated, TypedDict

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
    PaperTables,
    create_words_column,
)

GAP_TOKEN = "<gap>"
MANIFEST_GROUP_PREFIX = "part-"
_SPEAKER_COLUMN = Column(
    "speaker",
    "string",
    "The transcript's speaker, `LABEL@RECORDING` for a generic label, "
    "`voice-N` by the speaker model, or `unknown`",
)
_FILE_PATH_COLUMN = Column("filePath", "string", "The source recording")
_DATE_COLUMN = Column("date", "string", "The date of the sitting as YYYY-MM-DD; null if unknown")

CLIP_COLUMNS = (
    ID_COLUMN,
    AUDIO_COLUMN,
    Column("true_text", "string", "The reference text, without markup and unspoken text"),
    Column(
        "spoken_text",
        "string",
        "The reference text with numbers, symbols and abbreviations in their spoken form, without "
        "digits; null if a spoken form could not be determined",
    ),
    Column("rec_text", "string", "The recogniser's hypothesis"),
    _SPEAKER_COLUMN,
    _DATE_COLUMN,
    Column("dur", "float64", "Duration in seconds"),
    _FILE_PATH_COLUMN,
    START_COLUMN,
    END_COLUMN,
    Column(
        "match_score",
        "float64",
        "Log-likelihood of the reference minus that of the hypothesis at the lowest-scoring "
        "mismatch, weighted by mismatch type: from 0 (phonetically identical) down to -100",
    ),
    ERROR_PROBABILITY_COLUMN,
    Column("clean_cuts", "bool", "Both boundaries are safe, with no unaligned speech between them"),
    Column("single_voice", "bool", "No change of voice was detected; absent with the paper preset"),
    Column(
        "voice_matches_label",
        "bool",
        "False if the voice is not the usual one of `speaker`; present if a speaker model ran",
    ),
    OVERLAP_COLUMN,
    REJECT_REASON_COLUMN,
    REVIEW_COLUMN,
    create_words_column("true_text"),
    Column(
        "vert", "string", "The paper's token table for the recording: its file stem plus `.tsv`"
    ),
    Column("start_token_id", "string", "Id of the first reference token"),
    Column("end_token_id", "string", "Id of the last reference token, punctuation included"),
    Column("n_numbers", "int64", "Number of reference tokens that contain a digit"),
    Column("n_true_words", "int64", "Number of reference tokens that are words"),
    Column("n_gap_words", "int64", "Number of word insertions and deletions"),
    Column(
        "seg_edit_dist",
        "int64",
        "Edit distance of `true_text` and `rec_text` in lower case, without punctuation",
    ),
    Column("align_edit_dist_max", "int64", "Maximum edit distance of an aligned word pair"),
    Column(
        "true_char_avg_dur", "float64", "Seconds of speech per character of the reference words"
    ),
    Column("speaker_text_cnt", "int64", "Occurrences of this speaker and text, before filtering"),
    Column("wav2vec_rec", "string", "The second-pass hypothesis, if that pass ran"),
    Column(
        "wav2vec_distance",
        "float64",
        "Edit distance of `wav2vec_rec` and `rec_text` with numbers verbalised, divided by the "
        "length of the longer text; present if that pass ran",
    ),
)
SECOND_PASS_COLUMNS = ("wav2vec_rec", "wav2vec_distance")
ALIGNMENT_COLUMNS = (
    Column("true_word", "string", f"The reference token, or `{GAP_TOKEN}`"),
    Column(
        "rec_word", "string", f"The hypothesis word or words aligned to the token, or `{GAP_TOKEN}`"
    ),
    Column("start", "float64", "Start in the source file, in seconds; null without a timestamp"),
    Column("end", "float64", "End in the source file, in seconds; null without a timestamp"),
    Column("token_id", "string", "Id of the reference token; null for an insertion"),
    Column("is_token_word", "bool", "The token is a word, not punctuation"),
    Column("no_space_after", "bool", "No space follows the token"),
    _FILE_PATH_COLUMN,
    _DATE_COLUMN,
    Column("speaker", "string", "The token's speaker; null for an insertion"),
    Column(
        "edit_distance",
        "int64",
        "Edit distance of the aligned pair, or the length of an unaligned word",
    ),
    Column("match_score", "float64", "As for a clip; null for speech outside every sentence"),
    Column(
        "error_probability",
        "float64",
        "Probability that the reference misquotes the audio at this word or directly before it",
    ),
)


class CzechFilters(TypedDict, total=False):
    """Keywords that filter ParCzech4Speech rows. Bounds are inclusive."""

    min_match_score: Annotated[
        float,
        FilterKeyword(
            "match_score", "min", "Minimum match_score (-100 to 0)", value_range=(-100, 0)
        ),
    ]
    max_error_probability: Annotated[float, ERROR_PROBABILITY_KEYWORD]
    require_clean_cuts: Annotated[
        bool, FilterKeyword("clean_cuts", "require", "Only clips with safe boundaries")
    ]
    require_single_voice: Annotated[
        bool, FilterKeyword("single_voice", "require", "Only clips without a change of voice")
    ]
    require_voice_match: Annotated[
        bool,
        FilterKeyword("voice_matches_label", "require", "Only clips whose voice fits their label"),
    ]
    max_overlap: Annotated[
        float,
        FilterKeyword(
            "overlap_seconds", "max", "Maximum overlap_seconds", value_range=(0, math.inf)
        ),
    ]
    max_edit_distance: Annotated[
        int, FilterKeyword("seg_edit_dist", "max", "Maximum seg_edit_dist")
    ]
    max_word_edit_distance: Annotated[
        int, FilterKeyword("align_edit_dist_max", "max", "Maximum align_edit_dist_max")
    ]
    max_gap_words: Annotated[
        int, FilterKeyword("n_gap_words", "max", "Maximum number of insertions and deletions")
    ]
    max_wav2vec_distance: Annotated[
        float, FilterKeyword("wav2vec_distance", "max", "Maximum wav2vec_distance")
    ]
    char_duration: Annotated[
        Range, FilterKeyword("true_char_avg_dur", "range", "Seconds per character")
    ]
    duration: Annotated[Range, FilterKeyword("dur", "range", "Duration in seconds")]
    min_words: Annotated[int, FilterKeyword("n_true_words", "min", "Minimum number of words")]
    max_numbers: Annotated[
        int, FilterKeyword("n_numbers", "max", "Maximum number of tokens with digits")
    ]
    require_spoken_text: Annotated[
        bool, FilterKeyword("spoken_text", "present", "Only clips whose spoken_text is not null")
    ]
    max_repeats: Annotated[
        int,
        FilterKeyword("speaker_text_cnt", "max", "Maximum speaker_text_cnt; 1 drops duplicates"),
    ]


class CzechSelection(CzechFilters, total=False):
    """The filter keywords, plus the keywords that only a loader accepts."""

    speakers: Annotated[list[str], FilterKeyword("speaker", "among", "Only these speakers")]
    exclude_speakers: Annotated[
        list[str], FilterKeyword("speaker", "except", "Exclude these speakers")
    ]
    dates: Annotated[
        tuple[str | None, str | None], FilterKeyword("date", "dates", "First and last date")
    ]


CZECH = Corpus(
    name="parczech4speech",
    title="ParCzech4Speech",
    configs=(
        Config("segmented", "Verified sentences, and clauses of sentences over 30 s", CLIP_COLUMNS),
        Config(
            "segmented-all",
            "The rows of `segmented`, plus every other aligned sentence; many do not match the audio",
            CLIP_COLUMNS,
            extends="segmented",
            is_trainable=False,
        ),
        Config("unsegmented", "Verified runs of words of one speaker", CLIP_COLUMNS),
        Config(
            "raw-alignment",
            "One row per reference or hypothesis word; no audio",
            ALIGNMENT_COLUMNS,
            is_trainable=False,
        ),
    ),
    keywords_type=CzechSelection,
    text_column="true_text",
    hypothesis_column="rec_text",
    speaker_column="speaker",
    duration_column="dur",
    source_column="filePath",
    paper_layout=PaperTables(
        {"segmented": "sentence_segmented", "raw-alignment": "raw_alignment_zstd"}
    ),
    user_transcripts_prefix=MANIFEST_GROUP_PREFIX,
    webdataset_configs=("segmented", "unsegmented"),
)
