"""Selects a recogniser by name, and defers importing model code until it is loaded."""

from dataclasses import dataclass
from importlib.util import find_spec

from builders.errors import InputError, ModelError, require_extra, summarize_error
from builders.speech.checkpoints import Checkpoint
from builders.speech.language_adapters import select_adapter
from builders.speech.model_size import read_model_size
from builders.speech.recognizer import Recognizer, RecognizerChoice
from builders.speech.runtime.global_state import suppress_transformers_output
from builders.speech.runtime.precision import AUTO_PRECISION, Precision, choose_precision
from builders.speech.whisper.search_memory import CpuSearchSizes

PARAKEET_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
WHISPER_MODEL = "openai/whisper-large-v3-turbo"
WHISPERX_ENGINE = "whisperx"
LOCAL_VIEW_METHOD = "local view"
_WHISPERX_INSTALL_COMMAND = "pip install --no-deps --ignore-requires-python whisperx==3.8.6"
CPU_ACTIVATION_BYTES = 1e9  # of a transducer or CTC model on a CPU
_MODEL_ALIASES = {"parakeet": PARAKEET_MODEL, "whisper": WHISPER_MODEL}
_FAMILIES_BY_MODEL_TYPE = {
    "parakeet_tdt": "parakeet",
    "parakeet_rnnt": "parakeet",
    "nemotron_asr_streaming": "nemotron",
    "nemotron3_5_asr": "nemotron",
    "whisper": "whisper",
}
PARAKEET_LANGUAGES = frozenset(
    "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()
)


@dataclass(frozen=True)
class _BuiltinRecognizerChoice:
    """The `RecognizerChoice` for a checkpoint of a built-in model `family`."""

    checkpoint: Checkpoint
    family: str
    adapter: str | None  # of a multilingual CTC model
    language: str
    requested_precision: str

    @property
    def record(self) -> dict[str, str]:
        """The checkpoint's name and revision, with the model family, adapter and method."""
        adapter_identity = {"adapter": self.adapter} if self.adapter else {}
        # Changing this discards one family's cached outputs; `INFERENCE_VERSION` discards all.
        method = {"method": LOCAL_VIEW_METHOD} if self.family == "parakeet" else {}
        return self.checkpoint.identity | {"engine": self.family} | adapter_identity | method

    @property
    def gives_likelihoods(self) -> bool:
        """Whether the model family can score alternative texts."""
        return self.family != WHISPERX_ENGINE

    def resolve_precision(self, device: str) -> Precision:
        """Return the precision in which the model runs on `device`."""
        if self.family == WHISPERX_ENGINE:
            return Precision("float32", int8=True) if device == "cpu" else Precision("float16")
        if self.family == "ctc":
            return Precision("float32")
        precision = choose_precision(self.requested_precision, device, self.family == "whisper")
        return Precision(precision.dtype) if self.family == "nemotron" else precision

    def load(self, device: str) -> Recognizer:
        """Return the recogniser, loaded on `device`; raise `ModelError` if loading fails."""
        try:
            with suppress_transformers_output():
                return self._create_recognizer(device)
        except (OSError, ImportError) as error:
            raise ModelError(
                f"{self.checkpoint.name}: cannot be loaded ({summarize_error(error)})"
            ) from error

    def _create_recognizer(self, device: str) -> Recognizer:
        precision = self.resolve_precision(device)
        if self.family == "whisper":
            from builders.speech.whisper.decoding import SinglePassWhisper
            from builders.speech.whisper.model import WhisperRecognizer

            return WhisperRecognizer(
                SinglePassWhisper(self.checkpoint, self.language, device, precision)
            )
        if self.family == "parakeet":
            from builders.speech.parakeet.model import ParakeetRecognizer

            return ParakeetRecognizer(self.checkpoint.fetch_model(), device, precision)
        if self.family == "nemotron":
            from builders.speech.nemotron import NemotronRecognizer

            return NemotronRecognizer(self.checkpoint, self.language, device, precision)
        if self.family == WHISPERX_ENGINE:
            from builders.speech.whisperx.model import WhisperXRecognizer

            return WhisperXRecognizer(self.checkpoint, self.language, device, precision)
        from builders.speech.ctc import CtcRecognizer

        return CtcRecognizer(self.checkpoint, self.adapter, device)


