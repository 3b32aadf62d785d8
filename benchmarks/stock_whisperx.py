"""Times unmodified WhisperX with turbo on a generated input, without its alignment step.

Usage, in an environment with WhisperX: python -m benchmarks.stock_whisperx DIRECTORY LANGUAGE
"""

import json
import os
import sys
import time
from pathlib import Path

from builders.speech.checkpoints import Checkpoint
from builders.speech.recognizers import WHISPER_MODEL
from builders.speech.whisperx.conversion import get_or_convert_checkpoint


def main():
    """Transcribe the MP3 files of the directory in `sys.argv`, and print the elapsed time."""
    input_directory, language = Path(sys.argv[1]), sys.argv[2]
    model_directory = get_or_convert_checkpoint(Checkpoint.from_name(WHISPER_MODEL, "--recognizer"))
    # WhisperX's bundled VAD checkpoint is a pickle, which torch no longer loads by default.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    start_time = time.perf_counter()
    import whisperx

    model = whisperx.load_model(
        str(model_directory), "cpu", compute_type="int8", language=language, threads=os.cpu_count()
    )
    segments = [
        segment
        for path in sorted(input_directory.rglob("*.mp3"))
        for segment in model.transcribe(whisperx.load_audio(str(path)), batch_size=4)["segments"]
    ]
    elapsed_seconds = time.perf_counter() - start_time
    audio_seconds = json.loads((input_directory / "truth.json").read_text())["audio_seconds"]
    word_count = sum(len(segment["text"].split()) for segment in segments)
    print(f"{audio_seconds:.0f} s of audio, {word_count} words: {elapsed_seconds:.1f} s")


if __name__ == "__main__":
    main()
