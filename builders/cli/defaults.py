"""Formats default values and preset thresholds for `--help`."""

from collections.abc import Mapping

from builders.parczech import thresholds as parczech_thresholds
from builders.parczech.corpus import CzechFilters
from builders.parczech.thresholds import Thresholds
from builders.parsvoice import thresholds as parsvoice_thresholds
from builders.parsvoice.corpus import PersianFilters

_CZECH_PAPER_THRESHOLDS = {
    config: {**config_thresholds, **parczech_thresholds.SECOND_PASS_THRESHOLDS}
    for config, config_thresholds in parczech_thresholds.PAPER_THRESHOLDS.items()
}
# Maps a build's filter keyword type to the thresholds of the default and the paper preset.
PRESET_THRESHOLDS: Mapping[type, tuple[Thresholds, Thresholds]] = {
    CzechFilters: (parczech_thresholds.DEFAULT_THRESHOLDS, _CZECH_PAPER_THRESHOLDS),
    PersianFilters: (
        {"tts": parsvoice_thresholds.DEFAULT_THRESHOLDS},
        {"tts": parsvoice_thresholds.PAPER_THRESHOLDS},
    ),
}


def format_default(value: object) -> str:
    """Return `value` as `--help` displays it."""
    match value:
        case None:
            return "none"
        case bool():
            return "on" if value else "off"
        case float():
            return f"{value:g}"
        case tuple((None, upper_bound)):
            return f"up to {format_default(upper_bound)}"
        case tuple((lower_bound, upper_bound)):
            return f"{format_default(lower_bound)} to {format_default(upper_bound)}"
        case list():
            return ", ".join(map(format_default, value))
    return str(value)


def _format_preset_threshold(thresholds: Thresholds, keyword: str) -> str:
    texts_by_config = {
        config: format_default(config_thresholds[keyword])
        for config, config_thresholds in thresholds.items()
        if keyword in config_thresholds
    }
    if len(texts_by_config) == len(thresholds) and len(set(texts_by_config.values())) == 1:
        return texts_by_config.popitem()[1]
    return ", ".join(f"{text} in {config}" for config, text in texts_by_config.items()) or "off"


def format_keyword_default(keywords_type: type, keyword: str) -> str:
    """Return the help text for the default of `keyword` in the TypedDict `keywords_type`.

    A command that reads a release overrides only explicit conditions, so its default is "as built".
    """
    if keywords_type not in PRESET_THRESHOLDS:
        return "as built"
    default_text, paper_text = (
        _format_preset_threshold(preset, keyword) for preset in PRESET_THRESHOLDS[keywords_type]
    )
    return (
        default_text
        if default_text == paper_text
        else f"{default_text}; with --preset paper, {paper_text}"
    )
