"""Tables are parsed in their common variants, and malformed tables are rejected with the cause."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.text import files
from builders.text.files import read_table

VALID_TABLE = "title,audio_path\nKůň,a b.mp3\n"


def write_and_read_table(tmp_path, content):
    """Write the table `content` under `tmp_path`, and return each row's title and audio path."""
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (row["title"], row["audio_path"])
        for row in read_table(tmp_path / "t.csv", ["title", "audio_path"], "cs")
    ]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + VALID_TABLE.replace("\n", "\r\n"),
        VALID_TABLE.replace(",", ";"),
        VALID_TABLE.encode("cp1250"),
        VALID_TABLE.encode("utf-16"),
        VALID_TABLE.replace("a b", "a\xa0b"),
        VALID_TABLE.replace(",", "\t"),
        'sep=;\nMy books, 2024;\n\n Title ; Audio Path;\n;;\n"Kůň" ; a b.mp3;\n\n',
        "AUDIO_PATH,notes,title\na b.mp3,,Ku\u030an\u030c",
    ],
)
def test_delimiter_encoding_and_header_variants_are_parsed(tmp_path, content):
    assert write_and_read_table(tmp_path, content) == [("Kůň", "a b.mp3")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bytes(range(256)), "save it as UTF-8"),
        ("name,file\na,b", "no header"),
        (VALID_TABLE + "War, and Peace,b.mp3", "line 3: more cells"),
        (VALID_TABLE + ",b.mp3", "line 3: the column title is empty"),
        (VALID_TABLE + '"Open,b.mp3\nc,d.mp3\n', "not closed"),
    ],
)
def test_a_malformed_table_reports_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        write_and_read_table(tmp_path, content)


def test_a_file_over_the_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_MEGABYTES", 0)
    with pytest.raises(InputError, match="limit"):
        write_and_read_table(tmp_path, VALID_TABLE)


@given(st.text('ab,;"\n\r\t ', max_size=40))
def test_any_body_yields_complete_rows_or_raises_input_error(tmp_path_factory, body):
    with contextlib.suppress(InputError):
        assert all(
            all(row)
            for row in write_and_read_table(tmp_path_factory.getbasetemp(), VALID_TABLE + body)
        )


def test_a_path_that_the_locale_cannot_encode_is_reported(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("audio\ndvě.mp3\n", "utf-8")
    (row,) = read_table(tmp_path / "t.csv", ["audio"])
    with monkeypatch.context() as patch, pytest.raises(InputError, match="line 2: this locale"):
        patch.setattr("os.fsencode", lambda name: name.encode("ascii"))
        row.resolve_path("audio")


@pytest.mark.parametrize(
    ("cell_path", "disk_path"),
    [("č/a.mp3", "c\u030c/a.mp3"), ("a\xa0b.mp3", "a b.mp3"), ("a\xa0b", "a\xa0b")],
)
def test_a_path_resolves_across_unicode_variants(tmp_path, cell_path, disk_path):
    (tmp_path / disk_path).parent.mkdir(exist_ok=True)
    (tmp_path / disk_path).touch()
    (tmp_path / "table.csv").write_text(f"audio,speaker\n{cell_path},A\n", "utf-8")
    (row,) = read_table(tmp_path / "table.csv", ["audio"])
    assert row.resolve_path("audio").samefile(tmp_path / disk_path)
