"""Recognizes web addresses, e-mail addresses and file names, whose punctuation is spoken."""

import regex

_TOP_LEVEL_DOMAINS = (
    "com org net edu gov int info biz io ai app dev co eu uk us ca au cz sk de ch fr pl nl ru ua ir"
)
_FILE_SUFFIXES = (
    "txt pdf doc docx xls xlsx csv ppt pptx html htm xml json js py md zip exe jpg png gif mp3 mp4"
)
_COMMON_SUFFIXES = frozenset(f"{_TOP_LEVEL_DOMAINS} {_FILE_SUFFIXES}".split())
_DOTTED_NAME_PATTERN = regex.compile(
    r"(?P<prefix>[a-z]+://|[\w.+-]+@)?(?:(?:[a-z]:)?(?:[\w-]*[/\\])+)??"
    r"(?P<stem>[\w-]+(?:\.[\w-]+)*)\.(?P<suffix>[a-z][a-z\d]{0,11})(?P<path>[/:?#]\S+)?",
    regex.IGNORECASE,
)
ADDRESS_PART_PATTERN = regex.compile(r"\d+|[\p{L}\p{M}]+|\S")


def is_address(bare_word: str) -> bool:
    """Return whether `bare_word` is certainly an address or a file name."""
    match = _DOTTED_NAME_PATTERN.fullmatch(bare_word)
    if not match or len(match["suffix"]) == 1:  # a.s./s.r.o
        return False
    return bool(
        match["prefix"]
        or match["path"]
        or match["stem"].lower().startswith("www.")
        or (match["suffix"].lower() in _COMMON_SUFFIXES and not match["suffix"].istitle())
    )


def is_possible_address(bare_word: str) -> bool:
    """Return whether `bare_word` is an address, or two words with no space after a period."""
    match = "." in bare_word and _DOTTED_NAME_PATTERN.fullmatch(bare_word)
    if not match:
        return False
    stem, suffix = match.group("stem", "suffix")
    is_abbreviation = all(len(part) <= 2 for part in stem.split("."))  # t.ex, Ph.Dr
    return is_address(bare_word) or (
        (suffix.islower() or suffix.lower() in _COMMON_SUFFIXES)
        and not is_abbreviation
        and not stem[-1].isdigit()
    )
