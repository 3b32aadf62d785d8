"""`build --corrections` in both programs."""

import csv
import random

import pytest

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.replacement import merge_alignments, replace_tokens, tokenize_replacement
from builders.audio.span import Span
from builders.errors import InputError
from builders.parczech.corpus import CZECH
from builders.pipeline.correction_table import read_corrections
from builders.text.languages.registry import find_language
from builders.text.transcript import join_tokens
from parczech4speech import ParCzech4Speech
from tests.corpora import read_config_rows
from tests.parczech.test_build import transcribe_row
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

SPOKEN_TEXTS = generate_sentences(9, seed=3, word_count_range=(5, 6))
ENGLISH = find_language("en")


def change_word(sentence, index=2, word="vizidivi"):
    words = sentence.split()
    return " ".join([*words[:index], word, *words[index + 1 :]])


# The reference misquotes sentences 1 and 4.
WRITTEN_TEXTS = [
    change_word(text) if index in (1, 4) else text for index, text in enumerate(SPOKEN_TEXTS)
]


class ReviewedCorpus:
    """A built corpus of `WRITTEN_TEXTS`, with one row per sentence."""

    def __init__(self, corpus, is_audiobook):
        self.corpus, self.is_audiobook = corpus, is_audiobook
        self.config, self.text_column = (
            ("asr", "text") if is_audiobook else ("segmented-all", "true_text")
        )
        self.recognizer = ScriptedScorer(log=corpus.root / "log")
        self.write_inputs()
        self.build()
        self.original_rows = self.read_rows()
        self.ids = [row["id"] for row in self.original_rows]

    def write_inputs(self, written_texts=WRITTEN_TEXTS, spoken_items=SPOKEN_TEXTS):
        if self.is_audiobook:
            self.corpus.add("Book/1.wav", items=spoken_items)
            (self.corpus.root / "books/Book/book.txt").write_text(" ".join(written_texts))
        else:
            self.corpus.add(
                lines=[("A", text) for text in written_texts], spoken_items=spoken_items
            )

    def build(self, **options):
        return self.corpus.build(**{"recognizer": self.recognizer, "reset_option": None} | options)

    def correct(self, *lines, name="corrections.csv", **options):
        """Build with `lines` of (row index or id, action, text[, config])."""
        with (self.corpus.root / name).open("w", newline="") as file:
            csv.writer(file).writerows(
                [
                    ("id", "action", "text", "config"),
                    *(
                        (self.ids[key] if isinstance(key, int) else key, *cells)
                        for key, *cells in lines
                    ),
                ]
            )
        return self.build(corrections=self.corpus.root / name, **options)

    def read_rows(self, config=None):
        return read_config_rows(self.corpus.out, config or self.config)

    def read_reviews(self):
        return {index: row["review"] for index, row in enumerate(self.read_rows()) if row["review"]}

    def find_rejected_indices(self):
        return [index for index, row in enumerate(self.read_rows()) if row["reject_reason"]]


@pytest.fixture
def sitting(parliament):
    return ReviewedCorpus(parliament, False)


@pytest.fixture
def book(library):
    return ReviewedCorpus(library, True)


@pytest.fixture(params=["sitting", "book"])
def corpus(request):
    return request.getfixturevalue(request.param)


def test_each_action_changes_only_its_row(corpus):
    assert corpus.find_rejected_indices() == [1, 4]
    window_count = len(corpus.recognizer.read_log_entries("window"))
    summary = corpus.correct((1, "replace", SPOKEN_TEXTS[1]), (4, "accept", ""), (7, "reject", ""))
    assert "Applied 3 corrections: 1 accept, 1 reject, 1 replace" in repr(summary)
    assert "A review accepted 1 row" in (corpus.corpus.out / "README.md").read_text("utf-8")
    rows = corpus.read_rows()
    assert corpus.read_reviews() == {1: "replace", 4: "accept", 7: "reject"}
    assert corpus.find_rejected_indices() == [7]
    assert rows[7]["reject_reason"] == "rejected in review"
    assert (rows[1][corpus.text_column], rows[1]["match_score"]) == (SPOKEN_TEXTS[1], 0)
    assert rows[4][corpus.text_column] == WRITTEN_TEXTS[4]
    assert [row["id"] for row in rows] == corpus.ids
    for index in set(range(len(rows))) - {1, 4, 7}:
        assert rows[index] == corpus.original_rows[index]
    assert len(corpus.recognizer.read_log_entries("window")) == window_count


def test_a_wrong_replacement_is_rejected_at_the_cost_of_its_window_until_accepted(corpus):
    window_count = len(corpus.recognizer.read_log_entries("window"))
    text = change_word(SPOKEN_TEXTS[8], 0, "Zivizi")
    corpus.correct((8, "replace", text))
    assert corpus.find_rejected_indices() == [1, 4, 8]
    assert len(corpus.recognizer.read_log_entries("window")) == window_count + 1
    corpus.correct((8, "accept", ""), name="second.csv")
    row = corpus.read_rows()[8]
    assert (row[corpus.text_column], row["review"], row["reject_reason"]) == (text, "accept", None)


