"""Finds turn markers, timestamps and candidate speaker labels in the lines of a transcript.

Whether a candidate is a label is decided later, by `label_resolution`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise

import regex

from builders.text.languages.base import Language
from builders.text.numbers import parse_roman_numeral
from builders.text.sentences import has_sentence_terminator, is_sentence_end
from builders.text.speaker_names import (
    is_full_name,
    is_generic_name,
    is_name_like,
    is_sound_description,
    qualify_name,
)
from builders.text.transcript import LabelCandidate, Passage

MAX_LABEL_WORDS, MAX_LABEL_CHARACTERS = 16, 160
MAX_MID_SENTENCE_LABEL_WORDS = 4
# Names without a colon or timestamp are candidates only if they begin this fraction of the lines.
MIN_BARE_NAME_LINE_FRACTION = 0.125
MIN_SINGLE_RECURRENCE_LINE_FRACTION = 0.4  # of full names, if only one of them recurs
MIN_DIALOGUE_LABEL_FRACTION = 0.8  # labels per passage, in a text that begins without a label

_CLOCK_TIME = r"\d{1,3}:\d\d?(?::\d\d?)?(?:[.,]\d+)?(?: ?[AP]M)?"
_TIMESTAMP = rf"[\[(]?{_CLOCK_TIME}(?: ?(?:-+>|[-–,]) ?{_CLOCK_TIME})?[\])]?"
_LEADING_TIMESTAMP_PATTERN = re.compile(rf"{_TIMESTAMP}(?: -)?(?:\s+|$)")
_TRAILING_TIMESTAMP_PATTERN = re.compile(rf"(?:\s[-–|•·]\s|\s|(?=[\[(])){_TIMESTAMP}$")
_TURN_MARKER_PATTERN = re.compile(r">>+\s*")
_COLON_PATTERN = regex.compile(r":-?(?=\s|$|(?<=\p{L}:)\p{Lu})|：")
_BARE_NAME_PATTERN = re.compile(rf"(.{{1,{MAX_LABEL_CHARACTERS}}}?)(?:\s(?:--|[-–—])\s|\t|$)")
_BRACKETED_NAME_PATTERN = re.compile(r"\[([^\[\]]{1,40})\](?!\s*:)")
_ENCLOSED_NAME_PATTERN = regex.compile(r"(?|\[([^\[\]]{1,40})\]|\(([^()]{1,40})\)|<([^<>]{1,40})>)")
# An upper-case name and a period, as in plays and parliamentary records: "Mr. LEE of Ohio. Yes."
_PERIOD_NAME_PATTERN = regex.compile(
    r"((?:\p{Lu}\p{Ll}{1,8}\.? ){0,2}(?:Ma?c)?\p{Lu}[\p{Lu}'’ -]{0,40}(?: of(?: \p{Lu}\p{Ll}+)+)?)"
    r"\.(?=\s+\W?\p{Lu}.*\p{Ll})"
)
# Not part of the name: a leading bullet or emoji, a nickname in quotes, and a remark in brackets.
# A number in brackets distinguishes namesakes.
_ANNOTATION_PATTERN = regex.compile(
    r"^[\p{So}\p{Pd}\p{Sk}•*~\ufe0f\u200d\s]+|\s[\"“„][^\"“”„\s]+[\"”“](?=\s\S)"
    r"|\s*(?:\([^()]*\)|\[[^\[\]]*\])"
)
_NAMESAKE_NUMBER_PATTERN = re.compile(r"(?<=\w) ?\((\d{1,2})\)")
# A label begins with a letter or digit, and has no quotation mark or unpaired bracket.
_NAME_PATTERN = regex.compile(r"[+@#]?[\p{L}\p{N}][^()\[\]\"“”„«»!?؟…]*")
_YEAR_PATTERN = re.compile(r"[ ./](?:19|20)\d\d\b")  # of a date line
_HEADING_WORDS = frozenset(
    "act book caution chapter example important moral note part remember scene "
    "section step summary warning kapitola část poznámka příklad".split()
)


@dataclass(frozen=True, slots=True)
class TurnPart:
    """Consecutive text of one passage and turn: either a label candidate, or text without one."""

    passage: Passage
    turn_index: int  # increments at each `>>` and each change of the passages' own speaker
    is_after_marker: bool  # the turn begins with `>>`, so its speaker is not the default one
    label: LabelCandidate | None = None


class _Form(Enum):
    """What sets a name off. All but `DELIMITED` also occur in ordinary text."""

    DELIMITED = auto()  # by a colon or a timestamp, or a generic label in square brackets
    BARE = auto()  # by a line break, a tab or a dash
    PHRASE = auto()  # a short line that is not name-like; a candidate only among `BARE` names
    ENCLOSED = auto()  # by brackets
    PERIOD = auto()


@dataclass(frozen=True, slots=True)
class _Prefix:
    text: str  # as written, with its delimiter
    name: str
    has_timestamp: bool = False
    form: _Form = _Form.DELIMITED

    @property
    def key(self) -> str:
        return self.name.casefold()


@dataclass(frozen=True, slots=True)
class _Line:
    passage_index: int
    has_marker: bool
    timestamp: str  # leading, with its trailing space
    text: str  # without the marker and the timestamp
    prefix: _Prefix | None
    is_sentence_start: bool


def _parse_name(text: str, delimiter: str, language: Language) -> _Prefix | None:
    """Return the prefix for `text` and its `delimiter`, or None if `text` cannot be a label."""
    timestamp_match = _TRAILING_TIMESTAMP_PATTERN.search(text.rstrip())
    name = (text[: timestamp_match.start()] if timestamp_match else text).strip()
    name = _NAMESAKE_NUMBER_PATTERN.sub(r" \1", re.sub(r"^\[([^\[\]]+)\]", r"\1", name))
    name = _ANNOTATION_PATTERN.sub("", name).strip()
    words = name.split()
    if (
        not _NAME_PATTERN.fullmatch(name)
        or len(words) > MAX_LABEL_WORDS
        or words[0].casefold() in _HEADING_WORDS
        or _YEAR_PATTERN.search(name)
        or (";" in name and not is_name_like(name))
        or any(is_sentence_end(word, next_word, language) for word, next_word in pairwise(words))
    ):
        return None
    return _Prefix(text + delimiter, " ".join(words).rstrip(","), bool(timestamp_match))


def _parse_ambiguous_prefix(text: str) -> _Prefix | None:
    """Return the name in brackets or before a period that starts the line `text`, or None."""
    if (match := _ENCLOSED_NAME_PATTERN.match(text)) and match[1][-1].isalnum():
        if is_name_like(match[1]) and not is_sound_description(match[1]):
            return _Prefix(match[0], match[1], form=_Form.ENCLOSED)
    elif (match := _PERIOD_NAME_PATTERN.match(text)) and (
        match[1] in ("Q", "A")
        or (len(last_word := match[1].split()[-1]) > 1 and not parse_roman_numeral(last_word))
    ):
        is_heading = match[1].split()[0].casefold() in _HEADING_WORDS
        return None if is_heading else _Prefix(match[0], match[1], form=_Form.PERIOD)
    return None


def _parse_prefix(text: str, language: Language) -> _Prefix | None:
    """Return the start of the line `text` that has the form of a speaker label, or None."""
    if (match := _BRACKETED_NAME_PATTERN.match(text)) and regex.search(r"\p{L}", match[1]):
        timestamp_match = _LEADING_TIMESTAMP_PATTERN.fullmatch(text[match.end() :].lstrip())
        if timestamp_match or (is_generic_name(match[1]) and len(match[1]) > 1):
            return _Prefix(text if timestamp_match else match[0], match[1], bool(timestamp_match))
    if (colon_match := _COLON_PATTERN.search(text, endpos=MAX_LABEL_CHARACTERS)) and (
        prefix := _parse_name(text[: colon_match.start()], colon_match[0], language)
    ):
        return prefix
    prefix = _parse_name(text, "", language) if len(text) <= MAX_LABEL_CHARACTERS else None
    if prefix and prefix.has_timestamp:
        return prefix
    if (prefix := _parse_ambiguous_prefix(text)) or not (match := _BARE_NAME_PATTERN.match(text)):
        return prefix
    # A job title may follow the dash: "Anna Berg -- Head of Sales".
    remainder = text[match.end() :]
    is_job_title = remainder[-1:].isalpha() and is_full_name(remainder) and not remainder.isupper()
    delimiter = (text if is_job_title else match[0]).removeprefix(match[1])
    prefix = _parse_name(match[1], delimiter, language)
    is_name = prefix and is_name_like(prefix.name) and match[1][-1] not in ".,،۔"
    if prefix and is_name:
        return replace(prefix, form=_Form.BARE)
    is_phrase = text[-1].isalnum() and len(text.split()) <= MAX_MID_SENTENCE_LABEL_WORDS
    return replace(prefix, form=_Form.PHRASE) if prefix and is_phrase and not remainder else None


def _split_before_inline_labels(line: str, language: Language) -> Iterator[str]:
    """Split `line` before each name and colon that follows a sentence end."""
    start = 0
    for colon_match in _COLON_PATTERN.finditer(line):
        search_start = max(start, colon_match.start() - MAX_LABEL_CHARACTERS)
        words = list(re.compile(r"\S+").finditer(line, search_start, colon_match.start()))
        for next_word, word in pairwise(reversed(words)):
            if is_sentence_end(word[0], next_word[0], language):
                prefix = _parse_name(line[next_word.start() : colon_match.start()], "", language)
                if prefix and is_name_like(prefix.name):
                    yield line[start : next_word.start()].rstrip()
                    start = next_word.start()
                break
    yield line[start:]


def _parse_lines(passages: Sequence[Passage], language: Language) -> Iterator[_Line]:
    for passage_index, passage in enumerate(passages):
        previous_text = ""
        for raw_line in re.split(r"\n|(?<=\s)(?=>>)", passage.text):
            for line in _split_before_inline_labels(raw_line.strip(), language):
                marker_match = _TURN_MARKER_PATTERN.match(line)
                text = line[marker_match.end() :] if marker_match else line
                timestamp_match = _LEADING_TIMESTAMP_PATTERN.match(text)
                timestamp = timestamp_match[0] if timestamp_match else ""
                text = text.removeprefix(timestamp)
                is_sentence_start = (
                    not previous_text
                    or has_sentence_terminator(previous_text)
                    or previous_text[-1] in ")]—-"
                )
                yield _Line(
                    passage_index,
                    bool(marker_match),
                    timestamp,
                    text,
                    _parse_prefix(text, language),
                    is_sentence_start or bool(marker_match),
                )
                previous_text = text or previous_text


def _is_label_form(form: _Form, lines: Sequence[_Line]) -> bool:
    """Return whether the names in the ambiguous `form` recur in `lines` as speakers' names do."""
    counts = Counter(
        line.prefix.key
        for line in lines
        if line.prefix
        and line.prefix.form is form
        # Brackets alone on a line usually describe a sound.
        and not (form is _Form.ENCLOSED and line.prefix.text == line.text)
    )
    recurring_counts = [count for count in counts.values() if count > 1]
    if form is _Form.BARE:  # one recurring name may be a heading, unless full names abound
        full_name_count = sum(
            is_full_name(line.prefix.name)
            for line in lines
            if line.prefix and line.prefix.form is form
        )
        has_several_names = len(recurring_counts) > 1 or (
            len(counts) > 1 and full_name_count >= MIN_SINGLE_RECURRENCE_LINE_FRACTION * len(lines)
        )
        min_count = MIN_BARE_NAME_LINE_FRACTION * len(lines)
        return has_several_names and sum(recurring_counts) >= max(2, min_count)
    min_count = MIN_BARE_NAME_LINE_FRACTION * sum(line.is_sentence_start for line in lines)
    return len(counts) > 1 and sum(recurring_counts) >= max(2, min_count)


