"""The ParsVoice loader. The methods are declared here so that their filter keywords are typed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from builders.parsvoice.corpus import PERSIAN, PersianSelection
from builders.release.read.loader import LoadedDataset, Loader
from builders.release.read.reader import Totals

if TYPE_CHECKING:
    from datasets import Dataset


class ParsVoice(Loader):
    """Loads a release from a directory or the Hub. `config` defaults to `tts`."""

    corpus = PERSIAN

    def load(
        self,
        config: str | None = None,
        split: str | None = None,
        *,
        streaming: bool = False,
        sample_rate: int | None = None,
        **filters: Unpack[PersianSelection],
    ) -> LoadedDataset:
        """Return the rows of `config` and `split` that pass `filters`, lazily if `streaming`.

        With `sample_rate` (Hz), audio is decoded to arrays, which does not require FFmpeg.
        """
        return self._load_dataset(config, split, streaming, sample_rate, filters)

    def metadata(
        self,
        config: str | None = None,
        split: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        **filters: Unpack[PersianSelection],
    ) -> Dataset:
        """Return `columns`, without audio, of the `config` and `split` rows that pass `filters`."""
        return self._load_metadata(config, split, columns, filters)

    def summary(
        self,
        config: str | None = None,
        split: str | None = None,
        **filters: Unpack[PersianSelection],
    ) -> Totals:
        """Return the row count, hours and speaker count of `config` and `split` after `filters`."""
        return self._compute_totals(config, split, filters)
