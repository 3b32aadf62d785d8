"""The commands of `parczech4speech`, which are also its Python API."""

from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Unpack

from builders.cli import options
from builders.cli.arguments import serialize_arguments
from builders.cli.release_commands import ReleaseCommands
from builders.cli.saved_options import inherit_previous_options, is_option_reset
from builders.parczech.corpus import CZECH, CzechFilters, CzechSelection
from builders.pipeline.summary import BuildSummary
from builders.speech.embedders import EmbedderChoice
from builders.speech.recognizer import RecognizerChoice
from builders.text.timed_text import Alignment

_release_commands = ReleaseCommands(CZECH)
verify, push, report = _release_commands.verify, _release_commands.push, _release_commands.report


@inherit_previous_options
def build(
    *,
    out: options.OutputDirectory,
    tei: Annotated[
        Path | str | None, "Annotated TEI: a directory, the corpus root or a component"
    ] = None,
    audio: Annotated[
        Path | str | None, "Any directory level of the unpacked AudioPSP archives"
    ] = None,
    manifest: Annotated[
        Path | str | None,
        "Instead of --tei and --audio: a CSV or JSON Lines file of audio, transcript and optional speaker and date, "
        "or a directory of recordings and transcripts",
    ] = None,
    language: options.LanguageCode = "cs",
    lexicon: options.LexiconPath = None,
    corrections: options.CorrectionsPath = None,
    from_date: Annotated[str | None, "First date, as YYYY-MM-DD"] = None,
    to_date: Annotated[str | None, "Last date, as YYYY-MM-DD"] = None,
    limit: Annotated[int | None, "Only the first N recordings; by default all"] = None,
    splits: Annotated[
        Path | str | None,
        "A CSV of speaker and split; other speakers are assigned to train; by default automatic",
    ] = None,
    previous: options.PreviousRelease = None,
    split_by: options.SplitBy = "speaker",
    speaker_model: Annotated[
        str | EmbedderChoice | None,
        "ecapa, resemblyzer, or an ECAPA model's Hub name or directory: gives unlabelled speech "
        "an id by voice, and checks the labels; by default none",
    ] = None,
    preset: options.PresetName = "default",
    recognizer: options.RecognizerName = None,
    precision: options.Precision = "auto",
    second_pass: Annotated[
        bool, "With --preset paper, transcribe each clip with a second model"
    ] = True,
    second_recognizer: Annotated[
        str | RecognizerChoice | None,
        "A second model, whose contradictions raise error_probability. With --preset paper, the model "
        "of the second pass: by default arampacha/wav2vec2-large-xlsr-czech for cs and "
        "facebook/wav2vec2-base-960h for en",
    ] = None,
    sample_rate: options.SampleRate = None,
    license: options.Licence = None,
    allow_removal: options.AllowRemoval = False,
    reset_option: options.ResetOption = None,
    work_dir: options.WorkDirectoryPath = None,
    device: options.Device = "auto",
    executor: options.ExecutorName = "local",
    workers: options.WorkerCount = None,
    shard: options.Shard = None,
    dry_run: options.DryRun = False,
    **thresholds: Unpack[CzechFilters],
) -> BuildSummary:
    """Build a release from recordings and their edited transcripts."""
    from builders.parczech import build as pipeline
    from builders.parczech.presets import PRESETS
    from builders.parczech.settings import CzechSettings
    from builders.pipeline.presets import find_preset
    from builders.pipeline.processing import ExecutionOptions

    settings = CzechSettings(
        out=Path(out).expanduser(),
        tei=options.to_optional_path(tei),
        audio=options.to_optional_path(audio),
        manifest=options.to_optional_path(manifest),
        language=language,
        lexicon=options.to_optional_path(lexicon),
        corrections=options.to_optional_path(corrections),
        resets_corrections=is_option_reset("corrections", reset_option),
        from_date=from_date,
        to_date=to_date,
        limit=limit,
        split_by=split_by,
        speaker_model=speaker_model,
        split_file=options.to_optional_path(splits),
        previous=str(previous) if previous else None,
        preset=find_preset(preset, PRESETS),
        recognizer=recognizer,
        precision=precision,
        second_pass=second_pass,
        second_recognizer=second_recognizer,
        thresholds=thresholds,
        sample_rate=sample_rate,
        licence=license,
        allow_removal=allow_removal,
        work_dir=options.to_optional_path(work_dir),
        execution=ExecutionOptions(device, executor, workers, shard),
        dry_run=dry_run,
        arguments=serialize_arguments(build, locals()),
    )
    return pipeline.build_release(settings)


def align(
    audio: Annotated[Path | str, "The recording"],
    transcript: Annotated[Path | str, "Its transcript, in any format that a build reads"],
    *,
    out: Annotated[
        Path | str | None, "A .TextGrid, .ctm, .srt, .vtt or .json file to write; by default none"
    ] = None,
    language: options.LanguageCode = "cs",
    lexicon: options.LexiconPath = None,
    min_match_score: Annotated[
        float | None,
        "Minimum score (-100 to 0) of a word that gets times; by default as in a build",
    ] = None,
    recognizer: options.RecognizerName = None,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    work_dir: Annotated[
        Path | str | None, "A work directory that caches results; by default a temporary one"
    ] = None,
) -> Alignment:
    """Find the times of a transcript's sentences and words in one recording."""
    from builders.parczech.align import align_recording
    from builders.parczech.presets import DefaultPreset
    from builders.parczech.settings import CzechSettings
    from builders.pipeline.processing import ExecutionOptions

    with TemporaryDirectory() as temporary_directory:
        # The settings of a manifest build, which neither reads the manifest nor writes to `out`.
        settings = CzechSettings(
            out=Path(temporary_directory, "release"),
            manifest=Path(temporary_directory),
            work_dir=options.to_optional_path(work_dir),
            language=language,
            lexicon=options.to_optional_path(lexicon),
            preset=DefaultPreset(),
            recognizer=recognizer,
            precision=precision,
            thresholds={"min_match_score": min_match_score},
            execution=ExecutionOptions(device),
        )
        return align_recording(
            Path(audio).expanduser(),
            Path(transcript).expanduser(),
            options.to_optional_path(out),
            settings,
        )


def demo(
    *, out: options.OutputDirectory = "out/parczech4speech-demo", device: options.Device = "auto"
) -> None:
    """Build the bundled two-minute sitting, and print rows as `load_dataset` returns them."""
    from builders.release.read.preview import format_preview

    sample_directory = Path(str(files("parczech4speech") / "sample"))
    print(
        build(
            tei=sample_directory, audio=sample_directory, out=out, device=device, reset_option="all"
        )
    )
    print(
        format_preview(
            Path(out), "segmented", ["speaker", "dur", "match_score", "true_text", "spoken_text"]
        )
    )


def export(
    release: options.ReleasePath,
    *,
    format: options.ExportFormat,
    out: options.EmptyDirectory,
    config: options.ConfigName = None,
    split: options.SplitName = None,
    sample_rate: options.ExportSampleRate = None,
    loudness: options.TargetLoudness = None,
    **filters: Unpack[CzechSelection],
) -> str:
    """Write a release's rows in another tool's format."""
    from builders.release.tools.export import export_release

    return export_release(
        release,
        CZECH,
        format,
        Path(out).expanduser(),
        config,
        split,
        sample_rate,
        loudness,
        filters,
    )
