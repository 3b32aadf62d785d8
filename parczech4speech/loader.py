"""The ParCzech4Speech loader. It redeclares each method so that the filter keywords are typed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from builders.parczech.corpus import CZECH, CzechSelection
from builders.release.read.loader import LoadedDataset, Loader
from builders.release.read.reader import Totals

if TYPE_CHECKING:
    from datasets import Dataset


class ParCzech4Speech(Loader):
    """A release in a local directory or on the Hub. `config` defaults to `segmented`."""

    corpus = CZECH

    def load(
        self,
        config: str | None = None,
        split: str | None = None,
        *,
        streaming: bool = False,
        sample_rate: int | None = None,
        **filters: Unpack[CzechSelection],
    ) -> LoadedDataset:
        """Return the rows of `config` and `split` that match `filters`, lazily if `streaming`.

        With `sample_rate` (in Hz), audio is decoded to arrays and FFmpeg is not required.
        """
        return self._load_dataset(config, split, streaming, sample_rate, filters)

    def metadata(
        self,
        config: str | None = None,
        split: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        **filters: Unpack[CzechSelection],
    ) -> Dataset:
        """Return the `columns` of the rows that `load` would return, without audio."""
        return self._load_metadata(config, split, columns, filters)

    def summary(
        self, config: str | None = None, split: str | None = None, **filters: Unpack[CzechSelection]
    ) -> Totals:
        """Return the row count, hours and speaker count of `config` and `split` after `filters`."""
        return self._compute_totals(config, split, filters)
