"""Reads a user's lexicon of spoken forms for names, acronyms and units."""

from pathlib import Path

from builders.text.files import read_table
from builders.text.words import Alternatives, deduplicate_forms, is_verbalized, strip_punctuation


def read_lexicon(path: Path, language_code: str) -> dict[str, Alternatives]:
    """Return the spoken forms of each word in the table at `path`.

    A word can have several rows; the first is its default form. `language_code` selects the
    fallback code page.
    """
    lexicon: dict[str, Alternatives] = {}
    for row in read_table(path, ["written", "spoken"], language_code):
        written_form, spoken_form = strip_punctuation(row["written"]), row["spoken"]
        if not written_form or " " in written_form:
            raise row.create_error(f"{row['written']!r} is not one word; use one row per word")
        if not is_verbalized(spoken_form):
            raise row.create_error(
                f"{spoken_form!r} has a digit or a symbol; write the spoken form in letters"
            )
        lexicon[written_form] = deduplicate_forms([*lexicon.get(written_form, ()), spoken_form])
    return lexicon
