"""Tokenizes the parts of speaker turns, and marks each token with its turn and label candidate."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from builders.text.languages.base import Language
from builders.text.speaker_labels import TurnPart
from builders.text.speaker_names import qualify_name
from builders.text.tokenizer import tokenize_passages
from builders.text.transcript import UNKNOWN_SPEAKER, Token


def _get_speaker(part: TurnPart, default_speaker: str, recording_name: str) -> str:
    if part.passage.speaker:
        return qualify_name(part.passage.speaker, recording_name)
    return UNKNOWN_SPEAKER if part.is_after_marker else default_speaker


def tokenize_turns(
    parts: Sequence[TurnPart],
    default_speaker: str,
    recording_name: str,
    id_prefix: str,
    language: Language,
) -> list[Token]:
    """Return the tokens of `parts` in `language`, with ids that start with `id_prefix`.

    Text without a speaker or `>>` gets `default_speaker`. Generic speakers are qualified with
    `recording_name`. A label candidate is one sentence, whose id derives from the following one,
    so that it survives edits elsewhere.
    """
    # The tokenizer copies the speaker field to each token, so it carries the index of the part.
    passages = [
        replace(
            part.passage,
            speaker=str(index),
            # The tokenizer would remove a bracketed name as a sound cue.
            text=part.passage.text.translate({ord("["): "", ord("]"): ""})
            if part.label
            else part.passage.text,
        )
        for index, part in enumerate(parts)
    ]
    groups = [
        (parts[int(index)], list(group))
        for index, group in groupby(
            tokenize_passages(passages, id_prefix, language), lambda token: token.speaker
        )
    ]
    tokens: list[Token] = []
    for group_index, (part, group) in enumerate(groups):
        speaker = _get_speaker(part, default_speaker, recording_name)
        if part.label:
            _, next_group = groups[min(group_index + 1, len(groups) - 1)]
            sentence_id = next_group[0].sentence_id + ("-l" if next_group is not group else "-e")
            group = [
                replace(token, id=f"{sentence_id}.w{number}", sentence_id=sentence_id)
                for number, token in enumerate(group, 1)
            ]
        tokens += (
            replace(token, speaker=speaker, turn_index=part.turn_index, label=part.label)
            for token in group
        )
    return tokens
