"""A rebuild reuses the options of the previous build, and reports the changed options."""

import inspect
import sys

import pytest

import parczech4speech
import parsvoice
from builders.cli.arguments import get_option_names, parse_argument, serialize_arguments
from builders.errors import InputError
from builders.release.arguments import ARGUMENTS_FILE
from parczech4speech.__main__ import main
from tests.corpora import read_directory_contents, read_release_index
from tests.scripted import ScriptedScorer, generate_sentences, write_recording


def get_bounds(release, column, config="segmented"):
    """Return the bounds on `column` in `config` of `release`, by operator."""
    conditions = read_release_index(release).conditions[config]
    return {condition.op: condition.value for condition in conditions if condition.column == column}


@pytest.fixture
def run_build(tmp_path, monkeypatch, capsys, stub_overlap_detector):
    """Run the `build` command on one recording, and return its standard output."""
    texts = generate_sentences(6, seed=3)
    write_recording(tmp_path / "in/a.wav", texts)
    (tmp_path / "in/a.txt").write_text(" ".join(texts))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "builders.parczech.settings.choose_recognizer", lambda *_, **__: ScriptedScorer()
    )

    def run_command(options):
        monkeypatch.setattr(sys, "argv", ["", "build", "--out", "out", *options.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert not exit_info.value.code, output.err
        return output.out

    return run_command


def test_rebuild_without_options_produces_the_same_release(run_build, tmp_path):
    run_build("--manifest in --language en --min-match-score -3 --duration 1 none --min-words 2")
    expected = read_directory_contents(tmp_path / "out")
    for options in ("--dry-run", ""):
        summary = run_build(options)
        assert "Language: en" in summary and "--min-match-score -3" in summary
        assert "Changed" not in summary and read_directory_contents(tmp_path / "out") == expected


def test_explicit_option_overrides_the_saved_option_even_with_the_default_value(
    run_build, tmp_path
):
    run_build("--manifest in --language en --min-match-score -3 --duration 1 20")
    for options in ("--dry-run", ""):
        summary = run_build(f"--language cs --duration 2 - {options}")
        assert "Changed --language: from --language en to the default" in summary
        assert "from --duration 1 20 to --duration 2 20" in summary and "Language: cs" in summary
    assert get_bounds(tmp_path / "out", "dur") == {">=": 2, "<=": 20}
    assert get_bounds(tmp_path / "out", "match_score") == {">=": -3}


def test_a_reset_option_returns_to_its_default(run_build, tmp_path):
    run_build("--manifest in --language en --min-match-score -3 --limit 1")
    summary = run_build("--reset-option min-match-score")
    assert get_bounds(tmp_path / "out", "match_score") == {">=": -6}
    assert "Language: en" in summary and "from --limit 1 to the default" in summary
    assert "Language: cs" in run_build("--manifest in --reset-option all")
    with pytest.raises(InputError, match="--reset-option colour: no such option"):
        parczech4speech.build(out="out", reset_option="colour")


def test_final_step_of_a_sharded_build_reuses_the_shard_options(run_build, tmp_path):
    run_build("--manifest in --language en --shard 0/1")
    run_build("")
    assert read_release_index(tmp_path / "out").provenance.language == "en"


def test_a_release_without_saved_arguments_keeps_its_language(run_build, tmp_path):
    run_build("--manifest in --language en --sample-rate 8000")
    (tmp_path / "out" / ARGUMENTS_FILE).unlink()
    assert "--language en --sample-rate 8000" in run_build("--manifest in")


def test_error_names_the_saved_option_that_caused_it(run_build, tmp_path):
    (tmp_path / "lexicon.csv").write_text("written,spoken\nEU,e u\n")
    run_build("--manifest in --lexicon lexicon.csv")
    (tmp_path / "lexicon.csv").unlink()
    with pytest.raises(InputError, match="--reset-option lexicon discards it"):
        parczech4speech.build(out="out")


def test_custom_recognizer_is_not_silently_replaced(parliament):
    parliament.add()
    parliament.build()
    with pytest.raises(InputError, match="Python object as `recognizer`"):
        parczech4speech.build(out=parliament.out)


def test_new_flag_overrides_a_saved_flag_on_the_same_column(library):
    library.add("a/1.wav")
    library.build(allow_clauses=True)
    library.build(require_complete=True, reset_option=[])
    assert get_bounds(library.out, "completion_status", "tts") == {"==": "Complete"}


@pytest.mark.parametrize(
    ("build", "values"),
    [
        (parczech4speech.build, {"second_pass": False, "sample_rate": 8000, "from_date": "2020"}),
        (parczech4speech.build, {"recognizer": "123", "thresholds": {"duration": ("-", None)}}),
        (parsvoice.build, {"dnsmos": True, "merge_threshold": 0.9, "precision": "int8"}),
        (parsvoice.build, {"thresholds": {"exclude_music": False, "min_snr": -1e-05}}),
    ],
)
def test_saved_arguments_are_parsed_to_their_values(build, values):

    defaults = {
        name: parameter.default for name, parameter in inspect.signature(build).parameters.items()
    }
    arguments = serialize_arguments(build, defaults | {"books": "b", "thresholds": {}} | values)
    expected = values | values.get("thresholds", {})
    for name in expected.keys() & get_option_names(build):
        assert parse_argument(build, name, arguments[name]) == expected[name]


def test_options_of_an_unfinished_rebuild_override_those_of_the_release(run_build, tmp_path):
    run_build("--manifest in --work-dir cache")
    run_build("--min-words 2 --shard 0/1")
    assert "from the default to --min-words 2" in run_build("")
    assert get_bounds(tmp_path / "out", "n_true_words") == {">=": 2}


def test_options_of_a_build_without_clips_are_not_kept(run_build, tmp_path):
    run_build("--manifest in")
    write_recording(tmp_path / "other/a.wav", [5])
    (tmp_path / "other/a.txt").write_text("Dobrý den.")
    with pytest.raises(InputError, match="No clip"):
        parczech4speech.build(out="out", manifest="other")
    assert "Changed" not in run_build("")


def test_an_open_upper_bound_allows_runs_over_the_default_limit(parliament):
    parliament.add(lines=[("A", text) for text in generate_sentences(14, seed=1)])
    assert parliament.build(duration=(35, None)).hours_kept["unsegmented"] * 3600 > 35