def _discard_implausible_prefixes(
    lines: Sequence[_Line], passages: Sequence[Passage]
) -> list[_Line]:
    """Return `lines` without the prefixes that wrapped prose and headings produce."""
    prefixes = [line.prefix for line in lines if line.prefix]
    counts = Counter((prefix.key, prefix.form) for prefix in prefixes)
    label_forms = {form for form in _Form if _is_label_form(form, lines)}

    def is_plausible(index: int, line: _Line, prefix: _Prefix) -> bool:
        if prefix.form is _Form.PHRASE:
            precedes_capital = any(
                other.text[:1].isupper() for other in lines[index + 1 : index + 2]
            )
            return _Form.BARE in label_forms and line.is_sentence_start and precedes_capital
        is_at_turn_start = line.is_sentence_start or counts[prefix.key, prefix.form] > 1
        if prefix.form is not _Form.DELIMITED:
            return prefix.form in label_forms and is_at_turn_start
        if is_at_turn_start or is_name_like(prefix.name):
            return True
        has_line_start = line.timestamp or not passages[line.passage_index].is_wrapped
        return bool(has_line_start) and len(prefix.name.split()) <= MAX_MID_SENTENCE_LABEL_WORDS

    return [
        replace(line, prefix=None)
        if line.prefix and not is_plausible(index, line, line.prefix)
        else line
        for index, line in enumerate(lines)
    ]


