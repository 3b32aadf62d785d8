"""Formats rows of a release as unmodified `datasets` loads them."""

from collections.abc import Sequence
from pathlib import Path

import datasets

from builders.audio.decode import decode_audio
from builders.audio.span import SAMPLE_RATE


def format_preview(
    release_directory: Path, config: str, columns: Sequence[str], row_count: int = 5
) -> str:
    """Format `columns` of the first `row_count` train rows of `config` in `release_directory`."""
    dataset = datasets.load_dataset(str(release_directory), config, split="train", streaming=True)
    lines = [f'\nload_dataset("{release_directory}", "{config}", split="train") begins:']
    # The `datasets` decoder requires FFmpeg, which a demo must not depend on.
    for row in dataset.cast_column("audio", datasets.Audio(decode=False)).take(row_count):
        lines += [
            "",
            f"  {'audio':<18} {len(decode_audio(row['audio']['bytes'])) / SAMPLE_RATE:.2f} s of FLAC",
        ]
        lines += [f"  {column:<18} {row[column]}" for column in columns]
    return "\n".join(lines)
