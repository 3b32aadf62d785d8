"""Scores the speaker ids of eight French narrators, with and without the model's calibration.

Usage: python -m benchmarks.speakers
`shifted` subtracts a mean embedding, so different speakers have a cosine near 0, as in ECAPA.
"""

import json
import shutil
from dataclasses import dataclass

import numpy as np

import parsvoice
from benchmarks.common import SCRATCH_DIRECTORY, SHARED_DIRECTORY, run_known_answer_script
from benchmarks.reading import get_reading_directory
from builders.audio.decode import decode_audio
from builders.speakers.local_clustering import normalize_embeddings
from builders.speech.embedders import choose_embedder

SPEAKERS_DIRECTORY = SHARED_DIRECTORY / "data/speech/speakers"


@dataclass
class UncalibratedEmbedder:
    """Resemblyzer without its calibration, and mean-centred if `is_shifted`."""

    is_shifted: bool
    calibration = None

    @property
    def record(self):
        """The model's identity in the release's provenance."""
        return {"name": "uncalibrated", "revision": str(self.is_shifted)}

    def load(self, device):
        """Load the model on `device`, and return `self`."""
        self.model, self.mean_embedding = choose_embedder("resemblyzer").load(device), 0
        if self.is_shifted:  # subtract the mean embedding of other speakers
            other_speaker_paths = sorted((SPEAKERS_DIRECTORY / "librispeech-en").rglob("*.flac"))
            self.mean_embedding = np.mean(
                self.model.embed([decode_audio(path) for path in other_speaker_paths]), 0
            )
        return self

    def embed(self, clips):
        """Return the L2-normalised embedding of each of `clips`."""
        return normalize_embeddings(self.model.embed(clips) - self.mean_embedding)


def main():
    """Build and score the readings with each embedder."""
    input_directory, output_directory = (
        get_reading_directory(0, SPEAKERS_DIRECTORY / "librivox-fr"),
        SCRATCH_DIRECTORY / "speakers",
    )
    models = {
        "resemblyzer": "resemblyzer",
        "withheld": UncalibratedEmbedder(False),
        "shifted": UncalibratedEmbedder(True),
    }
    for name, model in models.items():
        shutil.rmtree(output_directory, ignore_errors=True)
        options = {"language": "fr", "speaker_model": model, "duration": (1, 30), "workers": 1}
        summary = parsvoice.build(input_directory / "catalog.csv", out=output_directory, **options)
        print(f"{name}: merged at {summary.index.provenance.settings['merge_threshold']}")
        for config, scores in run_known_answer_script(
            "score_narration.py", input_directory, output_directory
        ).items():
            print(
                f"  {config}: "
                f"{json.dumps({metric: value for metric, value in scores.items() if value})}",
                flush=True,
            )


if __name__ == "__main__":
    main()