@pytest.mark.parametrize(
    "replacement",
    [
        "Zivi divi.",
        " ".join(SPOKEN_TEXTS[2].split()[:-2]),
        SPOKEN_TEXTS[2] + " " + SPOKEN_TEXTS[3],
    ],
)
def test_no_replacement_yields_a_kept_clip_with_other_speech(corpus, replacement):
    summary = corpus.correct((2, "replace", replacement))
    assert corpus.ids[2] in repr(summary) or corpus.read_reviews() == {2: "replace"}
    for row in corpus.read_rows():
        if not row["reject_reason"]:
            assert transcribe_row(row) == row[corpus.text_column].lower().replace(".", "")


def test_rebuilds_keep_the_corrections_of_every_file(corpus):
    corpus.correct((1, "replace", SPOKEN_TEXTS[1]), (7, "reject", ""))
    corpus.correct((4, "accept", ""), name="second.csv")
    (corpus.corpus.root / "second.csv").unlink()
    corpus.build(max_overlap=0.2)
    assert corpus.read_reviews() == {1: "replace", 4: "accept", 7: "reject"}
    corpus.correct((7, "undo", ""), name="third.csv")
    assert corpus.read_reviews() == {1: "replace", 4: "accept"}
    corpus.build(reset_option="corrections")
    corpus.build()
    assert corpus.read_rows() == corpus.original_rows


def test_a_new_release_takes_a_file_or_the_corrections_of_its_predecessor(corpus):
    first_release, root = corpus.corpus.out, corpus.corpus.root
    lines = (1, "replace", SPOKEN_TEXTS[1]), (7, "reject", "")
    corpus.correct(*lines, out=root / "fresh")
    corpus.correct(*lines)
    corpus.build(out=root / "next", previous=first_release)
    for name in ("fresh", "next"):
        assert read_config_rows(root / name, corpus.config) == corpus.read_rows()


@pytest.mark.parametrize("is_applied_first", [False, True])
def test_a_correction_is_not_applied_to_other_text(corpus, is_applied_first):
    lines = (1, "replace", SPOKEN_TEXTS[1]), (4, "accept", ""), ("absent", "reject", "")
    if is_applied_first:
        corpus.correct(*lines)
    corpus.write_inputs(
        [
            change_word(text, 3) if index in (1, 4) else text
            for index, text in enumerate(SPOKEN_TEXTS)
        ]
    )
    for summary in (corpus.correct(*lines), corpus.build()):
        assert summary.correction_notes == [
            "Not applied: 3 corrections",
            f"  replace {corpus.ids[1]}: the id now names other text",
            f"  accept {corpus.ids[4]}: the id now names other text",
            "  reject absent: no row has this id",
        ]
    assert corpus.read_reviews() == {}
    corpus.write_inputs()
    corpus.build()
    assert corpus.read_reviews() == {1: "replace", 4: "accept"}


def test_a_correction_is_not_applied_to_other_audio(corpus):
    corpus.correct((4, "accept", ""))
    corpus.write_inputs(spoken_items=[*SPOKEN_TEXTS, 1.0])
    assert "the id now names other audio" in repr(corpus.build(allow_removal=True))
    assert corpus.read_reviews() == {}


def test_accept_does_not_change_a_text(corpus):
    summary = corpus.correct((4, "accept", "Zivi divi."), (1, "accept", WRITTEN_TEXTS[1]))
    assert f"accept {corpus.ids[4]}: the row has another text" in repr(summary)
    assert corpus.read_reviews() == {1: "accept"}


def test_an_audiobook_row_can_be_accepted_with_its_hypothesis(book):
    book.correct((1, "accept", SPOKEN_TEXTS[1]), (4, "replace", SPOKEN_TEXTS[4]))
    rows = book.read_rows("tts")
    assert [row["text"] for row in rows] == SPOKEN_TEXTS
    assert [rows[index]["text_source"] for index in (0, 1, 4)] == ["book", "recognizer", "review"]


def read_run_text(sitting):
    return " ".join(row["true_text"] for row in sitting.read_rows("unsegmented"))


@pytest.mark.parametrize("options", [{}, {"preset": "paper", "second_pass": False}])
def test_no_run_has_the_audio_of_a_rejected_sentence(sitting, options):
    sitting.build(**options)
    assert SPOKEN_TEXTS[7] in read_run_text(sitting)
    sitting.correct((7, "reject", ""))
    rejected_row = sitting.read_rows()[7]
    for run in sitting.read_rows("unsegmented"):
        assert run["end"] <= rejected_row["start"] or run["start"] >= rejected_row["end"]
    assert options or all(SPOKEN_TEXTS[index] in read_run_text(sitting) for index in (6, 8))


def test_runs_have_the_replaced_text(sitting):
    sitting.correct((1, "replace", SPOKEN_TEXTS[1]), (8, "replace", change_word(SPOKEN_TEXTS[8])))
    assert SPOKEN_TEXTS[1] in read_run_text(sitting)
    assert SPOKEN_TEXTS[8] not in read_run_text(sitting)
    assert "vizidivi" not in read_run_text(sitting)