def _find_likely_keys(lines: Sequence[_Line], passages: Sequence[Passage]) -> set[str]:
    """Return the case-folded names in `lines` that are labels, judging by the text alone.

    Reported speech, as in "He said: ...", has the form of a dialogue too, but narration precedes it.
    """
    labeled_lines = [
        (line, line.prefix)
        for line in lines
        if line.prefix and line.prefix.form is not _Form.PHRASE
    ]
    counts = Counter(prefix.key for _, prefix in labeled_lines)
    first_text_line = next(
        (line for line in lines if line.prefix or has_sentence_terminator(line.text)), None
    )
    begins_with_label = bool(first_text_line and first_text_line.prefix)
    marked_keys, plausible_keys = set(), set()
    for line, prefix in labeled_lines:
        is_recurring, is_upper_case = counts[prefix.key] > 1, prefix.name.isupper()
        has_timestamp = line.timestamp or (prefix.has_timestamp and prefix.text != line.text)
        if is_name_like(prefix.name) and (
            line.has_marker
            or has_timestamp
            or (is_upper_case and begins_with_label and prefix.form is not _Form.BARE)
            or prefix.form in (_Form.ENCLOSED, _Form.PERIOD)
            or (is_recurring and (is_upper_case or is_full_name(prefix.name)))
            or (prefix.has_timestamp and is_recurring)
            or is_generic_name(prefix.name)
        ):
            marked_keys.add(prefix.key)
        is_cue_name = not passages[line.passage_index].is_wrapped and is_full_name(prefix.name)
        if (line.is_sentence_start or prefix.has_timestamp or is_cue_name) and not (
            line.text.removeprefix(prefix.text).lstrip()[:1].islower()
        ):
            plausible_keys.add(prefix.key)
    label_count = sum(counts[key] for key in plausible_keys | marked_keys)
    min_fraction = 0.25 if begins_with_label else MIN_DIALOGUE_LABEL_FRACTION
    is_dialogue = label_count > 1 and label_count >= min_fraction * len(passages)
    if not is_dialogue and not marked_keys:
        return set()
    recurring_keys = {key for key, count in counts.items() if count > 1 and is_dialogue}
    return marked_keys | plausible_keys | recurring_keys


