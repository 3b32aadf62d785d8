"""Files whose speech a naive decoder would drop, shift in time or splice."""

import subprocess

import numpy as np
import pytest
import soundfile

from builders.audio.clips import encode_audio
from builders.audio.decode import decode_audio
from builders.audio.span import SAMPLE_RATE
from builders.audio.track import open_track
from tests.scripted import decode_tones, generate_sentences, synthesize_items, write_recording

TEXTS = generate_sentences(8, seed=21)
SPEECH, TIME_RANGES = synthesize_items(TEXTS)
EXPECTED_WORDS = " ".join(TEXTS).lower().split()


@pytest.fixture
def ffmpeg(tmp_path, require_dependency):
    require_dependency("ffmpeg")
    write_recording(tmp_path / "speech.wav", TEXTS, sample_rate=48_000)

    def run_ffmpeg(arguments):
        subprocess.run(["ffmpeg", "-v", "error", *arguments.split()], cwd=tmp_path, check=True)
        return tmp_path / arguments.split()[-1]

    return run_ffmpeg


def transcribe_words(path):
    return [word.text.lower() for word in decode_tones(decode_audio(path))]


def read_diagnostics(path):
    with open_track(path) as track:
        return track.diagnostics


def test_inverted_channel_does_not_cancel_speech(tmp_path):
    second_channel = np.concatenate([-SPEECH, SPEECH])
    soundfile.write(
        tmp_path / "a.wav", np.stack([np.tile(SPEECH, 2), second_channel], 1), SAMPLE_RATE
    )
    hypothesis = transcribe_words(tmp_path / "a.wav")
    assert (
        hypothesis[: len(EXPECTED_WORDS) - 9] == EXPECTED_WORDS[:-9]
        and hypothesis[9 - len(EXPECTED_WORDS) :] == EXPECTED_WORDS[9:]
    )


@pytest.mark.parametrize(("suffix", "channel"), [("flac", 2), ("wav", 2), ("wav", 4)])
def test_surround_downmix_keeps_speech_and_excludes_music(tmp_path, suffix, channel):
    channels = np.tile(0.3 * np.sin(np.arange(len(SPEECH)) / 9)[:, None], 6)
    channels[:, channel] = SPEECH
    soundfile.write(tmp_path / f"a.{suffix}", channels, SAMPLE_RATE)
    assert np.abs(decode_audio(tmp_path / f"a.{suffix}") - SPEECH).max() < 1e-3
    assert f"from {channel + 1}" in read_diagnostics(tmp_path / f"a.{suffix}").notes[0]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "mov"])
def test_delayed_audio_stream_has_playback_timestamps(ffmpeg, suffix):
    video = ffmpeg(f"-f lavfi -i color=s=32x32:d=50:r=2 -itsoffset 4 -i speech.wav a.{suffix}")
    assert decode_tones(decode_audio(video))[0].span.start / SAMPLE_RATE == pytest.approx(
        TIME_RANGES[0][0] + 4, abs=0.03
    )
    assert not read_diagnostics(video).damaged_spans


def test_default_track_is_decoded(ffmpeg):
    input_arguments = "-f lavfi -t 40 -i anullsrc -i speech.wav -map 0 -map 1"
    assert (
        transcribe_words(ffmpeg(f"{input_arguments} -disposition:0 0 -disposition:1 default a.mp4"))
        == EXPECTED_WORDS
    )


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus"])
def test_concatenated_files_decode_completely_without_damage(ffmpeg, suffix):
    path = ffmpeg(f"-i speech.wav -metadata title=One a.{suffix}")
    path.write_bytes(path.read_bytes() * 2)
    assert transcribe_words(path) == EXPECTED_WORDS * 2 and not read_diagnostics(path).damaged_spans


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus", "flac", "webm", "wma"])
def test_gap_is_marked_damaged_and_both_sides_are_decoded(ffmpeg, suffix):
    path = ffmpeg(f"-i speech.wav a.{suffix}")
    assert not read_diagnostics(path).damaged_spans
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + content[len(content) // 2 + 1001 :])
    hypothesis, damaged_span = (
        decode_tones(decode_audio(path)),
        read_diagnostics(path).damaged_spans[0],
    )
    words_before = [word.text.lower() for word in hypothesis if word.span.end < damaged_span.start]
    words_after = [word.text.lower() for word in hypothesis if word.span.start > damaged_span.end][
        1:
    ]
    assert len(words_before) > 10 and words_before == EXPECTED_WORDS[: len(words_before)]
    assert len(words_after) > 10 and words_after == EXPECTED_WORDS[-len(words_after) :]


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus", "flac", "webm", "wav", "aiff"])
def test_truncated_file_is_detected(ffmpeg, suffix):
    path = ffmpeg(f"-i speech.wav a.{suffix}")
    assert not read_diagnostics(path).is_truncated
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    assert (
        read_diagnostics(path).is_truncated and transcribe_words(path)[:10] == EXPECTED_WORDS[:10]
    )


def test_audio_above_full_scale_is_scaled_not_clipped():
    assert np.allclose(
        decode_audio(encode_audio(SPEECH * 20, SAMPLE_RATE)),
        SPEECH / np.abs(SPEECH).max(),
        atol=1e-4,
    )
