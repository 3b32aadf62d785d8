"""Peak memory is nearly independent of the recording's duration."""

import tracemalloc

import pytest

from tests.long_recordings import build_long_recording, write_long_recording

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("corpus", ["czech", "books"])
def test_peak_memory_grows_much_slower_than_audio_size(tmp_path, corpus):
    """`benchmarks.long_file` runs the same comparison with 1 and 12 hours."""
    peak_bytes = {}
    for minutes in (1, 10, 20):  # the first iteration is a warm-up
        sentence_count = write_long_recording(directory := tmp_path / str(minutes), minutes / 60)
        tracemalloc.start()
        try:
            assert build_long_recording(directory, corpus) > 0.9 * sentence_count
            peak_bytes[minutes] = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak_bytes[20] - peak_bytes[10] < 10 * 60 * 16_000 * 4 / 3
