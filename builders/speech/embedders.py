"""Selects a speaker embedder by name, and defers importing model code until it is loaded."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Protocol

from builders.audio.span import Samples
from builders.errors import InputError, ModelError, summarize_error
from builders.speech.checkpoints import Checkpoint

ECAPA_MODEL = "speechbrain/spkrec-ecapa-voxceleb"
ECAPA_WEIGHTS_FILE = "embedding_model.ckpt"
RESEMBLYZER_MODEL, PITCH_MODEL = "resemblyzer", "pitch"
MIN_COSINE_DISTANCE = 0.03
_RESEMBLYZER_INSTALL_COMMAND = f"{Path(sys.executable).name} -m pip install --no-deps Resemblyzer"
_RESEMBLYZER_HINT = (
    f"To use Resemblyzer instead, run `{_RESEMBLYZER_INSTALL_COMMAND}` and add "
    f"`--speaker-model {RESEMBLYZER_MODEL}`."
)


class Embedder(Protocol):
    """A loaded speaker embedding model."""

    def embed(self, clips: Sequence[Samples]) -> Samples:
        """Return the L2-normalised speaker embedding of each of `clips`, as rows."""


@dataclass(frozen=True)
class Calibration:
    """The similarity thresholds of one speaker embedder.

    Similarities are cosine similarities, corrected upward for short speech durations.
    """

    # The speech duration at which noise accounts for half of an embedding's squared norm.
    noise_equivalent_seconds: float
    # The minimum similarity of one speaker's clips in local clustering.
    local_merge_threshold: float
    # The minimum similarity at which global clustering merges local speakers.
    global_merge_threshold: float
    # Speakers within this margin below `global_merge_threshold` are assigned to the same split.
    similarity_margin: float
    # Phrases with a lower similarity are never combined into one clip.
    speaker_change_threshold: float

    @classmethod
    def from_noise(cls, noise_equivalent_seconds: float) -> Calibration:
        """Return the thresholds derived from `noise_equivalent_seconds`.

        Every threshold scales with the cosine distance between two short clips of one speaker.
        """
        base_distance = max(
            MIN_COSINE_DISTANCE, noise_equivalent_seconds / (4 + noise_equivalent_seconds)
        )
        return cls(
            noise_equivalent_seconds,
            1 - base_distance,
            1 - 0.61 * base_distance,
            0.46 * base_distance,
            1 - 1.84 * base_distance,
        )


class EmbedderChoice(Protocol):
    """An unloaded speaker embedder."""

    @property
    def record(self) -> dict[str, str]:
        """The model's `name` and `revision`, which identify it in the cache."""

    @property
    def calibration(self) -> Calibration | None:
        """The model's thresholds, or None to estimate them from the clips of each build."""

    def load(self, device: str) -> Embedder:
        """Return the embedder, loaded on `device`."""


@dataclass(frozen=True)
class _BuiltinEmbedderChoice:
    """The `EmbedderChoice` for ECAPA-TDNN or Resemblyzer weights at `weights_path`."""

    record: dict[str, str]
    calibration: Calibration | None
    weights_path: Path

    def load(self, device: str) -> Embedder:
        """Return the embedder, loaded on `device`; raise `ModelError` if loading fails."""
        try:
            if self.weights_path.name != ECAPA_WEIGHTS_FILE:
                from builders.speech.resemblyzer import Resemblyzer

                return Resemblyzer(self.weights_path, device)
            from builders.speech.ecapa import Ecapa

            return Ecapa(self.weights_path, device)
        except Exception as error:  # a corrupt checkpoint raises many exception types
            raise ModelError(
                f"--speaker-model {self.record['name']}: cannot be loaded ({summarize_error(error)}). "
                f"{_RESEMBLYZER_HINT}"
            ) from error


@dataclass(frozen=True)
class _PitchEmbedderChoice:
    """The `EmbedderChoice` of the demo, which has one high and one low voice."""

    record = {"name": PITCH_MODEL, "revision": "1"}
    calibration = Calibration(0.1, 0.7, 0.7, 0.1, 0.4)

    def load(self, device: str) -> Embedder:
        """Return the embedder, which runs on the CPU for any `device`."""
        from builders.speech.pitch_embedder import PitchEmbedder

        return PitchEmbedder()


def choose_embedder(name: str | EmbedderChoice) -> EmbedderChoice:
    """Return the unloaded speaker embedder `name`.

    `name` is `resemblyzer`, `ecapa`, `pitch`, a Hub name, a directory or an `EmbedderChoice`.
    """
    if not isinstance(name, str):
        return name
    if name == PITCH_MODEL:
        return _PitchEmbedderChoice()
    if name.lower() == RESEMBLYZER_MODEL:
        try:
            package = distribution("Resemblyzer")
        except PackageNotFoundError:
            raise InputError(
                f"--speaker-model {name}: its weights are missing; run `{_RESEMBLYZER_INSTALL_COMMAND}`"
            ) from None
        weights_path = Path(str(package.locate_file("resemblyzer/pretrained.pt")))
        calibration = Calibration(0.6, 0.87, 0.92, 0.06, 0.76)
        return _BuiltinEmbedderChoice(
            {"name": RESEMBLYZER_MODEL, "revision": package.version}, calibration, weights_path
        )
    try:
        checkpoint = Checkpoint.from_name(
            ECAPA_MODEL if name == "ecapa" else name, "--speaker-model", ECAPA_WEIGHTS_FILE
        )
    except InputError as error:
        raise InputError(f"{error}. {_RESEMBLYZER_HINT}") from error
    return _BuiltinEmbedderChoice(
        checkpoint.identity, None, checkpoint.fetch_file(ECAPA_WEIGHTS_FILE)
    )
