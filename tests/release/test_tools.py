import shutil
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parczech4speech
from builders.errors import InputError
from builders.release.card import escape_markup
from builders.release.write.shards import compute_size_and_digest
from tests.corpora import read_release_index

ROOT = Path(__file__).parents[2]
HTML_INJECTION = "<img src=x onerror=alert(1)>"


def corrupt_column(release, name, column, transform):
    """Apply `transform` to `column` of file `name`, and update the checksum like a faulty build."""
    table = pq.read_table(release / name)
    values = pa.array(transform(table[column].to_pylist()), table[column].type)
    pq.write_table(
        table.set_column(table.column_names.index(column), column, values), release / name
    )
    index = read_release_index(release)
    old_id, index.files[name] = index.id, compute_size_and_digest(release / name)
    (release / "release.json").write_bytes(index.encode())
    (release / "README.md").write_text(
        (release / "README.md").read_text().replace(old_id, index.id)
    )


@pytest.mark.parametrize(
    "expected_error", ["is missing", "checksum", "of audio", "repeats the ids", "two splits"]
)
def test_verify_detects_corruption(parliament, expected_error):
    parliament.add()
    parliament.build()
    stored_config = read_release_index(parliament.out).configs["segmented"]
    shard, table = stored_config.shards["train"][0], stored_config.tables[0]
    if expected_error == "is missing":
        (parliament.out / shard).unlink()
    elif expected_error == "checksum":
        (parliament.out / shard).write_bytes(
            (parliament.out / shard).read_bytes().replace(b"fLaC", b"fLaX", 1)
        )
    elif expected_error == "of audio":
        corrupt_column(parliament.out, shard, "dur", lambda values: [value + 1 for value in values])
    elif expected_error == "repeats the ids":
        corrupt_column(parliament.out, table, "id", lambda values: [values[1], *values[1:]])
    else:
        corrupt_column(parliament.out, table, "split", lambda values: ["test", *values[1:]])
    with pytest.raises(InputError, match=expected_error):
        parczech4speech.verify(parliament.out)


def test_index_cannot_reference_unmanaged_files(parliament):
    parliament.add()
    parliament.build()
    index = msgspec.json.decode((parliament.out / "release.json").read_bytes())
    index["files"]["../secret"] = {"size": 1, "sha256": ""}
    (parliament.out / "release.json").write_bytes(msgspec.json.encode(index))
    with pytest.raises(InputError, match="not a shard"):
        parczech4speech.verify(parliament.out)


def test_user_text_is_escaped(parliament, tmp_path):
    parliament.add(
        1,
        [
            ("=cmd()", "Pole kolo maso."),
            ("=cmd()", f"Voda pere {HTML_INJECTION} seno louka pole kolo maso rak."),
        ],
        ["Pole kolo maso.", "Voda pere seno louka pole kolo maso rak."],
    )
    parliament.build()
    parczech4speech.export(parliament.out, format="coqui", out=tmp_path / "coqui")
    assert "| =cmd()" in (tmp_path / "coqui/metadata_train.csv").read_text()
    assert not set(escape_markup(f"{HTML_INJECTION} [a](b) | `c`")) & set("<>[]|`")


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("notebooks/*.ipynb")))
@pytest.mark.slow
def test_notebooks_run_and_are_stored_without_outputs(
    name, czech_demo, books_demo, tmp_path, require_dependency, monkeypatch
):
    require_dependency(module="nbclient")
    require_dependency("ffmpeg")
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "notebooks" / name, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    shutil.copytree(czech_demo, tmp_path / "out/parczech4speech-demo")
    shutil.copytree(books_demo, tmp_path / "out/parsvoice-demo")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    nbclient.execute(notebook, cwd=tmp_path / "notebooks")
    assert any(cell.get("outputs") for cell in notebook.cells)
