"""Tests the effect of a reference text on dry runs and on hallucination detection."""

import pytest

from tests.corpora import read_config_rows
from tests.scripted import generate_sentences

SENTENCES = generate_sentences(6, seed=5)


@pytest.mark.parametrize(
    "line", ["A horse, a horse, a horse!", "No, no, no, no, no!", "Thanks for watching."]
)
def test_repetition_or_credit_is_kept_only_if_in_reference(library, line):
    spoken_sentences = [*SENTENCES[:3], line, *SENTENCES[3:]]
    library.add("a/1.wav", items=spoken_sentences)
    for reference, is_expected in ((spoken_sentences, True), (SENTENCES, False)):
        (library.root / "books/a/1.txt").write_text(" ".join(reference))
        library.build(language="en")
        texts = [row["text"] for row in read_config_rows(library.out, "asr")]
        assert texts == (spoken_sentences if is_expected else SENTENCES)


def test_dry_run_reads_reference_texts(library):
    for name, content in (("a", " ".join(SENTENCES)), ("b", "")):
        library.add(f"{name}/1.wav")
        (library.root / f"books/{name}/1.txt").write_text(content)
    summary = library.build(dry_run=True)
    assert "the transcript is empty" in summary.failures["b/1.wav"]
    assert f"Reference text: {len(' '.join(SENTENCES).split())} words" in str(summary)


def test_dry_run_after_a_build_says_that_a_new_text_is_encoded_again(library):
    library.add("a/1.wav", items=SENTENCES[:2])
    assert "encoded again" not in str(library.build(dry_run=True))
    library.build()
    (library.root / "books/a/1.txt").write_text(" ".join(SENTENCES))
    assert "encoded again" in str(library.build(dry_run=True))
