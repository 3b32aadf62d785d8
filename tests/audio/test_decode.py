import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from builders.audio import decode as decoding
from builders.audio.clips import extract_clips
from builders.audio.decode import decode_audio
from builders.audio.track import open_track
from builders.errors import InputError
from tests.scripted import decode_tones, synthesize_items, write_recording

TEXT = "Pole kolo maso."


def transcribe_file(path):
    return " ".join(word.text for word in decode_tones(decode_audio(path)))


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "m4b", "flac", "ogg", "opus", "wav"])
def test_every_format_preserves_words_and_timestamps(tmp_path, require_dependency, suffix):
    require_dependency("ffmpeg")
    ((start, _),) = write_recording(tmp_path / "source.wav", [TEXT], sample_rate=48_000)
    output_path = tmp_path / f"kniha číslo ۲.{suffix}"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", tmp_path / "source.wav", "-ac", "2", output_path],
        check=True,
    )
    assert transcribe_file(output_path) == TEXT
    assert decode_tones(decode_audio(output_path))[0].span.start / 16_000 == pytest.approx(
        start, abs=0.021
    )


@pytest.mark.parametrize("sample_rate", [11_025, 22_050, 44_100, 96_000])
def test_any_sample_rate_decodes_despite_wrong_suffix(tmp_path, sample_rate):
    write_recording(tmp_path / "really-flac.mp3", [TEXT], sample_rate=sample_rate, format="FLAC")
    assert transcribe_file(tmp_path / "really-flac.mp3") == TEXT


def test_speech_in_one_of_six_channels_is_decoded(tmp_path):
    signal = synthesize_items([TEXT])[0]
    soundfile.write(tmp_path / "a.wav", np.pad(signal[:, None], ((0, 0), (4, 1))), 16_000)
    assert transcribe_file(tmp_path / "a.wav") == TEXT


def test_concatenated_mp3s_with_different_sample_rates_are_decoded(tmp_path):
    write_recording(tmp_path / "a.mp3", [TEXT], sample_rate=44_100)
    write_recording(tmp_path / "b.mp3", [TEXT], sample_rate=22_050)
    (tmp_path / "ab.mp3").write_bytes(
        (tmp_path / "a.mp3").read_bytes() + (tmp_path / "b.mp3").read_bytes()
    )
    assert transcribe_file(tmp_path / "ab.mp3") == f"{TEXT} {TEXT}"


def test_variable_bit_rate_clip_is_extracted_by_sample_count(tmp_path):
    time_ranges = write_recording(
        tmp_path / "a.mp3",
        [20, "Pole.", 20, TEXT],
        sample_rate=44_100,
        bitrate_mode="VARIABLE",
        compression_level=0.3,
    )
    (clip,) = extract_clips(tmp_path / "a.mp3", [time_ranges[-1]], 16_000)
    assert [word.text for word in decode_tones(clip)] == TEXT.split()


def test_truncated_file_decodes_up_to_truncation(tmp_path):
    write_recording(
        tmp_path / "a.mp3",
        [TEXT, 3, "Konec."],
        sample_rate=44_100,
        bitrate_mode="CONSTANT",
        compression_level=0.5,
    )
    content = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(content[: len(content) // 2])
    assert transcribe_file(tmp_path / "a.mp3") == TEXT


@pytest.mark.parametrize(
    "content", [b"", b"<html>Not found</html>", b"ffconcat version 1.0\nfile secret.wav\n"]
)
def test_non_audio_file_raises_error_with_file_name(tmp_path, content):
    write_recording(tmp_path / "secret.wav", [TEXT])
    (tmp_path / "a.mp3").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp3: "), open_track(tmp_path / "a.mp3"):
        pass


def test_file_above_max_duration_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_DURATION_HOURS", 0.001)
    write_recording(tmp_path / "a.wav", [5])
    with pytest.raises(InputError, match="limit"):
        decode_audio(tmp_path / "a.wav")


def test_open_track_does_not_keep_audio_in_memory(tmp_path):
    soundfile.write(tmp_path / "hour.flac", np.zeros(3600 * 8000, np.int16), 8000)
    tracemalloc.start()
    with open_track(tmp_path / "hour.flac") as track:
        peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert track.length == 3600 * 16_000
    assert peak_bytes < 30e6


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(1, 900)), max_size=8))
def test_overlapping_clips_equal_source_samples(tmp_path_factory, frame_ranges):
    path = tmp_path_factory.getbasetemp() / "noise.wav"
    if not path.exists():
        soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 30 * 16_000), 16_000)
    signal = decode_audio(path)
    frame_ranges = sorted(frame_ranges)
    clips = extract_clips(
        path, [(start / 100, (start + length) / 100) for start, length in frame_ranges], 16_000
    )
    for (start, length), clip in zip(frame_ranges, clips, strict=True):
        assert np.array_equal(clip, signal[start * 160 : (start + length) * 160])


def test_non_utf8_tags_do_not_affect_decoding(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 16_000, 1) as file:
        file.title = "Kxxn"
        file.write(synthesize_items([TEXT])[0])
    content = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(content.replace(b"Kxxn", "Kůň.".encode("cp1250")))
    assert transcribe_file(tmp_path / "a.wav") == TEXT
