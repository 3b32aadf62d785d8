"""Parses a transcript of any supported format into tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from builders.errors import InputError
from builders.text.formats.registry import read_passages
from builders.text.label_resolution import resolve_labels
from builders.text.languages.base import Language
from builders.text.speaker_labels import split_into_turns
from builders.text.tokenizer import SOUND_CUE_PATTERN
from builders.text.transcript import Token
from builders.text.turn_tokens import tokenize_turns
from builders.text.typography import remove_layout_artifacts
from builders.text.verse import split_couplets


@dataclass(frozen=True)
class Document:
    """The tokens of a transcript, and the text that was removed before tokenization."""

    unresolved_tokens: list[Token]  # with the label candidates, which the audio resolves
    unspoken_texts: list[str]  # removed text that is never spoken, such as page numbers

    @cached_property
    def tokens(self) -> Sequence[Token]:
        """The tokens with their label candidates resolved by the text alone."""
        return resolve_labels(self.unresolved_tokens, {})


def read_document(
    path: Path, default_speaker: str, id_prefix: str, language: Language, recording_name: str = ""
) -> Document:
    """Parse the transcript at `path` with the rules of `language`.

    Passages without a speaker label get `default_speaker`. Token ids start with `id_prefix`.
    Generic labels such as "Speaker 1" are qualified with `recording_name`.
    """
    unspoken_texts: list[str] = []
    normalized_passages = [
        replace(passage, text=language.normalize_transcript(passage.text))
        for passage in read_passages(path, language.code)
    ]
    passages = split_couplets(
        remove_layout_artifacts(normalized_passages, language.code, unspoken_texts), language
    )
    parts = split_into_turns(passages, language, recording_name, unspoken_texts)
    unspoken_texts += (
        cue
        for part in parts
        if not part.label
        for cue in SOUND_CUE_PATTERN.findall(part.passage.text)
    )
    tokens = tokenize_turns(parts, default_speaker, recording_name, id_prefix, language)
    if all(token.label and token.label.is_likely for token in tokens):
        raise InputError(f"{path}: the transcript is empty")
    return Document(tokens, unspoken_texts)