def test_an_id_of_two_configs_names_the_sentence_unless_the_line_names_the_run(sitting):
    run = next(
        row
        for row in sitting.read_rows("unsegmented")
        if row["id"] in sitting.ids and row["dur"] > 10
    )
    index = sitting.ids.index(run["id"])
    sitting.correct((index, "reject", ""))
    assert sitting.read_reviews() == {index: "reject"}
    sitting.correct((index, "undo", ""))
    sitting.correct((index, "reject", "", "unsegmented"))
    assert "Applied 1 correction" in repr(sitting.build(min_words=6))
    for config in ("segmented", "unsegmented"):
        for row in sitting.read_rows(config):
            assert row["end"] <= run["start"] or row["start"] >= run["end"]


def test_a_looser_threshold_of_the_loader_respects_the_review(sitting):
    sitting.correct((4, "accept", ""), (7, "reject", ""))
    loader = ParCzech4Speech(sitting.corpus.out)
    expected_ids = set(sitting.ids) - {sitting.ids[1], sitting.ids[7]}
    assert set(loader.metadata(min_match_score=-7)["id"]) == expected_ids
    assert set(loader.load(split="train", min_match_score=-7)["id"]) == expected_ids
    assert sitting.ids[4] not in loader.metadata(min_match_score=-5)["id"]


def test_a_replacement_in_an_unpunctuated_manifest_transcript(parliament):
    pairs = parliament.root / "pairs"
    write_recording(pairs / "a.wav", SPOKEN_TEXTS[:4], pause_seconds=0.8)
    (pairs / "a.txt").write_text(" ".join(WRITTEN_TEXTS[:4]).lower().replace(".", ""))
    options = {"manifest": pairs, "tei": None, "audio": None}
    parliament.build(**options)
    row_id = read_config_rows(parliament.out, "segmented-all")[1]["id"]
    (pairs.parent / "c.csv").write_text(f"id,action,text\n{row_id},replace,{SPOKEN_TEXTS[1]}")
    parliament.build(corrections=pairs.parent / "c.csv", **options)
    assert len(parliament.read_texts()) == 4
    assert parliament.read_texts()[1] == SPOKEN_TEXTS[1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,keep,", "line 2: the action 'keep' is not one of accept, reject, replace, undo"),
        ("a,replace,", "line 2: replace needs words"),
        ("a,replace,...", "line 2: replace needs words"),
        ("a,replace," + "word " * 3000, "line 2: the text exceeds 10,000 characters"),
        ("a,accept,\na,reject,", "line 3: line 2 has another correction for a"),
        ("a,accept,,tts", "line 2: the config 'tts' is not one of"),
    ],
    ids=range(6),
)
def test_an_invalid_line_is_named(tmp_path, lines, message):
    (tmp_path / "c.csv").write_text(f"id,action,text,config\n{lines}\n")
    with pytest.raises(InputError, match=f"c.csv, {message}"):
        read_corrections(tmp_path / "c.csv", CZECH, ENGLISH)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    content = '\ufeffReview\r\nAction;ID;Text\r\n\r\nReplace;a;"Yes; ""no""."\r\nACCEPT;a;\r\n'
    (tmp_path / "c.csv").write_text(content, "utf-8")
    (correction,) = read_corrections(tmp_path / "c.csv", CZECH, ENGLISH)
    assert (correction.action, correction.replacement) == ("accept", 'Yes; "no".')


def test_a_replacement_is_normalised_like_a_transcript(tmp_path):
    (tmp_path / "c.csv").write_text("id,action,text\na,replace,\u064a\u0643 روز", "utf-8")
    (correction,) = read_corrections(tmp_path / "c.csv", CZECH, find_language("fa"))
    assert correction.replacement == "\u06cc\u06a9 روز"


@pytest.mark.parametrize("seed", range(20))
def test_replaced_tokens_have_the_text_the_first_id_and_unique_ids(seed):
    rng = random.Random(seed)
    old_text, new_text = (
        " ".join(rng.choices(["a", "b,", "(c)", "5", "d."], k=rng.randint(1, 8))) for _ in range(2)
    )
    old_tokens = tokenize_replacement(old_text, ENGLISH)
    tokens = replace_tokens(old_tokens, new_text, ENGLISH)
    assert join_tokens(tokens) == new_text
    assert tokens[0].id == old_tokens[0].id
    assert len({token.id for token in tokens}) == len(tokens)


def test_a_replacement_shifts_only_its_words_and_their_neighbours():
    def create_words(tokens, start):
        return [AlignedWord((token,), token.text, Span(start, start + 1), 0) for token in tokens]

    old_tokens = tokenize_replacement("a b c d e f g", ENGLISH)
    new_tokens = replace_tokens(old_tokens, "a b c x e f g", ENGLISH)
    words = merge_alignments(create_words(old_tokens, 0), create_words(new_tokens, 1))
    assert [word.span.start for word in words] == [0, 0, 1, 1, 1, 0, 0]
