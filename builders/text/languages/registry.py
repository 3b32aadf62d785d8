"""Looks up a `Language` by its ISO 639 code."""

import pkgutil
import re
from functools import cache
from importlib import import_module

from builders.errors import InputError
from builders.text import languages
from builders.text.languages.base import Language

_LANGUAGES_BY_COUNTRY_CODE = {
    "cz": "cs",
    "ir": "fa",
    "gr": "el",
    "dk": "da",
    "ua": "uk",
    "jp": "ja",
    "cn": "zh",
}


@cache
def find_language(code: str) -> Language:
    """Return the `Language` subclass instance for `code`, or the generic rules if there is none."""
    if not re.fullmatch("[a-z]{2,3}", code):
        raise InputError(
            f"--language {code}: specify a lower-case ISO 639 code, such as cs, sk or fa"
        )
    if code in _LANGUAGES_BY_COUNTRY_CODE:
        raise InputError(
            f"--language {code}: this is a country code; its language is {_LANGUAGES_BY_COUNTRY_CODE[code]}"
        )
    for module_info in pkgutil.iter_modules(languages.__path__, f"{languages.__name__}."):
        import_module(module_info.name)
    return next(
        (subclass for subclass in Language.__subclasses__() if subclass.code == code), Language
    )(code)
