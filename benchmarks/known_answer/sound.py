"""Real speech clips and the few audio operations that the generators share."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from scipy.signal import butter, sosfiltfilt

DATA = (
    Path(os.environ.get("PARSPEECH_SHARED", Path(__file__).resolve().parents[3] / "shared"))
    / "data"
)
RATE = 44_100
FRAME = RATE // 100
SPEECH_RMS = 0.05
AUDIBLE_DB = -40  # a clip is trimmed to the frames this close to its loudest
VOICED_DB = -25  # a cut through frames this loud damages a word

Span = tuple[float, float]


@dataclass(frozen=True)
class Clip:
    name: str
    speaker: str
    text: str
    samples: np.ndarray
    voiced: list[Span]  # seconds from the clip's start

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE


def read_manifest(folder: Path) -> list[dict[str, str]]:
    with (folder / "manifest.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def read_audio(path: Path, rate: int = RATE) -> np.ndarray:
    samples, source_rate = sf.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(axis=1), source_rate, rate)


def write_mp3(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    settings = {"bitrate_mode": "CONSTANT", "compression_level": 0.65}  # 128 kbit/s
    with sf.SoundFile(path, "w", RATE, 1, format="MP3", **settings) as file:
        for at in range(0, len(samples), RATE):
            file.write(np.clip(samples[at : at + RATE], -1, 1))


def without_rumble(samples: np.ndarray) -> np.ndarray:
    """Some sources drift off zero, which would pass for voice."""
    return sosfiltfilt(butter(2, 40, "highpass", fs=RATE, output="sos"), samples).astype(np.float32)


def load_clip(folder: Path, row: dict[str, str]) -> Clip:
    """The clip without its outer silence, at a common loudness."""
    samples = without_rumble(read_audio(folder / row["file"]))
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    level = 10 * np.log10((frames**2).mean(axis=1) + 1e-12)
    level -= level.max()
    audible = np.flatnonzero(level > AUDIBLE_DB)
    kept = slice(audible[0], audible[-1] + 1)
    frames, voiced = frames[kept], level[kept] > VOICED_DB
    edges = np.flatnonzero(np.diff(voiced, prepend=False, append=False)) / 100
    spans = list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
    samples = frames.ravel() * (SPEECH_RMS / rms(frames[voiced]))
    return Clip(row["file"], row["speaker"], row["text"], samples, spans)


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt((samples**2).mean()))


def below_speech(samples: np.ndarray, db: float) -> np.ndarray:
    return samples * (SPEECH_RMS * 10 ** (-db / 20) / rms(samples))


def room_tone(length: int, db: float, rng: np.random.Generator) -> np.ndarray:
    """Low-passed noise, so that no pause is digital silence."""
    white = rng.standard_normal(length, dtype=np.float32)
    return below_speech(np.convolve(white, np.hanning(9).astype(np.float32), "same"), db)


def lay_out(clips: list[Clip], starts: list[float], seconds: float) -> np.ndarray:
    track = np.zeros(round(seconds * RATE), dtype=np.float32)
    for clip, start in zip(clips, starts, strict=True):
        at = round(start * RATE)
        track[at : at + len(clip.samples)] += clip.samples
    return track


def merge(spans: list[Span], gap: float = 0.0) -> list[Span]:
    """Joins spans that overlap or lie within `gap` of each other."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def overlap(a: Span, b: Span) -> float:
    return max(0.0, min(a[1], b[1]) - max(a[0], b[0]))
