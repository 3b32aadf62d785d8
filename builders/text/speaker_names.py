"""Classifies the text of a speaker label: a personal name, a generic label or a phrase."""

import regex

from builders.text.transcript import UNKNOWN_SPEAKER

RECORDING_SEPARATOR = "@"  # between a generic label and the name of its recording
MAX_NAME_WORDS = 6
_NAME_PARTICLES = frozenset("al bin da de del den der di du el la le of the van von".split())
# Roles that a different person has in each recording, in English, Czech, German, French, Spanish,
# Italian, Polish, Russian and Persian.
_ROLE_WORDS = frozenset(
    "agent all analyst announcer answer audience boy caller chair chairman chairperson chairwoman "
    "child client customer doctor facilitator female girl guest host instructor interpreter "
    "interviewee interviewer male man me member moderator narrator operator participant patient "
    "person presenter question questioner reporter researcher respondent speaker spk student "
    "teacher them user voice witness woman you "
    "android ipad iphone phone room zoom "  # default display names of devices
    "hlas mluvčí moderátor moderátorka muž odpověď otázka předsedající redaktor redaktorka "
    "respondentka řečník tazatel tazatelka vypravěč žena "
    "antwort frage sprecher sprecherin intervenant intervenante locuteur locutrice hablante "
    "orador oratore parlante mówca ведущий говорящий спикер راوی سخنران گوینده مجری مهمان".split()
)
_UNKNOWN_WORDS = frozenset("unidentified unknown unnamed neznámý neznámá ناشناس".split())
# Words of the sound descriptions that captions put in brackets, as they do names.
_SOUND_WORDS = frozenset(
    "applause bell beep cheers cough coughs crosstalk gasps groans inaudible laugh laughs laughter "
    "music noise pause rings sighs silence slams unintelligible hudba potlesk smích applaus musik "
    "lachen applaudissements musique rires aplausos música risas applausi musica muzyka oklaski "
    "аплодисменты музыка смех تشویق خنده موسیقی".split()
)


def is_sound_description(text: str) -> bool:
    """Return whether the bracketed `text`, like "Applause" or "Dog Barking", describes a sound."""
    return any(
        word in _SOUND_WORDS or (word.endswith("ing") and len(word) > 6)
        for word in _split_words(text)
    )


def is_name_like(text: str) -> bool:
    """Return whether `text` has at most `MAX_NAME_WORDS` words, none of them in lower case.

    Particles such as "van" may be in lower case inside the name.
    """
    words = text.split()
    return (
        0 < len(words) <= MAX_NAME_WORDS
        and words[0][0].isalpha()
        and not any(
            word.islower() and not (0 < index < len(words) - 1 and word in _NAME_PARTICLES)
            for index, word in enumerate(words)
        )
    )


def is_full_name(text: str) -> bool:
    """Return whether `text` is name-like and has at least two capitalised words."""
    return is_name_like(text) and sum(word[0].isupper() for word in text.split()) > 1


def is_phrase(text: str) -> bool:
    """Return whether `text` is in sentence case, like "Next steps", and so is no personal name."""
    return text[0].isupper() and text.split()[-1].islower()


def _split_words(name: str) -> list[str]:
    return regex.findall(r"[\p{L}\p{M}]+|\d+", name.casefold())


def is_generic_name(name: str) -> bool:
    """Return whether `name`, like "Speaker 1", "Q" or "Host", is unique only in its recording."""
    words = _split_words(name)
    return (
        not words
        or words[-1].isdecimal()
        or (
            all(word in _ROLE_WORDS or word in _UNKNOWN_WORDS for word in words[:-1])
            and (words[-1] in _ROLE_WORDS or (len(words[-1]) == 1 and words[-1].isascii()))
        )
    )


def qualify_name(name: str, recording_name: str) -> str:
    """Return the corpus-wide speaker id for the label `name` in the recording `recording_name`."""
    words = _split_words(name)
    if _UNKNOWN_WORDS.intersection(words) and _UNKNOWN_WORDS.union(_ROLE_WORDS).issuperset(words):
        return UNKNOWN_SPEAKER
    if recording_name and is_generic_name(name) and RECORDING_SEPARATOR not in name:
        return f"{name}{RECORDING_SEPARATOR}{recording_name}"
    return name


def find_label_recording(speaker: str) -> str:
    """Return the recording name that `qualify_name` added to `speaker`, or "" if it added none."""
    name, _, recording_name = speaker.partition(RECORDING_SEPARATOR)
    return recording_name if is_generic_name(name) else ""
