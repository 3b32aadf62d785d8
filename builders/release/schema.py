"""Declarations of a corpus's configs and columns, from which schemas, cards and docs derive."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import Any

import pyarrow as pa

from builders.audio.span import SAMPLE_RATE, Span
from builders.errors import InputError

SPLITS = ("train", "validation", "test")
HUB_LICENCES = (
    "afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bigcode-openrail-m bigscience-bloom-rail-1.0 "
    "bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc "
    "cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 "
    "cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 "
    "cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0 "
    "creativeml-openrail-m ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2 gfdl gpl gpl-2.0 "
    "gpl-3.0 isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 "
    "openmdw-1.0 openrail openrail++ osl-3.0 other pddl postgresql unknown unlicense wtfpl zlib"
).split()
AUDIO_TYPE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
WORD_FIELDS = {
    "start": "float64",
    "end": "float64",
    "char_start": "int64",
    "char_end": "int64",
    "score": "float64",
    "error_probability": "float64",
}


@dataclass(frozen=True)
class Column:
    """The name, data type and description of a release column."""

    name: str
    dtype: str  # an Arrow type alias, "audio" or "words"
    description: str
    word_fields: tuple[str, ...] = tuple(WORD_FIELDS)  # of each element, if `dtype` is "words"

    @property
    def arrow_type(self) -> pa.DataType:
        """The Arrow type that stores the column."""
        if self.dtype == "words":
            return pa.list_(
                pa.struct(
                    [(name, pa.type_for_alias(WORD_FIELDS[name])) for name in self.word_fields]
                )
            )
        return AUDIO_TYPE if self.dtype == "audio" else pa.type_for_alias(self.dtype)

    @property
    def card_feature(self) -> dict[str, Any]:
        """The column's entry in the `features` list of the card's metadata."""
        if self.dtype == "words":
            fields = [{"name": name, "dtype": WORD_FIELDS[name]} for name in self.word_fields]
            return {"name": self.name, "list": fields}
        return {"name": self.name, "dtype": self.dtype}


@dataclass(frozen=True)
class Config:
    """A named table of a release, which `datasets` loads as a configuration."""

    name: str
    description: str
    columns: tuple[Column, ...]
    extends: str | None = None  # a subset config, whose shards this config also lists
    is_trainable: bool = True  # suitable for training without further filtering

    @property
    def has_audio(self) -> bool:
        """Whether the config has an audio column."""
        return any(column.dtype == "audio" for column in self.columns)


@dataclass(frozen=True)
class PaperTables:
    """A paper's release layout: tables without audio, with offsets into the recordings."""

    file_stems: Mapping[str, str]  # file stem by config, where it differs from the config name


@dataclass(frozen=True)
class PaperClipList:
    """A paper's release layout: 16 kHz clips, and a CSV file with one row per clip."""

    file_name: str
    header: tuple[str, ...]  # path, text and duration in milliseconds, then release columns


@dataclass(frozen=True)
class Corpus:
    """The configs, filter keywords and column names of one pipeline's releases."""

    name: str  # the name of the command and of the card template
    title: str
    configs: tuple[Config, ...]  # the first is the default config
    keywords_type: type  # a TypedDict of filter keywords
    # Corpus-specific names of the columns that every corpus has.
    text_column: str
    hypothesis_column: str
    speaker_column: str
    duration_column: str
    source_column: str
    paper_layout: PaperTables | PaperClipList
    reference_column: str | None = None  # has the reference where `text_column` may not
    unidentified_speaker: int | None = None  # the speaker id of clips with no identified speaker
    webdataset_configs: tuple[str, ...] = ()  # configs that the authors published as WebDataset
    user_transcripts_prefix: str | None = None  # shard name prefix for user-supplied transcripts

    def get_config(self, name: str) -> Config:
        """Return the config named `name`."""
        return next(config for config in self.configs if config.name == name)

    def find_containing_configs(self, name: str | None) -> list[str]:
        """Return the names of all configs that list the shards of config `name`."""
        return [
            config.name for config in self.configs if name and name in (config.name, config.extends)
        ]

    def find_superset_config(self, name: str) -> str | None:
        """Return the name of the config that extends config `name`, or None."""
        return next((config.name for config in self.configs if config.extends == name), None)


