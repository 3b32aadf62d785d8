"""The subcommands of `parsvoice`, which are also its Python API."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Unpack

from builders.cli import options
from builders.cli.arguments import serialize_arguments
from builders.cli.release_commands import ReleaseCommands
from builders.cli.saved_options import inherit_previous_options, is_option_reset
from builders.parsvoice.corpus import PERSIAN, PersianFilters, PersianSelection
from builders.pipeline.summary import BuildSummary
from builders.speech.embedders import PITCH_MODEL, EmbedderChoice

SpeakerModel = Annotated[
    str | EmbedderChoice, "ecapa, resemblyzer, or an ECAPA model's Hub name or directory"
]

_release_commands = ReleaseCommands(PERSIAN)
verify, push, report = _release_commands.verify, _release_commands.push, _release_commands.report


@inherit_previous_options
def build(
    books: Annotated[
        Path | str, "A CSV of audio_path, title, narrator and text; or a directory of books"
    ],
    *,
    out: options.OutputDirectory,
    language: options.LanguageCode = "fa",
    lexicon: options.LexiconPath = None,
    corrections: options.CorrectionsPath = None,
    limit: Annotated[int | None, "Only the first N books; by default all"] = None,
    previous: options.PreviousRelease = None,
    split_by: options.SplitBy = "speaker",
    preset: options.PresetName = "default",
    recognizer: options.RecognizerName = None,
    precision: options.Precision = "auto",
    speaker_model: SpeakerModel = "ecapa",
    merge_threshold: Annotated[
        float | None, "Similarity at which speakers of two books are merged; by default, calibrated"
    ] = None,
    dnsmos: Annotated[bool, "Add the DNSMOS ratings; needs the extra `dnsmos`"] = False,
    completeness_model: Annotated[
        str | Path | None,
        "A sentence classifier, by Hub name or directory; "
        "by default the built-in one for Persian, else the recogniser's punctuation",
    ] = None,
    punctuation_model: Annotated[
        str | Path | None,
        "A token classifier, by Hub name or directory; "
        "by default the built-in one for Persian, else the recogniser's punctuation",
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
    **thresholds: Unpack[PersianFilters],
) -> BuildSummary:
    """Build a release from audiobooks, with or without their text."""
    from builders.parsvoice import build as pipeline
    from builders.parsvoice.presets import PRESETS
    from builders.parsvoice.settings import BookSettings
    from builders.pipeline.presets import find_preset
    from builders.pipeline.processing import ExecutionOptions

    settings = BookSettings(
        books=Path(books).expanduser(),
        out=Path(out).expanduser(),
        language=language,
        lexicon=options.to_optional_path(lexicon),
        corrections=options.to_optional_path(corrections),
        resets_corrections=is_option_reset("corrections", reset_option),
        limit=limit,
        previous=str(previous) if previous else None,
        preset=find_preset(preset, PRESETS),
        recognizer=recognizer,
        precision=precision,
        speaker_model=speaker_model,
        split_by=split_by,
        merge_threshold=merge_threshold,
        dnsmos=dnsmos,
        completeness_model=str(completeness_model) if completeness_model else None,
        punctuation_model=str(punctuation_model) if punctuation_model else None,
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


def demo(
    *,
    out: options.OutputDirectory = "out/parsvoice-demo",
    speaker_model: Annotated[
        str | EmbedderChoice | None,
        "As for build; by default that of the release in --out, or else pitch",
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Build the two bundled Czech stories, and print rows as `load_dataset` returns them."""
    from builders.release.read.preview import format_preview
    from builders.release.write.directory import ReleaseDirectory

    # Speaker ids can be preserved only with the model that assigned them.
    if release := ReleaseDirectory(Path(out), PERSIAN).existing_release:
        speaker_model = speaker_model or release.provenance.models["speaker_model"]["name"]
    print(
        build(
            Path(str(files("parsvoice") / "sample" / "catalog.csv")),
            out=out,
            language="cs",
            speaker_model=speaker_model or PITCH_MODEL,
            device=device,
            reset_option="all",
        )
    )
    print(format_preview(Path(out), "tts", ["title", "global_speaker_id", "snr_db", "text"]))
    print("\nThe sample is synthetic Czech. Each text is the book's, verified against the audio.")


def train(
    task: Annotated[str, "completeness or punctuation"],
    sentences: Annotated[Path | str, "A text file with one punctuated sentence per line"],
    *,
    out: Annotated[Path | str, "A new directory for the model"],
    base: Annotated[str, "The pretrained encoder"] = "HooshvareLab/bert-base-parsbert-uncased",
    epochs: Annotated[int, "Passes over the sentences"] = 2,
    batch_size: Annotated[int, "Examples per step"] = 32,
    learning_rate: Annotated[float, "Peak learning rate"] = 5e-5,
    limit: Annotated[int | None, "Use only N sentences"] = None,
    device: options.Device = "auto",
) -> dict[str, float]:
    """Fine-tune a model for --completeness-model or --punctuation-model."""
    from builders.parsvoice.text_models import training

    training_config = training.TrainingConfig(epochs, batch_size, learning_rate, limit, device)
    return training.train_classifier(task, Path(sentences), base, Path(out), training_config)


def export(
    release: options.ReleasePath,
    *,
    format: options.ExportFormat,
    out: options.EmptyDirectory,
    config: options.ConfigName = None,
    split: options.SplitName = None,
    sample_rate: options.ExportSampleRate = None,
    loudness: options.TargetLoudness = None,
    **filters: Unpack[PersianSelection],
) -> str:
    """Write a release's rows in another tool's format."""
    from builders.release.tools.export import export_release

    return export_release(
        release,
        PERSIAN,
        format,
        Path(out).expanduser(),
        config,
        split,
        sample_rate,
        loudness,
        filters,
    )
