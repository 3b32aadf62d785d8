"""The report's rebuild command and loader call reproduce the totals that the page displays."""

import subprocess
import sys

import pytest

import parczech4speech
import parsvoice
from builders.release.arguments import ARGUMENTS_FILE
from builders.release.recording_paths import RECORDING_PATHS_FILE
from parczech4speech import ParCzech4Speech
from parczech4speech.__main__ import main as czech_main
from parsvoice import ParsVoice
from parsvoice.__main__ import main as books_main
from tests.browser import load_page, save_download
from tests.corpora import (
    AudiobookCorpus,
    ParliamentCorpus,
    read_config_rows,
    read_directory_contents,
    read_release_index,
)
from tests.report_page import (
    assert_totals,
    copy_to_clipboard,
    find_control,
    find_review_clip,
    replace_text,
    set_slider,
)
from tests.scripted import ScriptedEmbedder, ScriptedScorer, generate_sentences

pytestmark = pytest.mark.slow

SHELL_UNSAFE_NAME = "it's $(y) `x`; č"


@pytest.fixture
def recognizer(tmp_path):
    return ScriptedScorer(log=tmp_path / "log")


@pytest.fixture
def run_command(monkeypatch, recognizer, library):
    """A function that tokenises a command line with a real shell and runs it in this process.

    In this process, the model name `scripted` resolves to the scripted models.
    """
    for pipeline in ("parczech", "parsvoice"):
        monkeypatch.setattr(
            f"builders.{pipeline}.settings.choose_recognizer",
            lambda name, *_, **__: {"scripted": recognizer}[name],
        )
    monkeypatch.setattr(
        "builders.parsvoice.settings.choose_embedder", {"scripted": ScriptedEmbedder()}.__getitem__
    )

    def run_command(command_line, directory):
        tokenized_command = subprocess.check_output(
            ["sh", "-c", f"printf '%s\\0' {command_line}"], text=True
        )
        monkeypatch.chdir(directory)
        monkeypatch.setattr(sys, "argv", tokenized_command.split("\0")[:-1])
        with pytest.raises(SystemExit) as exit_info:
            {"parczech4speech": czech_main, "parsvoice": books_main}[sys.argv[0]]()
        assert not exit_info.value.code

    return run_command


def test_copied_command_rebuilds_a_czech_release(run_command, recognizer, tmp_path, open_page):
    parliament, spoken_sentences = (
        ParliamentCorpus(tmp_path / SHELL_UNSAFE_NAME),
        generate_sentences(9, seed=3),
    )
    references = [*spoken_sentences[:8], spoken_sentences[8].replace(" ", " tu ", 1)]
    parliament.add(
        lines=[(f"S{index // 3}", text) for index, text in enumerate(references)],
        spoken_items=spoken_sentences,
    )
    options = "--recognizer scripted --workers 1 --work-dir kept --sample-rate 8000 --allow-removal"
    run_command(
        f"parczech4speech build --tei tei --audio audio --out release {options} "
        "--min-words 6 --min-match-score -7 --license mit",
        parliament.root,
    )
    initial_texts = parliament.read_texts()
    run_command("parczech4speech report release", parliament.root)
    with open_page(parliament.out / "report.html") as page:
        find_control(page, "match_score at least").get_by_role("slider").press("Home")
        find_control(page, "clean_cuts").get_by_role("checkbox").press("Space")
        set_slider(page, "dur at least", 3)
        assert not page.locator("#template").count()
        namespace = {}
        exec(copy_to_clipboard(page, "Copy the call"), namespace)
        command = copy_to_clipboard(page, "Copy the command")
        run_command(command, tmp_path)
        assert_totals(page, ParCzech4Speech(parliament.out).summary())
        load_page(page, page.url)
        assert_totals(page, ParCzech4Speech(parliament.out).summary())
        assert page.inner_text("#duration-delta") == "as built"
    assert references[8] in parliament.read_texts() and references[8] not in initial_texts
    assert sorted(parliament.read_texts()) == sorted(
        text for split in namespace["dataset"].values() for text in split["true_text"]
    )
    assert min(row["dur"] for row in read_config_rows(parliament.out, "segmented")) >= 3
    assert "--min-words 6" in command and command.count("--min-match-score") == 1
    assert "--allow-removal" not in command and len(recognizer.read_log_entries("load")) == 1
    assert read_release_index(parliament.out).provenance.settings["sample_rate"] == 8000
    assert "license: mit" in (parliament.out / "README.md").read_text()


def test_copied_command_reproduces_a_python_api_build(run_command, recognizer, tmp_path, open_page):
    library = AudiobookCorpus(tmp_path / SHELL_UNSAFE_NAME)
    library.add("a/1.wav", 0)
    library.add("b/1.wav", 1)
    models = {"recognizer": "scripted", "speaker_model": "scripted"}
    library.build(duration=(None, 3.3), exclude_music=False, **models)
    conditions = read_release_index(library.out).conditions
    with open_page(parsvoice.report(library.out)) as page:
        run_command(copy_to_clipboard(page, "Copy the command"), tmp_path)
        assert read_release_index(library.out).conditions == conditions
        initial_rows_label = page.inner_text("#rows")
        find_control(page, "duration at most").get_by_role("slider").press("End")
        run_command(copy_to_clipboard(page, "Copy the command"), tmp_path)
        assert_totals(page, ParsVoice(library.out).summary())
        assert initial_rows_label != page.inner_text("#rows") == "8 rows"
    assert len(recognizer.read_log_entries("load")) == 1