def create_arrow_schema(columns: Sequence[Column]) -> pa.Schema:
    """Return the Arrow schema of `columns`."""
    return pa.schema([(column.name, column.arrow_type) for column in columns])


ID_COLUMN = Column(
    "id", "string", "Unique within the config, and stable across rebuilds if the row is unchanged"
)
AUDIO_COLUMN = Column("audio", "audio", "The clip, as mono 16-bit FLAC")
START_COLUMN = Column("start", "float64", "Start in the source file, in seconds")
END_COLUMN = Column("end", "float64", "End in the source file, in seconds")
MAX_OVERLAP_SECONDS = 0.1  # default limit per clip; shorter detections are false positives
OVERLAP_COLUMN = Column("overlap_seconds", "float64", "Duration of overlapping speech, in seconds")
ERROR_PROBABILITY_COLUMN = Column(
    "error_probability",
    "float64",
    "Probability that the text misquotes the audio anywhere; calibrated only for Parakeet",
)
REJECT_REASON_COLUMN = Column(
    "reject_reason", "string", "Why the build rejected the row; null if it is kept"
)
REVIEW_COLUMN = Column(
    "review", "string", "The correction that applies: `accept`, `reject` or `replace`; else null"
)


class Review(StrEnum):
    """The values of `REVIEW_COLUMN`."""

    ACCEPT, REJECT, REPLACE = "accept", "reject", "replace"


def create_words_column(text_column: str) -> Column:
    """Return the `words` column, whose character offsets index `text_column`."""
    return Column(
        "words",
        "words",
        "Each word's `start` and `end` in seconds from the start of the clip, "
        f"its position in the text as `{text_column}[char_start:char_end]`, its "
        "`error_probability`, and its `score`, whose minimum is `match_score` and which is null "
        "for a word that was not verified against a reference",
    )


def compute_word_timestamps(
    clip_span: Span,
    word_spans: Sequence[Span | None],
    character_ranges: Sequence[tuple[int, int]],
    scores: Sequence[float | None],
    error_probabilities: Sequence[float | None],
) -> list[dict[str, float | None]]:
    """Return a clip's `words` value: monotonic times in seconds from the start of `clip_span`.

    `word_spans` are clamped to `clip_span`; both are in samples. `character_ranges` has each word's
    offsets in the text, `scores` its match score and `error_probabilities` its error probability. A
    word whose span is None covers the gap between its neighbours.
    """
    words, position = [], clip_span.start
    for (span, next_span), (char_start, char_end), score, error_probability in zip(
        pairwise([*word_spans, None]), character_ranges, scores, error_probabilities, strict=True
    ):
        start = max(position, clip_span.clamp(span.start)) if span else position
        end = span.end if span else next_span.start if next_span else position
        if next_span and next_span.start > start:
            end = min(end, next_span.start)
        position = max(start, clip_span.clamp(end))
        timestamps: dict[str, float | None] = {
            "start": (start - clip_span.start) / SAMPLE_RATE,
            "end": (position - clip_span.start) / SAMPLE_RATE,
        }
        offsets = {"char_start": char_start, "char_end": char_end}
        words.append(
            timestamps | offsets | {"score": score, "error_probability": error_probability}
        )
    return words


def check_licence(licence: str | None) -> None:
    """Raise `InputError` unless `licence` is None or a Hub licence id."""
    if licence is not None and licence not in HUB_LICENCES:
        close_matches = difflib.get_close_matches(licence.lower(), HUB_LICENCES, 1) or ["cc-by-4.0"]
        raise InputError(
            f"--license {licence}: expected a Hub licence id, such as {close_matches[0]}, or other"
        )


def check_sample_rate(sample_rate: int | None) -> None:
    """Raise `InputError` unless `sample_rate` is None or from 8000 to 192000 Hz."""
    if sample_rate is not None and not 8000 <= sample_rate <= 192_000:
        raise InputError(f"Sample rate {sample_rate}: expected 8000 to 192000, in hertz")
