"""Selects a pipeline's preset by name."""

from typing import Protocol

from builders.errors import InputError


class NamedPreset(Protocol):
    """A preset that `--preset` selects by `name`."""

    name: str


def find_preset[Preset: NamedPreset](name: str, presets: tuple[Preset, ...]) -> Preset:
    """Return the member of `presets` called `name`; raise `InputError` if there is none."""
    for preset in presets:
        if preset.name == name:
            return preset
    raise InputError(f"--preset {name}: use {' or '.join(preset.name for preset in presets)}")
