"""The options that both corpora share, each with its help text."""

from pathlib import Path
from typing import Annotated

from builders.speech.recognizer import RecognizerChoice

OutputDirectory = Annotated[Path | str, "The release directory"]
PresetName = Annotated[str, "default, or paper for the paper's method"]
RecognizerName = Annotated[
    str | RecognizerChoice | None,
    "A Parakeet, Whisper or CTC model, by Hub id or directory; or whisperx[:MODEL]; "
    "by default Parakeet, but for parsvoice Whisper turbo in a language that Parakeet does not support",
]
LanguageCode = Annotated[str, "ISO 639 code of the spoken language"]
LexiconPath = Annotated[
    Path | str | None,
    "A CSV of written and spoken: custom spoken forms of names, acronyms and units",
]
CorrectionsPath = Annotated[
    Path | str | None,
    "A CSV of id, action (accept, reject, replace or undo) and text, as the report saves it; "
    "it adds to the corrections that the release keeps",
]
Device = Annotated[str, "auto (every GPU, or else the CPU), cpu, cuda or cuda:N"]
Precision = Annotated[
    str,
    "Recogniser precision: auto (as cached, or the fastest on the device), float32, bfloat16 or int8",
]
WorkDirectoryPath = Annotated[
    Path | str | None, "The work directory, which caches results; by default OUT.work"
]
ExecutorName = Annotated[str, "local, or ray for a running Ray cluster"]
WorkerCount = Annotated[
    int | None, "Worker processes per machine; by default as cores and memory allow"
]
Shard = Annotated[str | None, "I/N: process only shard I of N (from 0), and write no release"]
PreviousRelease = Annotated[
    str | Path | None,
    "A release whose speaker ids and splits are kept; by default the one in --out",
]
SplitBy = Annotated[
    str, "speaker, or recording to hold out recordings of a corpus with too few speakers"
]
AllowRemoval = Annotated[
    bool, "Allow recordings that are already in the release to be removed or replaced"
]
ResetOption = Annotated[
    list[str] | str | None,
    "An option of the previous build to reset to its default, or all; repeatable",
]
SampleRate = Annotated[int | None, "Sample rate of the clips in Hz; by default that of the source"]
Licence = Annotated[
    str | None,
    "Hub id of the data's licence, such as cc-by-4.0; by default the release's current licence, if any",
]
ReleasePath = Annotated[Path | str, "The release directory"]
RepositoryId = Annotated[str, "The dataset on the Hub, as user/name"]
IsPublic = Annotated[bool, "Create the repository as public; by default private"]
Tag = Annotated[str | None, "Tag the pushed release, such as v1"]
ReportClipCount = Annotated[int, "Number of playable clips in the report"]
ReportSpeakers = Annotated[
    list[str] | list[int] | str | None,
    "A speaker to include clips of; repeatable; by default those with the most audio",
]
IncludeUnverified = Annotated[
    bool, "For a --manifest build, also upload segmented-all, raw-alignment and recordings"
]
DryRun = Annotated[bool, "Show the plan and change nothing"]
ReportFile = Annotated[
    Path | str | None, "The output HTML file; by default report.html in the release"
]
ExportFormat = Annotated[
    str,
    "Clips: lhotse, nemo, coqui, ljspeech or paper. "
    "Times in the original recordings: textgrid, ctm, srt, vtt or json",
]
ExportSampleRate = Annotated[
    int | None,
    "Sample rate in Hz; by default 22050 for coqui and ljspeech, 16000 for paper, else unchanged",
]
TargetLoudness = Annotated[
    float | None, "Normalise each clip to this loudness in LUFS, such as -23; by default unchanged"
]
EmptyDirectory = Annotated[Path | str, "A new or empty directory"]
ConfigName = Annotated[str | None, "By default the corpus's default config"]
SplitName = Annotated[str | None, "By default all splits"]


def to_optional_path(path: Path | str | None) -> Path | None:
    """Return `path` as a `Path` with `~` expanded, or None if it is None."""
    return None if path is None else Path(path).expanduser()
