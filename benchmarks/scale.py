"""Runs every stage that needs no model on a synthetic corpus of the real size.

Usage: python -m benchmarks.scale czech RECORDINGS | speakers EMBEDDINGS
The Czech recordings last 15 s and have 185 words. Only the models are scripted.
"""

import datetime
import os
import random
import shutil
import sys
import time

import numpy as np
import soundfile

import parczech4speech
from benchmarks.common import SCRATCH_DIRECTORY, PeakMemoryMonitor
from builders.audio.span import SAMPLE_RATE, Span
from builders.pipeline.speaker_splits import assign_speaker_splits
from builders.speakers.global_clustering import (
    SpeakerTable,
    assign_speaker_ids,
    cluster_with_min_duration,
)
from builders.speakers.local_clustering import find_local_speakers, normalize_embeddings
from builders.speech.embedders import Calibration
from builders.speech.overlap import OverlapDetector
from builders.speech.recognizer import Recognition, Word
from scripts.make_samples import create_component_xml
from tests.scripted import ScriptedScorer, predict_no_overlap

SENTENCES_PER_RECORDING, WORDS_PER_SENTENCE = 37, 5
WORD_SAMPLES, SENTENCE_SAMPLES = 800, 6400
VOCABULARY = [
    "".join(random.Random(index).choices("aeiouklmnprst", k=7)) for index in range(50_000)
]
RECORDINGS_PER_DAY = 30


def read_clocks():
    """Return the wall time and the CPU time of all cores, in seconds."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def generate_words(recording_index):
    """Return the deterministic word list of the recording `recording_index`."""
    return random.Random(recording_index).choices(
        VOCABULARY, k=SENTENCES_PER_RECORDING * WORDS_PER_SENTENCE
    )


def compute_word_span(word_index):
    """Return the span, in samples, of the word at `word_index`."""
    start = (
        word_index // WORDS_PER_SENTENCE * SENTENCE_SAMPLES
        + word_index % WORDS_PER_SENTENCE * WORD_SAMPLES
    )
    return Span(start, start + WORD_SAMPLES)


class IndexedRecognizer(ScriptedScorer):
    """Reads the recording index from the first sample, and misrecognises every twentieth word."""

    def recognize(self, windows):
        """Yield the scripted recognition of each of `windows`."""
        for window in windows:
            words = generate_words(round(window[0] * 32768))
            hypothesis = (
                word if index % 20 else word[:-1] + "z" for index, word in enumerate(words, 1)
            )
            yield Recognition(
                [Word(word, compute_word_span(index)) for index, word in enumerate(hypothesis)]
            )


def write_corpus(directory, recording_count):
    """Write `recording_count` recordings and their TEI components to `directory`."""
    rng = random.Random(0)
    (directory / "tei").mkdir(parents=True)
    sentence_signal = np.pad(
        8000 * np.sin(np.arange(WORDS_PER_SENTENCE * WORD_SAMPLES) / 4),
        (0, SENTENCE_SAMPLES - WORDS_PER_SENTENCE * WORD_SAMPLES),
    )
    signal = np.tile(sentence_signal, SENTENCES_PER_RECORDING).astype(np.int16)
    for index in range(recording_count):
        date = datetime.date(2014, 1, 1) + datetime.timedelta(index // RECORDINGS_PER_DAY * 4)
        name, words = f"audio/psp/{date:%Y/%m/%d/%Y%m%d}{index:08}.flac", generate_words(index)
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        signal[0] = index
        soundfile.write(directory / name, signal, SAMPLE_RATE)
        lines = [
            (
                f"S{(index + sentence_index * rng.randint(1, 2)) % 300 * 2 + sentence_index % 2}",
                " ".join(
                    words[
                        sentence_index * WORDS_PER_SENTENCE : (sentence_index + 1)
                        * WORDS_PER_SENTENCE
                    ]
                )
                + ".",
            )
            for sentence_index in range(SENTENCES_PER_RECORDING)
        ]
        (directory / f"tei/c{index}.xml").write_text(
            create_component_xml(lines, f"c{index}", name, str(date))
        )


def run_czech_benchmark(recording_count):
    """Build `recording_count` recordings, and return the start times and row count per config."""
    directory = SCRATCH_DIRECTORY / f"scale-{recording_count}"
    if not directory.exists():
        write_corpus(directory, recording_count)
    for old_directory in directory.glob("release*"):
        shutil.rmtree(old_directory)
    OverlapDetector.predict_activity = predict_no_overlap
    start_times = read_clocks()
    summary = parczech4speech.build(
        tei=directory / "tei",
        audio=directory / "audio",
        out=directory / "release",
        recognizer=IndexedRecognizer(),
        device="cpu",
        workers=1,
    )
    row_counts = {
        name: sum(counts.rows for counts in config.counts.values())
        for name, config in summary.index.configs.items()
    }
    return start_times, row_counts


def run_speaker_benchmark(embedding_count):
    """Cluster `embedding_count` random embeddings, and return the start times and a summary."""
    rng, calibration = np.random.default_rng(0), Calibration(0.1, 0.6, 0.85, 0.1, 0.5)
    clip_counts = [
        embedding_count // 60,
        *[1000] * ((embedding_count - embedding_count // 60) // 1000),
    ]
    true_centroids = normalize_embeddings(rng.normal(size=(len(clip_counts) // 2, 192)))
    start_times, local_speakers = read_clocks(), []
    for index, clip_count in enumerate(clip_counts):
        embeddings = normalize_embeddings(
            true_centroids[index % len(true_centroids)]
            + 0.04 * rng.standard_normal((clip_count, 192), np.float32)
        )
        clusters = find_local_speakers(
            embeddings, np.full(clip_count, 5, np.float32), np.full(clip_count, 2), calibration
        )
        local_speakers += [
            (str(index), centroid, seconds)
            for centroid, seconds in zip(clusters.centroids, clusters.seconds, strict=True)
        ]
    global_speakers = assign_speaker_ids(
        SpeakerTable(
            *map(np.array, zip(*local_speakers, strict=True)),
            np.zeros(len(local_speakers), int),
            "",
        ),
        None,
        calibration,
        cluster_with_min_duration,
    )
    splits = assign_speaker_splits(
        global_speakers, {}, dict.fromkeys(global_speakers.ids.tolist(), 1.0), {}, calibration
    )
    return (
        start_times,
        f"{len(splits)} speakers found, {len(true_centroids)} true; "
        f"the largest book has {clip_counts[0]} clips",
    )


def main():
    """Run the benchmark that `sys.argv` specifies, and print its time and peak memory."""
    with PeakMemoryMonitor() as memory:
        start_times, result = {"czech": run_czech_benchmark, "speakers": run_speaker_benchmark}[
            sys.argv[1]
        ](int(sys.argv[2]))
    wall_seconds, cpu_seconds = read_clocks() - start_times
    print(f"{result}: {wall_seconds:.1f} s, {cpu_seconds:.1f} core-seconds, {memory}")


if __name__ == "__main__":
    main()
