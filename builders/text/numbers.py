"""Parses numbers that are written in digits or Roman numerals."""

import re
import unicodedata

NUMBER_PATTERN = r"\d+(?:[ .,:]\d+)*"
MINUS_SIGNS = ("-", "−", "–")
COMPARISON_SIGNS = ("<", ">", "±", "≈", "≤", "≥", "~")
# Matches 1 to 89 only: numerals with C, D or M are mostly initialisms.
_ROMAN_PATTERN = re.compile(r"(?=.)(XL|L?X{0,3})(IX|IV|V?I{0,3})")
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}


def convert_to_ascii_digits(text: str) -> str:
    """Return `text` with the decimal digits of any script converted to ASCII."""
    return re.sub(r"\d", lambda match: str(unicodedata.decimal(match[0])), text)


def add_leading_zero(word: str) -> str:
    """Return `word` with a zero before a leading decimal point: .5 becomes 0.5."""
    return re.sub(r"(?<![\w.,])\.(?=\d)", "0.", word)


def remove_group_separators(number: str, group_separators: str) -> str:
    """Return `number` without `group_separators` between thousands: 1,200.5 becomes 1200.5."""
    if match := re.fullmatch(
        rf"([1-9]\d{{0,2}}([{group_separators}])\d{{3}}(?:\2\d{{3}})*)((?!\2)[.,]\d+)?", number
    ):
        return match[1].replace(match[2], "") + (match[3] or "")
    return number


def extract_numbers(word: str, group_separators: str) -> list[str]:
    """Return each number in `word` in canonical form, with its sign and no `group_separators`."""
    values = []
    signs = re.escape("".join((*MINUS_SIGNS, *COMPARISON_SIGNS)))
    for match in re.finditer(
        rf"(?:^[^\w{signs}]?([{signs}])\W?)?({NUMBER_PATTERN})",
        add_leading_zero(convert_to_ascii_digits(word)),
    ):
        parts = re.split(r"\D", remove_group_separators(match[2], group_separators))
        if len(parts) == 2:  # the second part is a decimal fraction or minutes
            parts[1] = parts[1].rstrip("0")
        else:
            parts = [part.lstrip("0") or "0" for part in parts]
        parts[0] = parts[0].lstrip("0") or "0"
        values.append(
            ("-" if match[1] in MINUS_SIGNS else match[1] or "") + ".".join(filter(None, parts))
        )
    return values


def parse_roman_numeral(word: str) -> int | None:
    """Return the value of the Roman numeral `word`, or None if it is not one from I to LXXXIX."""
    if not _ROMAN_PATTERN.fullmatch(word):
        return None
    values = [_ROMAN_VALUES[letter] for letter in word]
    return sum(
        -value if value < next_value else value
        for value, next_value in zip(values, [*values[1:], 0], strict=True)
    )
