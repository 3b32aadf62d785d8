"""`--help` shows the correct default of every option."""

import re
import sys

import pytest

from builders.parczech.settings import SECOND_RECOGNIZERS
from parczech4speech.__main__ import main as czech_main
from parsvoice.__main__ import main as books_main


@pytest.fixture
def read_help_entries(monkeypatch, capsys):
    def parse_help(main, *command):
        """Return the entries of the help's last section, options or commands, by name."""
        monkeypatch.setattr(sys, "argv", ["", *command, "--help"])
        with pytest.raises(SystemExit):
            main()
        last_section = re.split(r"\n(?:Options|Commands):", capsys.readouterr().out)[-1]
        unwrapped_section = re.sub(r"(?<=\w-)\n {3,}", "", last_section)
        return {
            entry.split()[0]: " ".join(entry.split())
            for entry in re.split(r"\n  (?=\S)", unwrapped_section)[1:]
        }

    return parse_help


@pytest.mark.parametrize("main", [czech_main, books_main])
def test_every_option_has_a_default_or_is_required(main, read_help_entries):
    commands = read_help_entries(main)
    assert {"build", "report", "push"} < commands.keys()
    for command in commands:
        for option, text in read_help_entries(main, command).items():
            assert option == "--help" or len(re.findall(r"\[(default: \S|required)", text)) == 1, (
                text
            )
            assert "list[" not in text


def test_defaults_are_shown_per_preset_and_config(read_help_entries):
    options = read_help_entries(czech_main, "build")
    assert options["--min-match-score"].endswith("[default: -6; with --preset paper, off]")
    assert options["--min-words"].endswith("[default: 5 in unsegmented]")
    assert options["--require-clean-cuts"].endswith("[default: on]")
    assert options["--work-dir"].endswith("caches results [default: OUT.work]")
    assert all(name in options["--second-recognizer"] for name in SECOND_RECOGNIZERS.values())
    assert "[default: 1 to 15;" in read_help_entries(books_main, "build")["--duration"]
    assert read_help_entries(books_main, "export")["--min-snr"].endswith("[default: as built]")


def test_a_non_numeric_range_bound_is_reported(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "build", "x", "--out", "y", "--duration", "1", "long"])
    with pytest.raises(SystemExit, match="2"):
        books_main()
    assert "--duration 1 long: each bound must be a number or -" in capsys.readouterr().err
