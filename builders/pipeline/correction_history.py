"""Merges a corrections file with those that a release keeps, and binds new ones to its rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from builders.audio.span import Span, to_samples
from builders.errors import InputError
from builders.log import log_notice
from builders.pipeline.correction_records import Action, Correction, RowIdentity, is_same_text
from builders.pipeline.correction_table import read_corrections
from builders.pipeline.settings import Settings
from builders.release.filters import Condition
from builders.release.index import INDEX_FILE
from builders.release.read.reader import Query, ReleaseReader
from builders.release.schema import Corpus

HISTORY_FILE = ".parspeech-corrections.json"  # contains a local path, so it is never pushed


@dataclass(frozen=True)
class CorrectionHistory:
    """The corrections of a release, and the file that was read last."""

    corrections: list[Correction] = field(default_factory=list)
    file_path: str | None = None

    @classmethod
    def read(cls, release_directory: Path) -> CorrectionHistory:
        """Return the history in `release_directory`, which is empty if it has none."""
        path = release_directory / HISTORY_FILE
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(
                f"{path}: corrupt; delete it, and pass every corrections file again"
            ) from error

    def encode(self) -> bytes:
        """Return the history as JSON, without the corrections that never had a row."""
        bound_corrections = [correction for correction in self.corrections if correction.row]
        return msgspec.json.encode(replace(self, corrections=bound_corrections))


def _read_released_rows(
    release_directory: Path, corpus: Corpus, ids: Collection[str]
) -> dict[str, list[RowIdentity]]:
    """Return, for each of `ids`, its rows in the `corpus` release in `release_directory`."""
    rows_by_id: dict[str, list[RowIdentity]] = defaultdict(list)
    if not ids or not (release_directory / INDEX_FILE).exists():
        return rows_by_id
    reader = ReleaseReader.open(release_directory, corpus)
    for config in (config for config in corpus.configs if config.has_audio and not config.extends):
        if (name := reader.resolve_superset_config(config.name)) not in reader.index.configs:
            continue
        splits = list(reader.get_stored_config(name).shards)
        for row in reader.read_table(
            Query(name, splits, [Condition("id", "in", list(ids))])
        ).to_pylist():
            texts = (row.get(corpus.reference_column or ""), row[corpus.text_column])
            rows_by_id[row["id"]].append(
                RowIdentity(
                    config.name,
                    row["id"],
                    row[corpus.source_column],
                    reader.index.audio_digests.get(row[corpus.source_column], ""),
                    Span(to_samples(row["start"]), to_samples(row["end"])),
                    tuple(dict.fromkeys(filter(None, texts))),
                    bool(row.get("review")),
                )
            )
    return rows_by_id


def choose_row(
    correction: Correction, rows: Iterable[RowIdentity], corpus: Corpus
) -> RowIdentity | None:
    """Return the one of `rows`, which have the id of `correction`, that it names.

    Ids repeat between configs. A line that names no config of `corpus` but the default one prefers
    the row with its text, and then the default config.
    """
    return max(
        (row for row in rows if correction.config in (row.config, corpus.configs[0].name)),
        key=lambda row: (bool(row.find_text(correction.text)), row.config == correction.config),
        default=None,
    )


def _merge_correction(
    line: Correction, stored: Correction | None, rows: Sequence[RowIdentity], corpus: Corpus
) -> Correction:
    """Return `line` bound to the row that the reviewer saw, one of the released `rows`.

    A line that equals the `stored` correction keeps its binding, even if its id now names another
    row. A new line for a replaced row refers to the replacement, unless it accepts another text.
    """
    if (
        stored
        and (line.action, line.text) == (stored.action, stored.text)
        and line.replacement in ("", stored.replacement)
    ):
        return stored
    row = choose_row(line, rows, corpus)
    if not (
        stored
        and stored.replacement
        and stored.row
        and row
        and row.is_reviewed
        and row.key == stored.row.key
    ):
        return replace(line, row=row)
    accepts_other_text = (
        line.action == Action.ACCEPT
        and line.text
        and not is_same_text(line.text, stored.replacement)
    )
    replacement = line.replacement or ("" if accepts_other_text else stored.replacement)
    return replace(line, replacement=replacement, row=stored.row)


def _find_reviewed_release(settings: Settings) -> Path:
    """Return the directory of the release that a build with `settings` succeeds."""
    if settings.previous and not (settings.out / INDEX_FILE).exists():
        return Path(settings.previous).expanduser()
    return settings.out


def load_corrections(settings: Settings, corpus: Corpus) -> CorrectionHistory:
    """Return the corrections that a build of `corpus` with `settings` applies.

    They are those of the existing release, updated by the lines of `settings.corrections`.
    """
    release_directory, path = _find_reviewed_release(settings), settings.corrections
    history = CorrectionHistory.read(release_directory)
    stored = {correction.key: correction for correction in history.corrections}
    corrections = {} if settings.resets_corrections else dict(stored)
    file_path = str(path.absolute()) if path else None
    if path and not path.exists() and corrections and file_path == history.file_path:
        log_notice(f"{path} no longer exists; the release keeps its corrections.")
    elif path:
        lines = read_corrections(path, corpus, settings.language_rules)
        rows_by_id = _read_released_rows(release_directory, corpus, {line.id for line in lines})
        for line in lines:
            corrections.pop(line.key, None)
            if line.action != Action.UNDO:
                corrections[line.key] = _merge_correction(
                    line, stored.get(line.key), rows_by_id[line.id], corpus
                )
    return CorrectionHistory(list(corrections.values()), file_path)
