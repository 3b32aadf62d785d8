"""Excludes the recordings whose reference text is not in the language of the build."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, format_count, format_list
from builders.execution.tasks import SkippedFiles, TextLanguage
from builders.text.formats.registry import read_passages
from builders.text.language_id import MIN_TEXT_WORDS, identify_other_language


def identify_file_language(
    work_directory: WorkDirectory,
    path: Path,
    expected_code: str,
    min_word_count: int = MIN_TEXT_WORDS,
) -> TextLanguage:
    """Return the language of the text file `path`; its code is empty for `expected_code`.

    The code is also empty for a text of fewer than `min_word_count` words. It is cached in
    `work_directory`.
    """

    def identify_language(path: Path) -> str:
        text = " ".join(passage.text for passage in read_passages(path, expected_code))
        return identify_other_language(text, expected_code, min_word_count) or ""

    code = work_directory.get_cached(
        path, f"language against {expected_code} {min_word_count}", identify_language, str
    )
    return TextLanguage(path, code)


def exclude_other_languages(
    languages: Mapping[str, TextLanguage],
    expected_code: str,
    skipped_files: SkippedFiles,
    is_shard: bool = False,
) -> set[str]:
    """Return the names of the recordings to exclude, and record the cause in `skipped_files`.

    `languages` has an entry for each recording with a text. Raise `InputError` if at least half of
    the text files are in other languages, since `expected_code` is then probably incorrect. If
    `is_shard`, the texts are not representative, and the final build decides that.
    """
    texts = dict.fromkeys(languages.values())
    foreign_texts = [text for text in texts if text.code]
    if foreign_texts and 2 * len(foreign_texts) >= len(texts) and not is_shard:
        ((detected_code, _),) = Counter(text.code for text in foreign_texts).most_common(1)
        raise InputError(
            f"{format_list((text.path for text in foreign_texts), 3)}: the text is in {detected_code}, "
            f"but --language is {expected_code} ({len(foreign_texts):,} of {format_count(len(texts), 'text')}). "
            "Specify their language with --language, or remove these texts."
        )
    mismatches = {name: language.code for name, language in languages.items() if language.code}
    for name, code in mismatches.items():
        skipped_files.ignored[name] = f"its text is in {code}, not {expected_code}"
    return set(mismatches)
