"""Renders the dataset card, preserving the user's metadata and text outside the markers."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from builders.cache.storage import compute_fingerprint
from builders.errors import InputError, format_count
from builders.release.index import ReleaseIndex
from builders.release.recordings import RECORDINGS_CONFIG, create_recording_columns
from builders.release.schema import Corpus

_FRONT_MATTER_PATTERN = re.compile(r"\s*---\r?\n(.*?)^---[ \t]*\r?$\n?", re.DOTALL | re.MULTILINE)
_GENERATED_SECTION_PATTERN = re.compile(
    r"<!-- parspeech:begin (\w+) .*?<!-- parspeech:end -->", re.DOTALL
)


def escape_markup(value: object) -> str:
    """Return the user-supplied `value` as one line, escaped for Markdown and HTML."""
    return re.sub(
        r"[^\w .,/+=-]|\b_|_\b", lambda match: f"&#{ord(match[0])};", " ".join(str(value).split())
    )


def format_duration(seconds: float) -> str:
    """Format `seconds` in hours, in minutes and seconds, or in seconds, by magnitude."""
    minutes, remaining_seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{seconds / 3600:,.{2 if minutes < 600 else 1}f} h"
    return f"{minutes} min {remaining_seconds:02} s" if minutes else f"{seconds:.1f} s"


def create_template_environment(autoescape: bool = False) -> Environment:
    """Return the Jinja environment of the card templates; `autoescape` enables HTML escaping."""
    environment = Environment(
        loader=PackageLoader("builders.cards", ""),
        undefined=StrictUndefined,
        autoescape=autoescape,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "escape_markup": escape_markup,
        "format_duration": format_duration,
        "format_integer": "{:,}".format,
        "format_count": format_count,
    }
    return environment


def read_card(path: Path) -> str:
    """Return the card at `path`, or "" if it is absent.

    A byte order mark, which Windows editors may add, is removed.
    """
    try:
        return path.read_text("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def split_card(card: str) -> tuple[dict[str, Any], str]:
    """Return the YAML metadata and the Markdown body of `card`."""
    match = _FRONT_MATTER_PATTERN.match(card)
    try:
        metadata = (
            yaml.load(match[1], getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if match else {}
        )
        return dict(metadata or {}), card[match.end() if match else 0 :]
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError("README.md: its metadata is not valid YAML") from error


def parse_release_id(card: str) -> str | None:
    """Return the id of the release that `card` describes, or None without a generated section."""
    match = _GENERATED_SECTION_PATTERN.search(card)
    return match[1] if match else None


def _extract_user_paragraphs(body: str) -> list[str]:
    paragraphs = re.split(r"\n{2,}", _GENERATED_SECTION_PATTERN.sub("\n\n", body))
    return [paragraph.strip() for paragraph in paragraphs if paragraph.strip()]


def compute_paragraph_digests(card: str) -> list[str]:
    """Return a digest of each user paragraph of `card`, so that a later push detects deletions."""
    return [
        compute_fingerprint(paragraph)[:12]
        for paragraph in _extract_user_paragraphs(split_card(card)[1])
    ]


def merge_cards(remote_card: str, local_card: str, pushed_digests: Collection[str]) -> str:
    """Return `remote_card` with the user's additions and deletions in `local_card` applied.

    A remote paragraph is deleted only if its digest is in `pushed_digests`. For a metadata key in
    both cards, the remote value takes precedence.
    """
    (remote_metadata, remote_body), (local_metadata, local_body) = (
        split_card(remote_card),
        split_card(local_card),
    )
    if not remote_body.strip():
        return _format_card(local_metadata | remote_metadata, local_body)
    local_paragraphs = _extract_user_paragraphs(local_body)
    for paragraph in _extract_user_paragraphs(remote_body):
        if (
            paragraph not in local_paragraphs
            and compute_fingerprint(paragraph)[:12] in pushed_digests
        ):
            paragraph_pattern = (
                rf"(?:\A\s*|\n\n|(?<=-->)\n?){re.escape(paragraph)}(?=\n\n|\s*\Z|\s*<!--)"
            )
            remote_body = re.sub(paragraph_pattern, "", remote_body, count=1)
    remote_paragraphs = _extract_user_paragraphs(remote_body)
    added_text = "".join(
        f"\n{paragraph}\n" for paragraph in local_paragraphs if paragraph not in remote_paragraphs
    )
    return _format_card(local_metadata | remote_metadata, remote_body + added_text)


def _format_card(metadata: dict[str, Any], body: str) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return (
        f"---\n{yaml.dump(metadata, Dumper=dumper, sort_keys=False, allow_unicode=True)}---\n{body}"
    )


def _create_metadata(
    corpus: Corpus, index: ReleaseIndex, existing_metadata: dict[str, Any]
) -> dict[str, Any]:
    def get_user_entries(key: str) -> list[dict[str, Any]]:
        entries = existing_metadata.get(key) or []
        managed_names = {RECORDINGS_CONFIG, *(config.name for config in corpus.configs)}
        return [
            entry
            for entry in ([entries] if isinstance(entries, dict) else entries)
            if entry.get("config_name") not in managed_names
        ]

    configs: list[dict[str, Any]] = []
    dataset_infos = []
    for name, stored_config in index.configs.items():
        data_files = [
            {"split": split, "path": list(paths)} for split, paths in stored_config.shards.items()
        ]
        configs.append({"config_name": name, "data_files": data_files})
        # Omit row counts, which would make every load with `filters=` fail verification.
        columns = stored_config.select_columns(corpus.get_config(name))
        dataset_infos.append(
            {"config_name": name, "features": [column.card_feature for column in columns]}
        )
    if index.recordings_table:
        data_files = [{"split": "train", "path": [index.recordings_table]}]
        configs.append({"config_name": RECORDINGS_CONFIG, "data_files": data_files})
    has_user_default = any(
        entry.get("default") or entry.get("config_name") == "default"
        for entry in get_user_entries("configs")
    )
    # Without a default, `datasets` may select an unfiltered config.
    unfiltered_names = {
        declared_config.name
        for declared_config in corpus.configs
        if declared_config.extends or not declared_config.is_trainable
    }
    default_config = next(
        (config for config in configs if config["config_name"] not in unfiltered_names), None
    )
    if default_config and not has_user_default:
        default_config["default"] = True
    default_metadata = {
        "pretty_name": corpus.title,
        "language": [index.provenance.language],
        "task_categories": ["automatic-speech-recognition", "text-to-speech"],
        "tags": ["audio", "parspeech"],
    }
    managed_metadata = {
        "configs": configs + get_user_entries("configs"),
        "dataset_info": dataset_infos + get_user_entries("dataset_info"),
    }
    return default_metadata | existing_metadata | managed_metadata


def render_card(
    corpus: Corpus,
    index: ReleaseIndex,
    existing_card: str = "",
    licence: str | None = None,
    repository: str | None = None,
) -> str:
    """Return the card of the `corpus` release `index`, with the user's edits to `existing_card`.

    `licence` overrides the card's licence. The usage example loads `repository`, or the current
    directory if that is None.
    """
    existing_metadata, body = split_card(existing_card)
    metadata = _create_metadata(corpus, index, existing_metadata) | (
        {"license": licence} if licence else {}
    )
    generated_text = (
        create_template_environment()
        .get_template(f"{corpus.name}.md.jinja")
        .render(
            corpus=corpus,
            index=index,
            provenance=index.provenance,
            recording_columns=create_recording_columns(corpus),
            licence=metadata.get("license"),
            repository=repository,
        )
    )
    generated_section = (
        f"<!-- parspeech:begin {index.id} (generated: put your own text outside these marks) -->\n"
        f"{generated_text.strip()}\n<!-- parspeech:end -->"
    )
    body, replacement_count = _GENERATED_SECTION_PATTERN.subn(
        lambda _: generated_section, body, count=1
    )
    if not replacement_count:
        body = f"{body.strip()}\n\n{generated_section}\n".lstrip()
    return _format_card(metadata, body)
