"""The audio decides which prefixes are speaker labels; without audio, the text does."""

from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders.alignment.spoken_labels import remove_unspoken_labels
from builders.audio.span import Span
from builders.speech.hypothesis import RecognizedWord
from builders.text.document import read_document
from builders.text.languages.registry import find_language
from builders.text.speaker_names import qualify_name
from builders.text.transcript import join_tokens
from tests.scripted import generate_sentences

A, B, C, D = SENTENCES = generate_sentences(4, seed=5, word_count_range=(3, 4))
NAMES = [
    "Mara Quill", "Tovik, Ben", "ben tovik", "Ben's iPhone", "MARA", "Dr. J. Lee", "علی رضایی",
    "Ministr zdravotnictví ČR Bořek Smyšlený", "ben@example.org", "Anna-Lena van der Berg", "张伟",
]  # fmt: skip


@pytest.fixture(scope="module")
def resolve(tmp_path_factory):
    """A function that returns each sentence of `text` and its speaker, given `spoken_text`."""
    directory = tmp_path_factory.mktemp("labels")

    def resolve_text(text, spoken_text=None, file_name="a.txt", language_code="en"):
        (directory / file_name).write_text(text, "utf-8")
        language = find_language(language_code)
        document = read_document(directory / file_name, "Default", "t", language, "a.wav")
        tokens = document.tokens
        if spoken_text:
            words = [
                RecognizedWord(word, Span(index * 4000, index * 4000 + 4000), 1.0, None, index)
                for index, word in enumerate(spoken_text.split())
            ]
            tokens = remove_unspoken_labels(document.unresolved_tokens, words, language)
        assert len({token.id for token in tokens}) == len(tokens)
        return [
            (speaker, join_tokens(group))
            for (speaker, _), group in groupby(tokens, lambda t: (t.speaker, t.sentence_id))
        ]

    return resolve_text


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(NAMES), min_size=4, max_size=4, unique=True),
    st.sampled_from(
        ["{}: {}", "{}:\n{}", ">> {}: {}", "[00:01:02] {}: {}", "{} (00:12): {}", "{}  0:07  \n{}",
         "{} (he/him): {}", "[{}] 10:02:11\n{}", "{} - 00:01:02\n{}", "{}：{}"]
    ),
    st.sampled_from(["\n", "\n\n"]),
)  # fmt: skip
def test_any_unspoken_prefix_names_the_speaker(resolve, names, template, separator):
    turns = list(zip(names, SENTENCES, strict=True))
    text = separator.join(template.format(*turn) for turn in turns)
    assert resolve(text, " ".join(SENTENCES)) == turns


@pytest.mark.parametrize(
    ("template", "separator"),
    [
        ("{}\n{}", "\n\n"),
        ("{} – {}", "\n"),
        ("{}: {}", " "),
        ("0:01\n{}\n{}", "\n"),
        ("[{}] {}", "\n"),
        ("({}) {}", "\n"),
        ("<{}> {}", "\n"),
        ("{}\t{}", "\n"),
        ("{}:- {}", "\n"),
        ("{} -- Head of Sales\n\n{}", "\n\n"),
    ],
)
def test_recurring_names_need_no_colon_or_line_start(resolve, template, separator):
    turns = list(zip(["Anna Berg", "Tom Lee"] * 2, SENTENCES, strict=True))
    text = separator.join(template.format(*turn) for turn in turns)
    assert resolve(text, " ".join(SENTENCES)) == resolve(text) == turns


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("🌱 Tom", "Tom"), ("- Tom", "Tom"), ("(Guest) Tom", "Tom"), ('Tom "TJ" Lee', "Tom Lee"),
        ("Tom Lee; Acme", "Tom Lee; Acme"), ("Tom Lee, Ph.D., MBA", "Tom Lee, Ph.D., MBA"),
        ("Speaker (2)", "Speaker 2@a.wav"), ("iPhone", "iPhone@a.wav"),
    ],
)  # fmt: skip
def test_a_decorated_name_is_a_label(resolve, label, expected):
    sentences = resolve(f"Eva: {A}\n{label}: {B}\nEva: {C}", f"{A} {B} {C}")
    assert sentences == [("Eva", A), (expected, B), ("Eva", C)]


@pytest.mark.parametrize(
    ("template", "names"),
    [
        ("{}. {}", ["Mr. LEE", "The PRESIDENT", "Mr. LEE", "Ms. COLE of New York"]),
        ("{}. {}", ["Q", "A", "Q", "A"]),
        ("{}\n{}", ["Anna Berg", "Tom Lee", "Anna Berg", "Eva Cole"]),
    ],
)
def test_one_recurring_name_establishes_the_label_form(resolve, template, names):
    turns = list(zip(names, SENTENCES, strict=True))
    text = "\n\n".join(template.format(*turn) for turn in turns)
    expected = [(qualify_name(name, "a.wav"), sentence) for name, sentence in turns]
    assert resolve(text, " ".join(SENTENCES)) == expected


@pytest.mark.parametrize(
    "prefixes",
    [
        ["[Music]", "[Applause]"],
        ["(LAUGHS)", "(DOG BARKING)"],
        ["I.", "II."],
        ["A.", "B."],
        ["NOTE.", "EXAMPLE."],
    ],
)
def test_recurring_sounds_and_list_markers_are_not_labels(resolve, prefixes):
    text = "\n".join(map(" ".join, zip(prefixes * 2, SENTENCES, strict=True)))
    assert {speaker for speaker, _ in resolve(text, " ".join(SENTENCES))} == {"Default"}


