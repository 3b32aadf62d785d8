"""German rules that CLDR does not provide."""

from builders.text.languages.base import Language


class German(Language):
    """German symbol verbalization and noun capitalization."""

    code = "de"
    symbols = {
        "§": ("Paragraf", "Paragrafen"),
        "&": ("und",),
        "+": ("plus",),
        "-": ("bis", ""),
        "–": ("bis", ""),
        ":": ("Uhr",),
    }
    address_symbols = {".": ("Punkt",), "@": ("at",), "/": ("Schrägstrich", "Slash")}
    capitalizes_nouns = True
