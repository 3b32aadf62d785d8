"""The clip cache avoids a second decode, and does not change the release."""

import pytest

from builders.audio import decode
from builders.cache.clip_cache import CLIPS_DIRECTORY
from tests.corpora import read_directory_contents


@pytest.fixture
def decoded_sources(monkeypatch):
    sources, decode_blocks = [], decode._decode_native_blocks
    monkeypatch.setattr(
        decode,
        "_decode_native_blocks",
        lambda source, *arguments: sources.append(source) or decode_blocks(source, *arguments),
    )
    return sources


@pytest.mark.parametrize("sample_rate", [None, 22_050])
def test_recording_is_decoded_once_with_sufficient_disk_space(
    parliament, decoded_sources, monkeypatch, tmp_path, sample_rate
):
    parliament.add(sample_rate=44_100)
    parliament.build(sample_rate=sample_rate)
    assert len(decoded_sources) == 1 and not list(
        tmp_path.glob(f"release.work/{CLIPS_DIRECTORY}/*")
    )
    monkeypatch.setattr("builders.pipeline.decoding.DISK_HEADROOM_FACTOR", 1e12)
    parliament.build(out=tmp_path / "low-disk", sample_rate=sample_rate)
    assert len(decoded_sources) == 3 and read_directory_contents(
        tmp_path / "low-disk"
    ) == read_directory_contents(parliament.out)


@pytest.mark.parametrize("retained_slice", [slice(0, 0), slice(0, -20), slice(5000, None)])
def test_corrupt_cached_clips_are_recreated(library, tmp_path, retained_slice):
    library.add("a/1.wav")
    library.build(out=tmp_path / "expected")
    library.build(shard="0/1")
    (pack_path,) = tmp_path.glob(f"release.work/{CLIPS_DIRECTORY}/*")
    pack_path.write_bytes(pack_path.read_bytes()[retained_slice])
    library.build()
    assert read_directory_contents(library.out) == read_directory_contents(tmp_path / "expected")
