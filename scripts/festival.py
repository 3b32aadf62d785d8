"""Synthesises Czech with Debian's Festival voices, and returns word timestamps."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from builders.audio.decode import decode_audio
from builders.audio.span import SAMPLE_RATE

VOICES = ("czech_ph", "czech_dita", "czech_machac", "czech_krb")
ENCODING = "iso8859_2"


def synthesize_lines(lines, sample_rate=SAMPLE_RATE):
    """Return the samples at `sample_rate` and the words of each (voice, text) in `lines`.

    Each word is a tuple of its text, start and end, in seconds.
    """
    with TemporaryDirectory() as temporary_directory:
        script, current_voice = [], None
        for line_index, (voice, text) in enumerate(lines):
            sanitized_text = text.replace("\\", "").replace('"', "")
            script += [f"(voice_{voice})"] * (voice != current_voice) + [
                f'(set! u (utt.synth (Utterance Text "{sanitized_text}")))',
                f'(utt.save.wave u "{temporary_directory}/{line_index}.wav" \'riff)',
                f'(mapcar (lambda (w) (format t "WORD {line_index} %f %f %s\\n" (item.feat w "word_start")'
                ' (item.feat w "word_end") (item.name w))) (utt.relation.items u \'Word))',
            ]
            current_voice = voice
        Path(temporary_directory, "say.scm").write_text("\n".join(script), ENCODING, "ignore")
        output = subprocess.run(
            ["festival", "-b", f"{temporary_directory}/say.scm"], capture_output=True, check=True
        ).stdout
        words = [[] for _ in lines]
        for line in output.decode(ENCODING).splitlines():
            if line.startswith("WORD "):
                _, line_index, start, end, word = line.split(maxsplit=4)
                words[int(line_index)] += [(word, float(start), float(end))] * (float(end) > 0)
        return [
            (
                decode_audio(Path(temporary_directory, f"{line_index}.wav"), sample_rate),
                words[line_index],
            )
            for line_index in range(len(lines))
        ]


def synthesize_recording(lines, sample_rate=SAMPLE_RATE, pause_seconds=0.45, noise_std=3e-4):
    """Return `lines` synthesised as one waveform, and the word timestamps of each line.

    Each line is followed by `pause_seconds` of silence, and Gaussian noise of `noise_std` is added.
    """
    waveforms, word_timestamps, offset_seconds = [np.zeros(sample_rate // 2, np.float32)], [], 0.5
    for samples, words in synthesize_lines(lines, sample_rate):
        word_timestamps.append(
            [(word, offset_seconds + start, offset_seconds + end) for word, start, end in words]
        )
        waveforms += [
            samples * (0.5 / np.abs(samples).max()),
            np.zeros(round(pause_seconds * sample_rate), np.float32),
        ]
        offset_seconds += (len(waveforms[-2]) + len(waveforms[-1])) / sample_rate
    waveform = np.concatenate(waveforms)
    return waveform + np.random.default_rng(0).normal(0, noise_std, len(waveform)).astype(
        np.float32
    ), word_timestamps
