"""Persian normalization of letters, digits and half-spaces (ZWNJ), and number verbalization."""

import re
import unicodedata
from collections.abc import Sequence

import regex
from rapidfuzz.distance import Levenshtein
from unicode_rbnf import FormatPurpose

from builders.text.languages import cldr, persian_words
from builders.text.languages.base import Language, Spelling
from builders.text.languages.persian_sounds import (
    HOMOPHONE_LETTER_TABLE,
    NON_JOINING_LETTERS,
    ZWNJ,
    compute_sound_key,
    generate_name_keys,
    generate_sound_keys,
)
from builders.text.words import (
    Alternatives,
    Verbalization,
    deduplicate_forms,
    find_matching_forms,
    strip_punctuation,
)

MIN_NAME_LETTERS, MAX_NAME_ZIPF = 4, 3.3  # of a word that may be a foreign name
PERSIAN_DIGIT_TABLE = str.maketrans("0123456789٠١٢٣٤٥٦٧٨٩", "۰۱۲۳۴۵۶۷۸۹" * 2)
_LETTER_NORMALIZATION_TABLE = str.maketrans("كيىۍېةھہ?;", "کییییههه؟؛")
# A tanwin on an alef is part of the spelling. The other vowel marks are optional.
_IGNORED_CHARACTER_PATTERN = re.compile(
    "(?<!ا)\u064b|[\u064c-\u0653\u0655-\u065f\u0670\u0640\u200b\u200d-\u200f\u202a-\u202e\ufeff]"
)
_LETTER = r"[\p{Script=Arabic}&&\p{L}]"
# Word's optional hyphen and its printed form, a soft hyphen, thin spaces and direction marks.
_HALF_SPACE_SUBSTITUTE_PATTERN = regex.compile(
    rf"(?V1)(?<={_LETTER}\p{{M}}*)[\x1f¬\xad\u2005\u2006\u200a-\u200c\u200e\u200f]+(?={_LETTER})"
)
_PRESENTATION_FORM_PATTERN = regex.compile(rf"(?V1)[\ufb50-\ufbff\ufe80-\ufef4](?={_LETTER})")
_SCRIPT_RUN_PATTERN = re.compile("[\u0600-\u06ff\ufb50-\ufdff\ufe70-\ufefc\u200c-\u200f]+")
_MISSING_SPACE_PATTERN = regex.compile(rf"(?V1)(?<={_LETTER}{{2}}[.،؛؟!:])(?={_LETTER}{{2}}|و )")
_SUFFIXES = frozenset("ها های هایی هایم هایت هایش هایمان هایتان هایشان ترین".split())
_SUFFIXES_AFTER_HEH = frozenset("ام ای ایم اید اند اش ی".split())
# Present and past stems of common verbs. A half-space is inserted between می and such a stem.
_VERB_STEMS = (
    "کن کرد شو شد ش رو رفت ر گو گفت گیر گرفت گ ده داد د دان دون توان تون خواه خواست خوا خور خوان "
    "خون بین دید زن زد بر آور آی آمد یاب رس کش ساز ساخت مان مون گذار ذار باش نویس نوشت فهم شناس "
    "پرس افت گرد گشت خر فروش پرداز نشین شین"
)
_VERB_PATTERN = re.compile(
    rf"(?:{_VERB_STEMS.replace(' ', '|')})(?:ست|ید|د)?(?:م|ی|د|ه|یم|ید|ین|ند|ن)?"
)
_PREFIXED_VERB_PATTERN = re.compile(rf"^(ن?می)({_VERB_PATTERN.pattern})$")
_NON_VERB_WORDS = frozenset(
    "میر میری میش میگ میگو مید میزن میدان میدانی میدون میمون میمونی میرن".split()
)
_NON_VERBS_AFTER_MI = frozenset("بر رو".split())
_UNINFLECTED_WORDS = frozenset("که به چه نه آنکه اینکه بلکه اگرچه گرچه".split())
_EZAFE_PATTERN = re.compile(f"(?:ۀ|ه\u0654|ه{ZWNJ}ی)(?=\\W*$)")
_DENOMINATORS_BY_DIGIT_COUNT = {1: "دهم", 2: "صدم", 3: "هزارم"}