@pytest.mark.parametrize(
    ("language_code", "prefix"), [("en", "NASA"), ("cs", "Řekl"), ("fa", "علی گفت")]
)
def test_a_spoken_prefix_stays_in_its_sentence(resolve, language_code, prefix):
    sentences = [A, f"{prefix}: {B}", C, f"{prefix}: {D}"]
    expected = [("Default", sentence) for sentence in sentences]
    assert resolve("\n\n".join(sentences), " ".join(sentences), "a.txt", language_code) == expected
    assert resolve("\n\n".join(sentences[:3]), None, "a.txt", language_code) == expected[:3]


def test_the_audio_overrides_the_form_of_a_dialogue(resolve):
    text = f"HAMLET: {A}\nOPHELIA: {B}"
    assert resolve(text) == [("HAMLET", A), ("OPHELIA", B)]
    assert resolve(text, text) == [("Default", line) for line in text.split("\n")]


def test_a_spoken_prefix_inside_a_turn_keeps_the_speaker(resolve):
    text = f"Eva: {A}\nNext steps: {B}\nTom: {C}"
    assert resolve(text, f"{A} Next steps {B} {C}") == [
        ("Eva", A),
        ("Eva", f"Next steps: {B}"),
        ("Tom", C),
    ]


@pytest.mark.parametrize(
    ("prefix", "spoken_prefix"), [("Voice from the floor", ""), ("Jan Novak", "Jan Novak.")]
)
def test_a_doubtful_label_gives_an_unknown_speaker(resolve, prefix, spoken_prefix):
    sentences = resolve(
        f"Eva: {A}\n{prefix}: {B} {C}\nTom: {D}", f"{A} {spoken_prefix} {B} {C} {D}"
    )
    assert [speaker for speaker, _ in sentences] == ["Eva", "unknown", "unknown", "Tom"]


def test_a_tied_vote_deletes_no_spoken_word(resolve):
    sentences = resolve(f"Listen: {A}\n\nListen: {B}", f"{A} Listen {B}")
    assert sentences == [("unknown", A), ("unknown", f"Listen: {B}")]


def test_a_lower_case_name_among_bare_names_is_a_label(resolve):
    turns = list(zip(["Anna Berg", "Tom Lee"] * 2, SENTENCES, strict=True))
    last_sentence = "We could use the old boards."
    turns.append(("ben's laptop", last_sentence))
    text, spoken_text = "\n\n".join(map("\n".join, turns)), " ".join(SENTENCES)
    assert resolve(text, f"{spoken_text} {last_sentence}") == turns
    assert resolve(text, f"{spoken_text} Ben's laptop {last_sentence}")[-1][0] == "Tom Lee"


def test_a_name_that_the_previous_speaker_says_is_still_a_label(resolve):
    text = f"Eva: {A} Frank?\nFrank: {B}"
    assert resolve(text, f"{A} Frank? {B}") == [("Eva", A), ("Eva", "Frank?"), ("Frank", B)]


def test_a_sentence_continues_across_a_repeated_label(resolve):
    cues = ["Eva Cole: We could use", "Eva Cole: the old boards.", f"Tom Lee: {A}"]
    text = "".join(f"00:00:01,000 --> 00:00:02,000\n{cue}\n\n" for cue in cues)
    assert resolve(text, file_name="a.srt") == [
        ("Eva Cole", "We could use the old boards."),
        ("Tom Lee", A),
    ]


def test_text_that_the_recording_lacks_is_not_taken_for_a_label(resolve):
    sentences = resolve(f"{A}\n\nHe said: {B}\n\n{C}\n\nShe said: {D}", f"{A} {C}")
    assert {speaker for speaker, _ in sentences} == {"Default"}


def test_generic_labels_are_local_to_their_recording(resolve):
    for name in ["Speaker 1", "SPEAKER_00", "spk3", "Speaker B", "Mluvčí 2", "Q", "Host", "Man #2"]:
        assert qualify_name(name, "a.wav") == f"{name}@a.wav"
    for name in ["Malcolm X", "Anna B", "Ben's iPhone", "Speaker Pelosi", "علی"]:
        assert qualify_name(name, "a.wav") == name
    assert qualify_name("Unknown Speaker", "a.wav") == "unknown"
    assert resolve(f"[SPEAKER_00] {A}\n[SPEAKER_01] {B} [music]") == [
        ("SPEAKER_00@a.wav", A),
        ("SPEAKER_01@a.wav", B),
    ]
    text = f"WEBVTT\n\n00:01.000 --> 00:02.000\n<v Speaker 1>{A}"
    assert resolve(text, file_name="a.vtt") == [("Speaker 1@a.wav", A)]


def test_the_shared_meeting_exports_have_a_speaker_per_turn(shared_data_directory):
    directory = shared_data_directory.parent / "cases" / "meeting-exports-text-only"
    turn_counts = {"arrows.txt": 6, "czech-minutes.txt": 6, "otter.txt": 30, "zoom.vtt": 6}
    for name, turn_count in turn_counts.items():
        tokens = read_document(directory / name, "unknown", "t", find_language("cs")).tokens
        assert len({token.turn for token in tokens}) == turn_count
        assert len({token.speaker for token in tokens}) == (1 if name == "arrows.txt" else 3)