@pytest.mark.parametrize("loader_class", [ParCzech4Speech, ParsVoice])
def test_newcomer_goes_from_report_through_ten_corrections_to_a_rebuilt_release(
    loader_class, run_command, recognizer, tmp_path, monkeypatch, open_page
):
    spoken_texts, root = generate_sentences(14, seed=3), tmp_path / SHELL_UNSAFE_NAME
    written_texts = [
        text.replace(" ", " vizidivi ", 1) if index % 2 else text
        for index, text in enumerate(spoken_texts)
    ]
    if loader_class is ParsVoice:
        AudiobookCorpus(root).add("a/1.wav", items=spoken_texts)
        (root / "books/a/book.txt").write_text(" ".join(written_texts))
        program, text_column = "parsvoice", "text"
        inputs = "books --language cs --speaker-model scripted --max-clipped-share 0.1"
    else:
        ParliamentCorpus(root).add(1, [("A", text) for text in written_texts], spoken_texts)
        program, text_column, inputs = "parczech4speech", "true_text", "--tei tei --audio audio"
    run_command(f"{program} build {inputs} --recognizer scripted --workers 1 --out release", root)
    run_command(f"{program} report release", root)
    monkeypatch.setenv("HOME", str(root))

    def rebuild(page):
        save_download(page, "#save-corrections", root / "Downloads")
        run_command(copy_to_clipboard(page, "Copy the command"), tmp_path)
        load_page(page, page.url)
        loader = loader_class(root / "release")
        assert_totals(page, loader.summary())
        assert not page.is_visible("#correction-link")
        return set(loader.metadata()[text_column])

    with open_page(root / "release/report.html") as page:
        for index in (1, 3, 5, 7):
            replace_text(find_review_clip(page, written_texts[index]), spoken_texts[index])
        replace_text(find_review_clip(page, written_texts[9]), f"Mimo {spoken_texts[9]}")
        for index in (11, 13):
            find_review_clip(page, written_texts[index]).press("a")
        page.select_option("#review-filter", "kept")
        for index in (0, 2, 4):
            find_review_clip(page, written_texts[index]).press("r")
        assert page.inner_text("#correction-link") == "10 corrections"
        expected_texts = {spoken_texts[index] for index in (1, 3, 5, 6, 7, 8, 10, 12)}
        expected_texts |= {written_texts[11], written_texts[13]}
        assert rebuild(page) == expected_texts

        page.select_option("#review-filter", "corrected")
        assert page.locator("#review-clips .clip").count() == 10
        failed_clip = find_review_clip(page, "Mimo")
        assert "Rejected" in failed_clip.inner_text() and "replaced" in failed_clip.inner_text()
        replace_text(failed_clip, spoken_texts[9])
        find_review_clip(page, written_texts[0]).press("u")
        assert rebuild(page) == expected_texts | {spoken_texts[0], spoken_texts[9]}


def test_changing_lower_bound_preserves_upper_bound_of_other_config(
    run_command, parliament, open_page
):
    parliament.add()
    parliament.build(recognizer="scripted", preset="paper", second_pass=False)
    with open_page(parczech4speech.report(parliament.out)) as page:
        set_slider(page, "dur at least", 3)
        run_command(copy_to_clipboard(page, "Copy the command"), parliament.root)
        assert_totals(page, ParCzech4Speech(parliament.out).summary())
    bounds_by_config = {
        config: {condition.value for condition in conditions if condition.column == "dur"}
        for config, conditions in read_release_index(parliament.out).conditions.items()
    }
    assert bounds_by_config == {"segmented": {3}, "unsegmented": {3, 30}}


@pytest.mark.parametrize("content", [None, b"", b'{"tei": 3}', b"\xff"])
def test_unknown_arguments_become_placeholders(parliament, content, open_page):
    parliament.add()
    parliament.build()
    if content is not None:
        (parliament.out / ARGUMENTS_FILE).write_bytes(content)
    with open_page(parczech4speech.report(parliament.out, clips=0)) as page:
        assert "Replace the words in capitals" in page.inner_text("#template")
        placeholder = (
            "--recognizer YOUR_RECOGNIZER" if content is None else "YOUR_INPUT_AND_OPTIONS"
        )
        assert placeholder in page.inner_text("#command")


def test_only_unpublished_files_contain_local_paths(parliament):
    parliament.add()
    parliament.build()
    parczech4speech.report(parliament.out, clips=0)
    root = bytes(parliament.root)
    files_with_local_paths = {
        str(name)
        for name, content in read_directory_contents(parliament.out).items()
        if root in content
    }
    assert files_with_local_paths == {ARGUMENTS_FILE, RECORDING_PATHS_FILE, "report.html"}
    assert not files_with_local_paths & read_release_index(parliament.out).files.keys()
