"""Decides which label candidates are speaker labels, and assigns the speakers of their turns.

A label is a prefix that nobody said. Where the audio gives no evidence, the text decides.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from builders.text.speaker_names import is_full_name, is_phrase
from builders.text.transcript import UNKNOWN_SPEAKER, LabelCandidate, Token


@dataclass(frozen=True, slots=True)
class _Decision:
    is_label: bool  # the candidate is removed from the text
    speaker: str | None  # of the following text; None keeps the current speaker


def _decide_candidates(
    candidates: Sequence[LabelCandidate], spoken_flags: Mapping[LabelCandidate, bool]
) -> dict[LabelCandidate, _Decision]:
    """Decide `candidates` by the majority of `spoken_flags` among those with the same name."""
    counts, unspoken_margins = Counter(candidate.name for candidate in candidates), Counter[str]()
    for candidate, is_spoken in spoken_flags.items():
        unspoken_margins[candidate.name] += -1 if is_spoken else 1
    labels = {
        candidate
        for candidate in candidates
        if (unspoken_margins[candidate.name] or candidate.is_likely) > 0
    }
    label_names = {label.name for label in labels}

    def decide_candidate(candidate: LabelCandidate) -> _Decision:
        name = candidate.name
        if candidate in labels and candidate in spoken_flags and not unspoken_margins[name]:
            return _Decision(not spoken_flags[candidate], UNKNOWN_SPEAKER)  # a tied vote
        if candidate in labels:
            # A single unspoken prefix may be an editor's addition.
            is_name = counts[name] > 1 or (
                not is_phrase(name) and (candidate.is_likely or len(label_names) > 1)
            )
            return _Decision(True, candidate.speaker if is_name else UNKNOWN_SPEAKER)
        # Among labels, a spoken full name may be the previous speaker's introduction.
        if spoken_flags.get(candidate):
            is_in_doubt = is_full_name(name) and not candidate.continues_sentence
        else:
            is_in_doubt = is_full_name(name) or not candidate.continues_sentence
        return _Decision(False, UNKNOWN_SPEAKER if label_names and is_in_doubt else None)

    return {candidate: decide_candidate(candidate) for candidate in candidates}


def _group_tokens(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Yield each label candidate and each sentence of `tokens`."""
    for _, group in groupby(tokens, lambda token: token.label or token.sentence_id):
        yield list(group)


def resolve_labels(
    tokens: Sequence[Token], spoken_flags: Mapping[LabelCandidate, bool]
) -> Sequence[Token]:
    """Return `tokens` without their labels, and with the speaker that each label names.

    `spoken_flags` tells whether a candidate is spoken, where the audio shows it. A candidate that
    is no label rejoins its sentence. A label applies until the next label or `turn_index`.
    """
    if not (candidates := list(dict.fromkeys(token.label for token in tokens if token.label))):
        return tokens
    decisions = _decide_candidates(candidates, spoken_flags)
    resolved_tokens: list[Token] = []
    speaker, turn_index, source_turn_index = UNKNOWN_SPEAKER, 0, None
    joins_previous_sentence = False
    for group in _group_tokens(tokens):
        first_token = group[0]
        if first_token.turn_index != source_turn_index:
            speaker, source_turn_index = first_token.speaker, first_token.turn_index
            turn_index, joins_previous_sentence = turn_index + 1, False
        if label := first_token.label:
            decision = decisions[label]
            new_speaker = speaker if label.has_fixed_speaker else decision.speaker
            is_new_turn = new_speaker is not None and (
                new_speaker != speaker or new_speaker == UNKNOWN_SPEAKER
            )
            speaker, turn_index = new_speaker or speaker, turn_index + is_new_turn
            # Captions repeat the label in each cue of a sentence.
            joins_previous_sentence = not is_new_turn and label.continues_sentence
            if decision.is_label:
                continue
        sentence_id = first_token.sentence_id
        if joins_previous_sentence and resolved_tokens:
            sentence_id = resolved_tokens[-1].sentence_id
        resolved_tokens += (
            replace(
                token, speaker=speaker, turn_index=turn_index, sentence_id=sentence_id, label=None
            )
            for token in group
        )
        is_aside = all(token.aside_id for token in group)
        joins_previous_sentence = (
            label.precedes_text if label else joins_previous_sentence and is_aside
        )
    return resolved_tokens