def split_into_turns(
    passages: Sequence[Passage], language: Language, recording_name: str, unspoken_texts: list[str]
) -> list[TurnPart]:
    """Split `passages` at each `>>` and around each label candidate.

    Generic labels are qualified with `recording_name`. Removed timestamps are appended to
    `unspoken_texts`.
    """
    lines = _discard_implausible_prefixes(list(_parse_lines(passages, language)), passages)
    likely_keys = _find_likely_keys(lines, passages)
    names_by_key = {line.prefix.key: line.prefix.name for line in reversed(lines) if line.prefix}
    is_timestamped = sum(bool(line.timestamp) for line in lines) > max(2, len(passages) / 3)
    has_several_turns = any(line.has_marker for line in lines[1:])
    parts: list[tuple[TurnPart, list[str]]] = []
    turn_index, is_after_marker, previous_passage_index = 0, False, -1
    for line_index, line in enumerate(lines):
        passage, text, prefix = passages[line.passage_index], line.text, line.prefix
        if line.has_marker or (parts and parts[-1][0].passage.speaker != passage.speaker):
            turn_index += 1
            is_after_marker = has_several_turns and (is_after_marker or line.has_marker)
        is_timestamp_removed = line.timestamp and (
            is_timestamped or line.timestamp[0] in "[(" or not text or prefix
        )
        if is_timestamp_removed:
            unspoken_texts.append(line.timestamp.strip())
        else:
            text = line.timestamp + text
        is_open = bool(parts) and parts[-1][0].turn_index == turn_index and not parts[-1][0].label
        is_mid_sentence = is_open and not has_sentence_terminator(parts[-1][1][-1])
        # A passage break before a timestamp does not end an unterminated sentence.
        is_continuation = is_open and (
            line.passage_index == previous_passage_index
            or bool(is_timestamp_removed and is_mid_sentence)
        )
        part = TurnPart(passage, turn_index, is_after_marker)
        if prefix:
            text = text.removeprefix(prefix.text).lstrip()
            has_next_line = any(
                next_line.passage_index == line.passage_index
                for next_line in lines[line_index + 1 : line_index + 2]
            )
            label = LabelCandidate(
                line_index,
                names_by_key[prefix.key],
                qualify_name(names_by_key[prefix.key], recording_name),
                has_fixed_speaker=bool(passage.speaker),
                is_likely=prefix.key in likely_keys,
                continues_sentence=is_continuation and is_mid_sentence,
                precedes_text=bool(text) or has_next_line,
            )
            parts.append((replace(part, label=label), [prefix.text]))
        if text and (prefix or not is_continuation):
            parts.append((part, [text]))
        elif text:
            parts[-1][1].append(text)
        if text or prefix or is_continuation:
            previous_passage_index = line.passage_index
    return [
        replace(part, passage=replace(part.passage, text="\n".join(texts))) for part, texts in parts
    ]
