"""Writes a listening test page, and computes mean opinion scores (MOS) from its rating files."""

import base64
import glob
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from builders.audio.clips import encode_audio
from builders.audio.decode import decode_audio
from builders.cache.storage import compute_fingerprint, write_atomically
from builders.errors import InputError
from builders.release.card import create_template_environment
from builders.text.files import MAX_HEADER_SEARCH_LINES, TableRow, read_table, read_text
from builders.tts.samples import read_samples

RATING_STEP_BY_QUESTION = {"naturalness": 1.0, "similarity": 1.0, "text_match": 0.5}
MIN_RATING, MAX_RATING = 1.0, 5.0
PAGE_SAMPLE_RATE = 24_000
# Below a half, because Latin names in right-to-left text are far more common than the converse.
MIN_RTL_WORD_SHARE = 1 / 3

type Rater = tuple[str, str]  # the name, and the page's random id, which is empty in other files


def _compute_rtl_word_share(text: str) -> float:
    """Return the share of right-to-left words among the words of `text` that have letters."""
    is_rtl_by_word = [
        any(unicodedata.bidirectional(character) in ("R", "AL") for character in word)
        for word in text.split()
        if any(map(str.isalpha, word))
    ]
    return sum(is_rtl_by_word) / max(1, len(is_rtl_by_word))


def _detect_text_directions(texts: Sequence[str]) -> list[str]:
    """Return "rtl" or "ltr" for each of `texts`.

    A text with words of both directions is right-to-left if it, or all `texts` together, reach
    `MIN_RTL_WORD_SHARE`.
    """
    overall_share = _compute_rtl_word_share(" ".join(texts))
    return [
        "rtl" if share and max(share, overall_share) >= MIN_RTL_WORD_SHARE else "ltr"
        for share in map(_compute_rtl_word_share, texts)
    ]


def write_listening_test(samples_path: Path, output_path: Path) -> Path:
    """Write an offline rating page for `samples_path` to `output_path`, and return that path."""
    if output_path.exists():
        raise InputError(f"--out {output_path}: the file already exists; specify a new path")

    def encode_audio_base64(path: Path) -> str:
        return base64.b64encode(
            encode_audio(decode_audio(path, PAGE_SAMPLE_RATE), PAGE_SAMPLE_RATE)
        ).decode()

    samples = read_samples(samples_path)
    paths = list(
        dict.fromkeys(
            path for sample in samples for path in (sample.reference_audio, sample.generated_audio)
        )
    )
    encoded_clips = [encode_audio_base64(path) for path in paths]
    directions = _detect_text_directions([sample.transcript for sample in samples])
    page_items = [
        {
            "text": sample.transcript,
            "direction": direction,
            "reference": paths.index(sample.reference_audio),
            "generated": paths.index(sample.generated_audio),
        }
        for sample, direction in zip(samples, directions, strict=True)
    ]
    template = create_template_environment(autoescape=True).get_template("listening.html.jinja")
    # Without the prefix, a spreadsheet could parse the hex digest as a number.
    test_id = f"test-{compute_fingerprint(page_items, encoded_clips)[:12]}"
    write_atomically(
        output_path,
        template.render(
            items=page_items, audio=encoded_clips, steps=RATING_STEP_BY_QUESTION, test=test_id
        ).encode(),
    )
    return output_path


