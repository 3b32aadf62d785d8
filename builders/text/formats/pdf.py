"""Reads the text layer of a PDF."""

from pathlib import Path

import pypdfium2
import regex

from builders.errors import InputError, summarize_error
from builders.text.formats.pdf_rtl import RTL_LETTER_PATTERN, extract_rtl_pages
from builders.text.formats.plain_text import split_paragraphs
from builders.text.frequency import find_word_list, get_zipf_frequency
from builders.text.language_id import identify_other_language
from builders.text.transcript import Passage

SUFFIXES = (".pdf",)
MAX_PAGES = 5000
MIN_LETTERS_PER_PAGE = 20  # a scan may still have a stamp or a page number as text
MIN_RTL_LETTER_FRACTION = 0.2  # of a page's letters
# Of the words of 4 or more letters. Shorter strings are often words by chance.
MIN_KNOWN_WORD_FRACTION = 0.4
MIN_SAMPLE_WORDS, MAX_SAMPLE_WORDS = 10, 2000


def _is_right_to_left(text: str) -> bool:
    rtl_letter_count = len(RTL_LETTER_PATTERN.findall(text))
    return rtl_letter_count > MIN_RTL_LETTER_FRACTION * sum(map(str.isalpha, text))


def _reread_rtl_pages(path: Path, page_texts: list[str]) -> list[str]:
    """Return `page_texts`, with the right-to-left pages of `path` in logical order."""
    indices = [index for index, text in enumerate(page_texts) if _is_right_to_left(text)]
    try:
        with path.open("rb") as file:
            rtl_texts = dict(zip(indices, extract_rtl_pages(file, set(indices)), strict=False))
    except Exception as error:  # a damaged file raises many exception types in pdfminer
        raise InputError(f"{path}: not a readable PDF ({summarize_error(error)})") from error
    return [rtl_texts.get(index, text) for index, text in enumerate(page_texts)]


def _is_garbled(text: str, language_code: str) -> bool:
    """Return whether `text` consists neither of words of `language_code` nor of another language."""
    words = regex.findall(r"[\p{L}\p{M}]{4,}", text)
    if len(words) < MIN_SAMPLE_WORDS or not find_word_list(language_code):
        return False
    sample = words[:: 1 + len(words) // MAX_SAMPLE_WORDS]
    known_count = sum(get_zipf_frequency(word, language_code, 0) > 0 for word in sample)
    return known_count < MIN_KNOWN_WORD_FRACTION * len(sample) and not identify_other_language(
        text, language_code
    )


def read(path: Path, language_code: str) -> list[Passage]:
    """Return the paragraphs of the PDF file `path`, whose text must be words of `language_code`."""
    try:
        with path.open("rb") as file, pypdfium2.PdfDocument(file) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"{path}: longer than the limit of {MAX_PAGES:,} pages")
            page_texts = [page.get_textpage().get_text_range() for page in document]
    except pypdfium2.PdfiumError as error:
        raise InputError(f"{path}: not a readable PDF ({summarize_error(error)})") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    page_texts = _reread_rtl_pages(path, page_texts)
    # PDFium joins the lines of a hyphenated word and replaces the hyphen with U+FFFE or U+0002.
    text = (
        "\n\f\n".join(page_texts)
        .replace("\r\n", "\n")
        .replace("\ufffe", "-\n")
        .replace("\x02", "-\n")
    )
    if sum(map(str.isalpha, text)) < MIN_LETTERS_PER_PAGE * len(page_texts):
        raise InputError(f"{path}: the PDF has no text layer; if it is a scan, run OCR on it first")
    if _is_garbled(text, language_code):
        raise InputError(
            f"{path}: the PDF's text layer is not words of --language {language_code} "
            f"({' '.join(text.split())[:40]!r}); its fonts may lack a Unicode mapping. "
            "Use the text in another format, or run OCR on the PDF"
        )
    return split_paragraphs(text)
