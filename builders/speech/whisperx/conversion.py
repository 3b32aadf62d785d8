"""Converts a Whisper checkpoint for CTranslate2, the inference engine of WhisperX."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from huggingface_hub import cached_assets_path

from builders.errors import InputError
from builders.speech.checkpoints import Checkpoint


def get_or_convert_checkpoint(checkpoint: Checkpoint) -> Path:
    """Return the directory of `checkpoint` in CTranslate2 format, converting it on first use.

    The result is stored in the Hub client's assets cache.
    """
    output_directory = cached_assets_path("parspeech", "whisper") / checkpoint.revision
    with FileLock(output_directory.with_suffix(".lock")):
        if not output_directory.exists():
            source_directory = checkpoint.fetch_model()
            print(f"Converting {checkpoint.name} for CTranslate2 (first use only)", file=sys.stderr)
            with TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
                # A subprocess releases the conversion's memory when it exits.
                command = [
                    sys.executable,
                    "-m",
                    __name__,
                    str(source_directory),
                    f"{temporary_directory}/model",
                ]
                if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
                    cause = process.stderr.strip().rpartition("\n")[2]
                    raise InputError(f"{checkpoint.name}: cannot be converted ({cause})")
                Path(temporary_directory, "model").rename(output_directory)
    return output_directory


def _convert_checkpoint(source_directory: str, output_directory: str) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoFeatureExtractor, AutoTokenizer

    TransformersConverter(source_directory, load_as_float16=True).convert(
        output_directory, quantization="float16"
    )
    # Fine-tuned checkpoints often lack these two files, which the engine requires.
    AutoTokenizer.from_pretrained(source_directory).backend_tokenizer.save(
        str(Path(output_directory, "tokenizer.json"))
    )
    extractor = AutoFeatureExtractor.from_pretrained(source_directory)
    extractor.to_json_file(Path(output_directory, "preprocessor_config.json"))


if __name__ == "__main__":
    _convert_checkpoint(*sys.argv[1:])