def has_local_view(choice: RecognizerChoice) -> bool:
    """Return whether `choice` has the local view, for which `error_probability` is calibrated."""
    return choice.record.get("method") == LOCAL_VIEW_METHOD


def get_precision_name(choice: RecognizerChoice, device: str) -> str:
    """Return the name of the precision of `choice` on `device`, for the cache identity.

    A custom recogniser declares no precision but may compute differently on a GPU, so the result
    includes the device type.
    """
    if isinstance(choice, _BuiltinRecognizerChoice):
        return str(choice.resolve_precision(device))
    # This string is part of existing cache keys, so it must not change.
    return f"its own on {device.partition(':')[0]}"


def estimate_recognizer_memory(choice: RecognizerChoice | None, thread_count: int) -> float:
    """Return the memory in bytes that `choice` needs on a CPU with `thread_count` threads.

    The result is 0 for a custom recogniser, whose size is unknown.
    """
    if not isinstance(choice, _BuiltinRecognizerChoice):
        return 0
    config, parameter_count = read_model_size(choice.checkpoint)
    weight_bytes = parameter_count * choice.resolve_precision("cpu").bytes_per_weight
    if config.model_type == "whisper":
        return weight_bytes + CpuSearchSizes.from_config(config).estimate_bytes(thread_count)
    return weight_bytes + CPU_ACTIVATION_BYTES


def get_default_recognizer_name(language: str) -> str:
    """Return the Hub name of the default recogniser for the code `language`."""
    return PARAKEET_MODEL if language in PARAKEET_LANGUAGES else WHISPER_MODEL


def choose_recognizer(
    name: str | RecognizerChoice,
    language: str,
    option: str = "--recognizer",
    precision: str = AUTO_PRECISION,
) -> RecognizerChoice:
    """Return the unloaded recogniser `name` for `language`, in `precision`.

    `name` is `parakeet`, `whisper`, `whisperx[:MODEL]`, a Hub name, a directory or a
    `RecognizerChoice`. `option` is the command-line option to name in error messages.
    """
    choice = (
        _BuiltinRecognizerChoice(*_resolve_checkpoint(name, language, option), language, precision)
        if isinstance(name, str)
        else name
    )
    family = getattr(choice, "family", None)
    if precision != AUTO_PRECISION and family not in _FAMILIES_BY_MODEL_TYPE.values():
        raise InputError("--precision applies only to Parakeet, Nemotron and Whisper checkpoints")
    if precision == "int8" and family == "nemotron":
        raise InputError("--precision int8: a Nemotron checkpoint needs float32 or bfloat16")
    return choice


def _resolve_checkpoint(
    name: str, language: str, option: str
) -> tuple[Checkpoint, str, str | None]:
    """Return the checkpoint for `name`, its model family and its adapter for `language`."""
    engine, _, model_name = name.partition(":")
    if engine == WHISPERX_ENGINE:
        require_extra(WHISPERX_ENGINE, "pyannote")
        if not find_spec(WHISPERX_ENGINE):
            raise InputError(
                f"{option} {name}: WhisperX is missing; run {_WHISPERX_INSTALL_COMMAND}"
            )
        return (
            Checkpoint.from_name(model_name or "openai/whisper-large-v2", option),
            WHISPERX_ENGINE,
            None,
        )
    checkpoint = Checkpoint.from_name(_MODEL_ALIASES.get(name, name), option)
    config = checkpoint.read_json("config.json")
    if checkpoint.name == PARAKEET_MODEL and language not in PARAKEET_LANGUAGES:
        raise InputError(
            f"--language {language}: Parakeet does not support this language; try --recognizer {WHISPER_MODEL}"
        )
    if family := _FAMILIES_BY_MODEL_TYPE.get(config.get("model_type", "")):
        return checkpoint, family, None
    if any(architecture.endswith("ForCTC") for architecture in config.get("architectures") or []):
        return checkpoint, "ctc", select_adapter(checkpoint, config, language)
    raise InputError(
        f"{option} {name}: not a Parakeet, Nemotron, Whisper or CTC model for `transformers`"
    )
