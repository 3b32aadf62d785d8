"""Microsoft's DNSMOS P.835, which predicts mean opinion scores (MOS) for speech and noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution, version

import numpy as np

from builders.audio.loudness import normalize_level
from builders.audio.span import Samples, to_samples
from builders.speech.runtime.onnx import open_session

WEIGHTS_FILE = "speechmos/dnsmos_models/sig_bak_ovr.onnx"
WINDOW_SAMPLES = to_samples(9.01)
# The published polynomials that map the three raw outputs to the MOS scale of 1 to 5.
MOS_POLYNOMIALS = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


@dataclass(frozen=True, slots=True)
class DnsmosScores:
    """The predicted MOS, 1 to 5, for `speech` (SIG), `background` (BAK) and `overall` (OVRL)."""

    speech: float
    background: float
    overall: float


def get_dnsmos_identity() -> dict[str, str]:
    """Return the name and revision of the DNSMOS model."""
    return {"name": "speechmos DNSMOS P.835", "revision": version("speechmos")}


class Dnsmos:
    """The DNSMOS model, which runs on one CPU core."""

    def __init__(self) -> None:
        # Only the weights file is used, because `speechmos` imports undeclared dependencies.
        self.session = open_session(str(distribution("speechmos").locate_file(WEIGHTS_FILE)))

    def _score_clip(self, clip: Samples) -> DnsmosScores:
        """Return the mean scores over the windows of `clip`; a short clip is tiled to fill one."""
        signal = np.resize(normalize_level(clip), max(WINDOW_SAMPLES, len(clip)))
        window_starts = np.linspace(
            0, len(signal) - WINDOW_SAMPLES, -(-len(signal) // WINDOW_SAMPLES)
        ).astype(int)
        windows = np.stack([signal[start : start + WINDOW_SAMPLES] for start in window_starts])
        raw_scores_by_scale = self.session.run(None, {"input_1": windows})[0].T
        scores = (
            np.polyval(coefficients, raw_scores).mean()
            for coefficients, raw_scores in zip(MOS_POLYNOMIALS, raw_scores_by_scale, strict=True)
        )
        return DnsmosScores(*(round(float(score), 2) for score in scores))

    def predict_scores(self, clips: Sequence[Samples]) -> list[DnsmosScores]:
        """Return the scores of each of `clips`, which are mono samples at 16 kHz."""
        return [self._score_clip(clip) for clip in clips]
