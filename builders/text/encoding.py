"""Decodes text files: Unicode, a declared charset, or the Windows code page of the language."""

import codecs
import re
import unicodedata

from bs4.dammit import EncodingDetector, UnicodeDammit

from builders.errors import InputError
from builders.text.languages.registry import find_language
from builders.text.mojibake import find_mojibake_word

_DEFAULT_CODE_PAGE = "cp1252"
_CODE_PAGES_BY_LANGUAGE = {
    language_code: code_page
    for language_codes, code_page in {
        "bs cs hr hu pl ro sk sl sq": "cp1250", "be bg mk ru sr uk": "cp1251",
        "el": "cp1253", "tr": "cp1254", "he": "cp1255", "ar fa ur": "cp1256", "et lt lv": "cp1257",
        "vi": "cp1258", "th": "cp874", "ja": "cp932", "zh": "gb18030", "ko": "cp949",
    }.items()
    for language_code in language_codes.split()
}  # fmt: skip
# HTML defines these charsets as their Windows supersets.
_HTML_SUPERSETS = {
    "iso8859-1": "cp1252", "iso8859-9": "cp1254", "gb2312": "gb18030", "gbk": "gb18030",
    "shift_jis": "cp932", "euc_kr": "cp949",
}  # fmt: skip


def find_declared_encoding(markup: bytes) -> str | None:
    """Return the codec of the legacy charset that HTML or XHTML `markup` declares, if any."""
    charset = EncodingDetector.find_declared_encoding(markup, is_html=True) or ""
    try:
        codec = codecs.lookup(UnicodeDammit.CHARSET_ALIASES.get(charset, charset)).name
        is_ascii_compatible = b"<a>".decode(codec) == "<a>"
    except LookupError, ValueError:
        return None
    is_legacy = is_ascii_compatible and not codec.startswith(("utf", "ascii"))
    return _HTML_SUPERSETS.get(codec, codec) if is_legacy else None


def _describe_invalid_byte(content: bytes, encoding: str) -> str:
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line_number = len(content[: error.start + 1].splitlines())
        return f"byte 0x{content[error.start]:02X} in line {line_number} is not valid {encoding}"
    return f"the content is not {encoding}"


def _is_mostly_utf8(content: bytes) -> bool:
    """Return whether `content` has more valid multibyte sequences than invalid ones."""
    text = content.decode("utf-8", "replace")
    return 2 * text.count("\ufffd") < len(text) - len(text.encode("ascii", "ignore"))


def decode_text(
    content: bytes,
    source_name: object,
    language_code: str | None,
    declared_encoding: str | None = None,
) -> str:
    """Decode `content` to NFC text with LF line endings.

    Content that is not Unicode must be in `declared_encoding`, or else in the Windows code page of
    `language_code`. Otherwise raise an `InputError` that starts with `source_name`.
    """
    code_page = _CODE_PAGES_BY_LANGUAGE.get(language_code or "", _DEFAULT_CODE_PAGE)
    legacy_encoding = declared_encoding or code_page
    # Latin-1 accepts any bytes, so UnicodeDammit never guesses an encoding or substitutes
    # characters. A Latin-1 result is rejected below.
    decoding_result = UnicodeDammit(content, user_encodings=["utf-8", legacy_encoding, "latin-1"])
    text = (decoding_result.unicode_markup or "").lstrip("\ufeff")
    text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text))
    unicode_encoding = decoding_result.detector.sniffed_encoding or "utf-8"

    if re.search(r"\0|\x1b\$", text):  # binary data, UTF-16 without a byte-order mark, or ISO 2022
        cause = f"not text in Unicode or {legacy_encoding}"
    elif not text or decoding_result.original_encoding == unicode_encoding:
        return text
    elif decoding_result.detector.sniffed_encoding or _is_mostly_utf8(content):
        cause = _describe_invalid_byte(content, unicode_encoding)
    elif decoding_result.original_encoding != legacy_encoding:
        cause = f"its encoding is not UTF-8, and {_describe_invalid_byte(content, legacy_encoding)}"
    else:
        # Editors declare Latin-1 by default, so that declaration is no evidence of the encoding.
        is_declaration_trusted = legacy_encoding not in (code_page, _DEFAULT_CODE_PAGE)
        language = (
            find_language(language_code) if language_code and not is_declaration_trusted else None
        )
        if not (mojibake_word := find_mojibake_word(text, legacy_encoding, language)):
            return text
        line_number = text.count("\n", 0, text.index(mojibake_word)) + 1
        cause = (
            f"its encoding is neither UTF-8 nor {legacy_encoding}, "
            f"in which line {line_number} has {mojibake_word[:40]!r}"
        )
    raise InputError(f"{source_name}: {cause}; save it as UTF-8")
