"""Compares Persian spellings by their pronunciation."""

import re
from collections.abc import Iterator
from itertools import product

ZWNJ, TANWIN = "\u200c", "\u064b"
NON_JOINING_LETTERS = "اآدذرزژو"
HOMOPHONE_LETTER_TABLE = str.maketrans("ثصذضظطحغآأإئؤ", "سسزززتهقااایو")
# Arabic loanwords whose final yeh is pronounced as an alef.
ALEF_MAQSURA_WORDS = frozenset(
    "عیسی موسی یحیی مصطفی مرتضی مجتبی کبری صغری عظمی طوبی حتی اعلی تعالی مستثنی".split()
)
# Words that end in the diphthong "ow". An ezafe after them is written as a yeh, or not at all.
DIPHTHONG_WORDS = frozenset(f"قلمرو خودرو راهرو پیرو خسرو پرتو پیاده{ZWNJ}رو".split())
MAX_SOUND_KEYS = 64  # per word
# An initial ain is a glottal stop like an initial alef, and the waw of خوا and خویش is silent.
_SILENT_LETTER_PATTERN = re.compile(rf"^عا?|(?<=خ)و(?=ا|یش)|[ء\u0654{TANWIN}{ZWNJ}]")
# A glottal stop inside a word, a heh that denotes a vowel, and a tanwin, which is pronounced "an".
_OPTIONAL_LETTER_PATTERN = re.compile(rf"((?<!^)[عأؤ]|ئ|ه{ZWNJ}ا?|ا{TANWIN}|اء$)")
_OPTIONAL_LETTER_FORMS = {
    "ع": ("ع", ""),
    "ئ": ("ی", "ع"),
    "أ": ("ا", "ع", ""),
    "ؤ": ("و", "ع"),
    f"ه{ZWNJ}": ("ه", ""),
    f"ه{ZWNJ}ا": ("ها", "ه"),
    f"ا{TANWIN}": ("ا", "ن"),
    "اء": ("ا", "ای"),
}
# Each pattern matches the result of a reduction, and is paired with the original letter.
_REDUCTIONS = tuple(
    (re.compile(pattern), letter)
    for pattern, letter in (
        ("(?<=[نز])$", "د"),  # a stop at the end of a final cluster
        ("(?<=[سشخف])$", "ت"),
        ("ج(?=[بدگ])", "ژ"),
        ("خ(?=[تسشف])", "ق"),  # devoicing
        ("(?<=ا)ی(?=ی)|(?<=ا)(?=[یم])", "ه"),
        ("م(?=ب)", "ن"),
    )
)


def compute_sound_key(word: str) -> str:
    """Return the normalised `word` without silent letters, and with one letter per consonant."""
    return _SILENT_LETTER_PATTERN.sub(
        lambda match: "ا" if match[0][0] == "ع" else "", word.replace("ۀ", "ه")
    ).translate(HOMOPHONE_LETTER_TABLE)


def generate_sound_keys(word: str) -> set[str]:
    """Return the sound key of each way to write the correctly spelled `word` phonetically.

    The relation is not symmetric: متی is a phonetic spelling of مطیع, but not the reverse.
    """
    if word in ALEF_MAQSURA_WORDS:
        return {compute_sound_key(word[:-1]) + ending for ending in ("ی", "ا", "ای")}
    if word in DIPHTHONG_WORDS:
        return {compute_sound_key(word) + ending for ending in ("", "ی")}
    spellings = [""]
    for index, part in enumerate(_OPTIONAL_LETTER_PATTERN.split(word)):
        forms = _OPTIONAL_LETTER_FORMS[part] if index % 2 else (part,)
        spellings = list(map("".join, product(spellings, forms)))[:MAX_SOUND_KEYS]
    return set(map(compute_sound_key, {word, *spellings}))


def generate_name_keys(name: str) -> set[str]:
    """Return the sound keys of `name` with an unwritten short "o" written as a waw."""
    key = compute_sound_key(name)
    return {
        f"{key[:index]}و{key[index:]}"
        for index in range(1, len(key))
        if not set(key[index - 1 : index + 1]) & set("اوی")
    }


def generate_careful_keys(key: str) -> Iterator[str]:
    """Yield the sound keys that fluent speech reduces to `key`, by one assimilation or elision."""
    for pattern, replacement in _REDUCTIONS:
        for match in pattern.finditer(key):
            yield key[: match.start()] + replacement + key[match.end() :]