class Persian(Language):
    """Persian rules for orthography, homophones and numbers."""

    code = "fa"
    has_couplets = True
    symbols = {
        "%": ("درصد",),
        "٪": ("درصد",),
        "+": ("به علاوه",),
        "=": ("مساوی",),
        "°": ("درجه",),
        "$": ("دلار",),
        "€": ("یورو",),
        "&": ("و",),
        "-": ("تا", ""),
    }

    def normalize_text(self, text: str) -> str:
        """Return `text` with Persian letters, digits and punctuation, and canonical half-spaces."""
        text = _IGNORED_CHARACTER_PATTERN.sub("", unicodedata.normalize("NFKC", text))
        text = (
            text.translate(_LETTER_NORMALIZATION_TABLE)
            .translate(PERSIAN_DIGIT_TABLE)
            .replace("٪", "%")
        )
        text = re.sub(r"(?<!\d),|,(?!\d)", "،", text.replace("٫", ".").replace("٬", ","))
        text = re.sub(r"(?<=\d)،(?=\d{3}(?!\d))", ",", text)
        text = re.sub(f"{ZWNJ}+", ZWNJ, text)
        text = re.sub(
            rf"(?<![^\W\d]){ZWNJ}|{ZWNJ}(?![^\W\d])|(?<=[{NON_JOINING_LETTERS}]){ZWNJ}", "", text
        )
        return re.sub(r"[^\W\d]+", _insert_half_space, text)

    def normalize_transcript(self, text: str) -> str:
        """Return `text` with its Arabic-script words normalised and its half-spaces restored.

        Digits and punctuation of other scripts are preserved.
        """
        text = _PRESENTATION_FORM_PATTERN.sub(_mark_word_final_form, text)
        text = _HALF_SPACE_SUBSTITUTE_PATTERN.sub(ZWNJ, text)
        # A tatweel outside a word is a dash.
        text = _SCRIPT_RUN_PATTERN.sub(
            lambda match: (
                self.normalize_text(match[0]) if strip_punctuation(match[0]) else match[0]
            ),
            text,
        )
        return _MISSING_SPACE_PATTERN.sub(" ", text)

    def get_word_frequency(self, word: str, default: float) -> float:
        """Return the Zipf frequency of `word` in the Persian lexicon, which has inflected forms."""
        spellings = self.find_spellings(self.normalize_text(strip_punctuation(word)))
        if spellings is None:
            return super().get_word_frequency(word, default)
        return next((spelling.zipf for spelling in spellings if spelling.has_same_letters), 0.0)

    def find_spellings(self, word: str) -> Sequence[Spelling] | None:
        """Return the lexicon words that sound like `word`, or None if it is not in Persian letters."""
        return persian_words.find_spellings(word)

    def compute_phonetic_key(self, text: str) -> str:
        """Return a key for `text` that merges homophonic letters and ignores the ezafe.

        Recognizers confuse those letters and can omit the ezafe.
        """
        words = (_EZAFE_PATTERN.sub("ه", self.normalize_text(word)) for word in text.split())
        return super().compute_phonetic_key("".join(words).translate(HOMOPHONE_LETTER_TABLE))

    def get_spelling_variants(self, text: str, hypothesis: str) -> Alternatives:
        """Return spellings of `text` without half-space or ezafe, and with `hypothesis`'s letters.

        Recognizers rarely output a half-space or an ezafe, and choose any of the homophonic
        letters. If all of `hypothesis` is a phonetic spelling of `text`, it is the only variant.
        """
        if self._is_phonetic_spelling(text, hypothesis):
            return (hypothesis,)
        normalized_text = " ".join(
            _EZAFE_PATTERN.sub("ه", self.normalize_text(word)) for word in text.split()
        )
        letters, phonetic_texts = (
            list(normalized_text),
            (
                spelling.translate(HOMOPHONE_LETTER_TABLE)
                for spelling in (normalized_text, hypothesis)
            ),
        )
        for block in Levenshtein.opcodes(*phonetic_texts).as_matching_blocks():
            letters[block.a : block.a + block.size] = hypothesis[block.b : block.b + block.size]
        return deduplicate_forms(
            form.replace(ZWNJ, separator)
            for form in (normalized_text, "".join(letters))
            for separator in ("", " ")
        )

    def _may_be_name(self, word: str) -> bool:
        return len(word) >= MIN_NAME_LETTERS and self.get_word_frequency(word, 0) < MAX_NAME_ZIPF

    def _is_phonetic_spelling(self, text: str, hypothesis: str) -> bool:
        """Return whether `hypothesis` spells the sounds of `text`, with any word boundaries."""
        words, hypothesis_words = (
            [
                _EZAFE_PATTERN.sub("ه", strip_punctuation(self.normalize_text(word)))
                for word in spelling.split()
            ]
            for spelling in (text, hypothesis)
        )
        # A heh that denotes a vowel is not written if the next word is joined to it.
        separator = ZWNJ if len(hypothesis_words) < len(words) else ""
        keys = [
            tuple(
                generate_sound_keys(word)
                | generate_sound_keys(word + separator * (index < len(words) - 1))
                | (generate_name_keys(word) if self._may_be_name(word) else set())
            )
            for index, word in enumerate(words)
        ]
        hypothesis_key = "".join(map(compute_sound_key, hypothesis_words))
        return bool(hypothesis_key) and (
            find_matching_forms(keys, [(hypothesis_key,)], str) is not None
        )

    def get_word_separator(self, word: str, next_word: str) -> str:
        """Return a space, unless `word` is a verb prefix or `next_word` is a suffix.

        Affixes are attached with a half-space, or directly after a non-joining letter.
        """
        bare_next_word = next_word.rstrip(".،؟!:؛")
        if not word[-1:].isalpha() or not next_word[:1].isalpha():
            return " "
        is_suffix = bare_next_word in _SUFFIXES or (
            word.endswith("ه")
            and bare_next_word in _SUFFIXES_AFTER_HEH
            and word not in _UNINFLECTED_WORDS
        )
        # As a separate word, می also means "wine" and "May".
        is_verb = word == "نمی" or (
            word == "می"
            and (
                _VERB_PATTERN.fullmatch(bare_next_word)
                or (len(bare_next_word) > 3 and persian_words.is_verb_form(word + bare_next_word))
            )
            and bare_next_word not in _NON_VERBS_AFTER_MI
        )
        if not is_suffix and not is_verb:
            return " "
        return "" if word[-1] in NON_JOINING_LETTERS else ZWNJ

    def spell_number(self, number: str, purpose: FormatPurpose = cldr.CARDINAL) -> Alternatives:
        """Return `number` in words: ordinal if `purpose` is `ORDINAL`, else cardinal."""
        forms = super().spell_number(number)
        forms = deduplicate_forms([*(re.sub("^یک (?=هزار)", "", form) for form in forms), *forms])
        return tuple(map(_convert_to_ordinal, forms)) if purpose is cldr.ORDINAL else forms

    def verbalize_nonstandard_word(
        self, bare_word: str, has_period: bool, previous_word: str, next_word: str
    ) -> Verbalization | None:
        """Extend the base rules for `bare_word` with suffixed ordinals and slash decimals."""
        # An ordinal is written as digits with a suffix: ۳ام, ۲۰مین.
        if match := re.fullmatch(rf"(\d{{1,9}}){ZWNJ}?ا?م(ین)?", bare_word):
            forms = self.spell_number(match[1], cldr.ORDINAL)
            return Verbalization(
                (tuple(form + (match[2] or "") for form in forms),), is_literal=False
            )
        # A slash is the usual decimal separator.
        if match := re.fullmatch(r"(\d{1,12})[/٫](\d{1,3})([%٪]?)", bare_word):
            percent_parts = [self.symbols["%"]] if match[3] else []
            return Verbalization(
                (*self.verbalize_decimal(match[1], match[2]), *percent_parts), is_literal=False
            )
        return super().verbalize_nonstandard_word(bare_word, has_period, previous_word, next_word)

    def verbalize_number(
        self, number: str, allow_ordinal: bool, previous_word: str
    ) -> list[Alternatives]:
        """Verbalize `number`, as a time if `previous_word` is "hour"; ignore `allow_ordinal`."""
        if previous_word == "ساعت" and re.fullmatch(r"\d\d?\.\d\d", number):
            number = number.replace(".", ":")
        return super().verbalize_number(number, False, previous_word)

    def verbalize_decimal(self, integer_part: str, fraction: str) -> list[Alternatives]:
        """Return the forms of `integer_part`.`fraction`, with and without a denominator."""
        integer_form, fraction_form = (
            self.spell_number(integer_part)[0],
            self.spell_number(fraction)[0],
        )
        leading_zeros = "صفر " * (len(fraction) - len(str(int(fraction))))
        forms = [f"{integer_form} ممیز {leading_zeros}{fraction_form}"]
        if denominator := _DENOMINATORS_BY_DIGIT_COUNT.get(len(fraction)):
            forms += [
                f"{integer_form} و {fraction_form} {denominator}",
                f"{integer_form} ممیز {fraction_form} {denominator}",
            ]
        return [(*forms, f"{integer_form} و نیم") if fraction == "5" else tuple(forms)]

    def verbalize_time(self, hour: str, minute: str) -> list[Alternatives]:
        """Return the spoken forms of the time `hour`:`minute`, as one part."""
        hour_form, minute_form = self.spell_number(hour)[0], self.spell_number(minute)[0]
        if not int(minute):
            return [(hour_form,)]
        return [(f"{hour_form} و {minute_form}", f"{hour_form} و {minute_form} دقیقه")]


def _convert_to_ordinal(cardinal: str) -> str:
    if cardinal.endswith("سه"):
        return cardinal[:-1] + "وم"
    return cardinal + (f"{ZWNJ}ام" if cardinal.endswith("ی") else "م")


def _mark_word_final_form(match: regex.Match[str]) -> str:
    """Append a half-space to a presentation form that does not join the letter after it."""
    is_final = unicodedata.decomposition(match[0]).startswith(("<final>", "<isolated>"))
    return match[0] + ZWNJ * is_final


def _insert_half_space(match: re.Match[str]) -> str:
    word = match[0]
    return word if word in _NON_VERB_WORDS else _PREFIXED_VERB_PATTERN.sub(rf"\1{ZWNJ}\2", word)