def _expand_patterns(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield each of `paths`, or the files that it matches if it is a glob pattern."""
    for path in paths:
        if path.exists() or glob.escape(str(path)) == str(path):
            yield path
        elif matches := glob.glob(str(path.expanduser())):  # noqa: PTH207 (it may be absolute)
            yield from map(Path, sorted(matches))
        else:
            raise InputError(f"{path}: no file matches this pattern")


def _is_rating_file(path: Path) -> bool:
    header_lines = read_text(path).splitlines()[:MAX_HEADER_SEARCH_LINES]
    header_text = re.sub(r"[ _-]+", "_", "\n".join(header_lines).casefold())
    return "rating_score" in header_text and "generated_audio" not in header_text


def resolve_tables(
    positional_paths: Sequence[Path], rating_paths: Sequence[Path]
) -> tuple[Path | None, list[Path]]:
    """Return the table of samples, if any, and the rating files, with glob patterns expanded.

    A shell expands `--ratings ratings-*.csv` to one option value followed by positional arguments,
    so each of `positional_paths` is classified by its header.
    """
    samples_paths: list[Path] = []
    all_rating_paths = list(_expand_patterns(rating_paths))
    for path in _expand_patterns(positional_paths):
        (all_rating_paths if _is_rating_file(path) else samples_paths).append(path)
    if len(samples_paths) > 1:
        raise InputError(
            f"{samples_paths[0]} and {samples_paths[1]}: expected one table of samples, "
            "and any other file to have the column rating_score"
        )
    return next(iter(samples_paths), None), all_rating_paths


def _read_rating_rows(paths: Sequence[Path]) -> list[TableRow]:
    """Return the rows of the rating files at `paths`, which must belong to one test.

    Sample indices start at 0 in every test, so the ratings of two tests cannot be pooled.
    """
    columns = ["user_id", "audio_index", "question_type", "rating_score"]
    rows = [row for path in paths for row in read_table(path, columns)]
    rows_with_test_id = [row for row in rows if row["test"]]
    if mismatched_row := next(
        (row for row in rows_with_test_id if row["test"] != rows_with_test_id[0]["test"]), None
    ):
        raise mismatched_row.create_error(
            f"the row is from another listening test than "
            f"{rows_with_test_id[0].table_path}; evaluate each test separately"
        )
    return rows


def _parse_rating(row: TableRow) -> float:
    with suppress(ValueError):
        if MIN_RATING <= (score := float(row["rating_score"].replace(",", "."))) <= MAX_RATING:
            return score
    raise row.create_error(f"the rating {row['rating_score']!r} is not a number from 1 to 5")


def _select_latest_ratings(
    rows: Sequence[TableRow],
) -> dict[str, dict[tuple[Rater, str], TableRow]]:
    """Return the latest of `rows` by question, then by `(rater, sample index)`.

    A rater may save a file, change a rating and save another file. Raise `InputError` if two
    scores conflict and `rated_at` does not order them.
    """
    ratings: dict[str, dict[tuple[Rater, str], TableRow]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: row["rated_at"]):
        question = row["question_type"].casefold().replace(" ", "_")
        if question not in RATING_STEP_BY_QUESTION:
            raise row.create_error(
                f"question_type must be one of {', '.join(RATING_STEP_BY_QUESTION)}, not {question!r}"
            )
        key = (row["user_id"], row["rater_id"]), row["audio_index"].removesuffix(".0")
        previous_row = ratings[question].get(key, row)
        if _parse_rating(previous_row) != _parse_rating(row) and previous_row["rated_at"] in (
            "",
            row["rated_at"],
        ):
            raise row.create_error(
                f"{row['user_id']} has already rated sample {key[1]} with a different score"
            )
        ratings[question][key] = row
    return ratings


def _compute_confidence_interval(scores: np.ndarray) -> list[float] | None:
    """Return the 95% t interval of the mean of `scores`, clamped to the rating scale.

    Return None for fewer than 2 scores.
    """
    from scipy.stats import t

    if len(scores) < 2:
        return None
    half_width = t.ppf(0.975, len(scores) - 1) * scores.std(ddof=1) / len(scores) ** 0.5
    return [
        max(MIN_RATING, float(scores.mean() - half_width)),
        min(MAX_RATING, float(scores.mean() + half_width)),
    ]


def _count_ratings(keys: Collection[tuple[Rater, str]]) -> dict[str, int]:
    return {"ratings": len(keys), "raters": len({rater for rater, _ in keys})}


def summarize_ratings(paths: Sequence[Path]) -> dict[str, Any]:
    """Return the counts of the rating files at `paths`, and under "mos" each question's MOS.

    Only each rater's latest rating of a sample counts.
    """
    ratings_by_question, mos_by_question = _select_latest_ratings(_read_rating_rows(paths)), {}
    for question, ratings in ratings_by_question.items():
        scores = np.array([_parse_rating(row) for row in ratings.values()])
        mos_by_question[question] = {
            "mean": float(scores.mean()),
            "interval": _compute_confidence_interval(scores),
            **_count_ratings(ratings),
        }
    return {
        "rating_files": len({path.resolve() for path in paths}),
        **_count_ratings([key for ratings in ratings_by_question.values() for key in ratings]),
        "mos": mos_by_question,
    }
