"""The record of a fine-tuning run: its data, base model and settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from builders.cache.storage import require_empty_directory, write_atomically
from builders.errors import InputError

RUN_RECORD_FILENAME = "finetune.json"


def read_run_record(directory: Path) -> dict[str, Any]:
    """Return the record of the run in `directory`.

    It includes `use_xtts_cleaners`, as a model must keep the text cleaners it was trained with.
    """
    return {
        "use_xtts_cleaners": False,
        **json.loads((directory / RUN_RECORD_FILENAME).read_bytes()),
    }


def read_or_create_run_record(
    output_directory: Path, identity: Mapping[str, object]
) -> dict[str, Any]:
    """Return the record of the run in `output_directory`, creating it from `identity` if absent.

    A run resumes only if `identity`, its data and settings, matches the existing record.
    """
    if not (output_directory / RUN_RECORD_FILENAME).exists():
        require_empty_directory(output_directory)
        new_record = {**identity, "use_xtts_cleaners": True}
        write_atomically(
            output_directory / RUN_RECORD_FILENAME, json.dumps(new_record, indent=1).encode()
        )
    record = read_run_record(output_directory)
    if changed_keys := [
        name for name, value in identity.items() if record.get(name, value) != value
    ]:
        raise InputError(
            f"--out {output_directory}: the existing run was started with another {changed_keys[0]}; "
            "specify a new directory"
        )
    return record
