"""Scores the noise and music conditions of `tts` on generated books, without a recogniser.

Usage: python -m benchmarks.signal_conditions DIRECTORY
DIRECTORY is an output of `make_books.py`. Each utterance is one clip, cut at its true times.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from builders.audio.bandwidth import BandwidthMeter
from builders.audio.signal_metrics import compute_signal_metrics
from builders.audio.span import Span, to_samples
from builders.audio.track import open_track
from builders.parsvoice.thresholds import DEFAULT_THRESHOLDS

LEADING_MARGIN_SECONDS, TRAILING_MARGIN_SECONDS = 0.15, 0.2


def main():
    """Print, per condition and clean voice, how many clips are flagged and how many pass."""
    directory, counts = Path(sys.argv[1]), defaultdict(Counter)
    for name, chapter in json.loads((directory / "truth.json").read_bytes())["chapters"].items():
        bandwidth_meter = BandwidthMeter()
        with open_track(directory / name, listeners=[bandwidth_meter]) as track:
            for utterance in chapter["utterances"]:
                span = Span(
                    to_samples(utterance["voiced"][0][0] - LEADING_MARGIN_SECONDS),
                    to_samples(utterance["voiced"][-1][1] + TRAILING_MARGIN_SECONDS),
                )
                metrics = compute_signal_metrics(track, track.loudness, bandwidth_meter, span)
                is_noisy = metrics.snr_db < DEFAULT_THRESHOLDS["min_snr"]
                condition = utterance["condition"]
                counts[
                    f"clean {utterance['speaker']}" if condition == "clean" else condition
                ].update(
                    clips=1,
                    music=int(metrics.has_music),
                    noisy=int(is_noisy),
                    neither=int(not (is_noisy or metrics.has_music)),
                )
    print(json.dumps(counts, indent=1, sort_keys=True))


if __name__ == "__main__":
    main()
