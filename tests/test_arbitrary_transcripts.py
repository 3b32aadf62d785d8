"""Property tests of both pipelines, from arbitrary transcript text to the rows of a release."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import parczech4speech
from builders.text.words import strip_punctuation
from tests.corpora import AudiobookCorpus, read_config_rows
from tests.scripted import (
    ScriptedScorer,
    generate_sentences,
    predict_all_speech,
    predict_no_overlap,
    write_recording,
)

SPOKEN_SENTENCES = generate_sentences(4, seed=24, word_count_range=(5, 6))
# Each example is a complete build, so shrinking a failure would take minutes.
BUILD_SETTINGS = settings(max_examples=10, phases=[Phase.explicit, Phase.generate])
UNSPOKEN_FRAGMENTS = [
    *"* ----- ===== _____ … ... . , ! ? : - – — « » „ “ ” \" ' ( ) ¿ # ~ / • ⁂ 。 ؟ ـ".split(),
    *(
        "* * *",
        ". " * 15,
        "😀",
        "❤\ufe0f",
        "👩\u200d🔬",
        "♪",
        "[music]",
        "(laughs)",
        "(...)",
        "(?)",
    ),
]
OTHER_FRAGMENTS = (
    "0 5. 1998 1\xa0000 ½ ² % § $ + = & IV tzv. Mr. a ء ۱ 中 \u0301 \u064e EVA: 0:12 >>"
)
WHITESPACE = st.sampled_from(["", " ", " ", " ", "\n", "\n\n"])
FRAGMENTS = st.one_of(
    st.sampled_from(UNSPOKEN_FRAGMENTS),
    st.sampled_from(OTHER_FRAGMENTS.split(" ")),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=3),
)
NOISE = st.lists(st.tuples(FRAGMENTS, WHITESPACE).map("".join), max_size=4).map("".join)


@st.composite
def generate_noisy_transcripts(draw):
    """Draw a transcript with noise around and instead of words.

    The last sentence is unchanged and follows a separator, so that every build has a row.
    """
    words = " ".join(SPOKEN_SENTENCES[:-1]).split()
    for index in draw(st.sets(st.integers(0, len(words) - 1), min_size=1, max_size=5)):
        word = draw(st.sampled_from([words[index], words[index], ""]))
        words[index] = draw(NOISE) + word + draw(WHITESPACE) + draw(NOISE)
    return " ".join(words) + "\n\n* * *\n\n" + SPOKEN_SENTENCES[-1]


@st.composite
def generate_decorated_transcripts(draw):
    """Draw the spoken sentences with unspoken fragments before, between and after them."""
    fragments = st.lists(st.sampled_from(UNSPOKEN_FRAGMENTS).filter("=====".__ne__), max_size=3)
    separators = st.sampled_from([" ", "\n", "\n\n", "\n=====\n"])
    parts = [part for text in (*SPOKEN_SENTENCES, "") for part in (*draw(fragments), text)]
    return "".join(part + draw(separators) for part in parts)


@dataclass
class Pipeline:
    """The pipeline `name` on one recording, whose cached recognition all examples reuse."""

    name: str
    root: Path

    def build_texts(self, transcript, language="cs"):
        """Build with `transcript` in `language`; return the default config's texts from it."""
        input_directory, output_directory = self.root / "books", self.root / "release"
        (input_directory / "a.txt").write_text(transcript, "utf-8")
        shutil.rmtree(output_directory, ignore_errors=True)
        if self.name == "parsvoice":
            summary = AudiobookCorpus(self.root).build(language=language, duration=(1, 30))
            book_rows = [
                row
                for row in read_config_rows(output_directory, "tts")
                if row["text_source"] == "book"
            ]
            texts = [row["text"] for row in book_rows]
        else:
            summary = parczech4speech.build(
                manifest=input_directory,
                out=output_directory,
                language=language,
                recognizer=ScriptedScorer(),
                device="cpu",
                workers=1,
            )
            texts = [row["true_text"] for row in read_config_rows(output_directory, "segmented")]
        assert not summary.failures
        return texts


@pytest.fixture(scope="module", params=["parczech4speech", "parsvoice"])
def pipeline(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    # The long pause prevents merging the last sentence with a preceding fragment.
    write_recording(root / "books/a.wav", [*SPOKEN_SENTENCES[:-1], 1.5, SPOKEN_SENTENCES[-1]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "builders.speech.overlap.OverlapDetector.predict_activity", predict_no_overlap
        )
        patch.setattr("builders.speech.silero.Silero.detect_speech", predict_all_speech)
        # The synthetic Latin-script words stand for any language, Persian included.
        patch.setattr("builders.pipeline.text_language.identify_other_language", lambda *_: None)
        yield Pipeline(request.param, root)


def extract_words(text):
    """Return the words of `text` without punctuation."""
    return [strip_punctuation(word) for word in text.split() if strip_punctuation(word)]


@BUILD_SETTINGS
@given(generate_noisy_transcripts(), st.sampled_from(["cs", "cs", "en", "fa", "fr"]))
@example(" ".join(SPOKEN_SENTENCES).replace(" ", " - " * 30, 1), "cs")
@example(" ".join(SPOKEN_SENTENCES).replace(" ", " \u064e ", 1), "fa")
def test_any_transcript_yields_rows(pipeline, transcript, language):
    texts = pipeline.build_texts(transcript, language)
    assert all(map(strip_punctuation, texts))
    assert texts[-1].endswith(SPOKEN_SENTENCES[-1])


@BUILD_SETTINGS
@given(generate_decorated_transcripts())
def test_unspoken_fragments_do_not_drop_sentences(pipeline, transcript):
    texts = pipeline.build_texts(transcript)
    assert list(map(extract_words, texts)) == list(map(extract_words, SPOKEN_SENTENCES))


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        ("{}\n\n* * *\n\n{}\n-----\n{}\n…\n{}", "{}|{}|{}|{}"),
        ("« {} » « {} »\n- [music]\n- {} 😀 {} [laughs]. ❤\ufe0f", "« {} »|« {} »|- {}|{}"),
        ("{} (laughs). {} ... {} (...) {}", "{}|{}|{}|{}"),
    ],
)
def test_standalone_punctuation_is_assigned_to_the_correct_row(pipeline, transcript, expected):
    texts = pipeline.build_texts(transcript.format(*SPOKEN_SENTENCES))
    assert texts == expected.format(*SPOKEN_SENTENCES).split("|")
