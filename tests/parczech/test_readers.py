import contextlib
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.tasks import SkippedFiles
from builders.parczech.parliament import read_parliament
from builders.text.formats.tei import read_pages
from builders.text.languages.registry import find_language
from builders.text.transcript import group_into_words, join_tokens
from scripts.make_samples import create_component_xml
from tests.corpora import read_config_rows
from tests.scripted import generate_sentences

CZECH_LANGUAGE = find_language("cs")
COMPONENT_XML = create_component_xml(
    [("A", "Dobrý den."), ("B", "Ano.")], "c", "2021ps/audio/2020/01/02/2020010209580912.mp3"
)


def read_pairs(tmp_path, tei, audio=None):
    """Return the pairs of the corpus at `tei`; `audio` defaults to `tmp_path`."""
    return read_parliament(
        tei, audio or tmp_path, "cs", WorkDirectory.open(tmp_path / "work"), SkippedFiles()
    )


def read_page_texts(tmp_path, xml):
    """Write `xml` as a component in `tmp_path`, and return its text by media URL."""
    (tmp_path / "c.xml").write_text(xml, "utf-8")
    return {url: join_tokens(tokens) for url, tokens in read_pages(tmp_path / "c.xml").items()}


@pytest.mark.parametrize(
    "relative_path", ["parczech-3.0", "parczech-3.0/ps2013-042", "parczech-3.0/ParCzech.ana.xml.gz"]
)
def test_real_tei_has_the_documented_token_counts(tmp_path, shared_data_directory, relative_path):
    expected_counts = re.findall(
        r"\| (\d{16}) \| (\d+) \| (\d+) ",
        (shared_data_directory / "parczech/README.md").read_text(),
    )
    tokens_by_name = {
        pair.audio_path.stem: pair.transcript.load_document().tokens
        for pair in read_pairs(tmp_path, shared_data_directory / "parczech" / relative_path)
    }
    assert len(expected_counts) == 9
    assert {
        name: (len(tokens), sum(token.is_word for token in tokens))
        for name, tokens in tokens_by_name.items()
    } == {
        name: (int(token_count), int(word_count))
        for name, token_count, word_count in expected_counts
    }


def test_pre_release_format_is_parsed(tmp_path, shared_data_directory):
    recording_pairs = read_pairs(tmp_path, shared_data_directory / "parczech/dev-2021-02")
    assert [pair.date for pair in recording_pairs] == ["2014-09-10"] * 4
    assert "zákon č. 353/2003 Sb., o spotřebních" in join_tokens(
        recording_pairs[2].transcript.load_document().tokens
    )


@pytest.mark.parametrize(
    "level", ["", "2020-Q1", "2020-Q1/audio/psp", "2020-Q1/audio/psp/2020/01/02"]
)
def test_audio_is_found_at_any_level_under_a_parlamint_url(tmp_path, level):
    audio = tmp_path / "all/2020-Q1/audio/psp/2020/01/02/2020010209580912.mp3"
    audio.parent.mkdir(parents=True)
    audio.touch()
    (tmp_path / "c.xml").write_text(COMPONENT_XML)
    (pair,) = read_pairs(tmp_path, tmp_path / "c.xml", tmp_path / "all" / level)
    assert (pair.audio_path, pair.name) == (audio, "audio/psp/2020/01/02/2020010209580912.mp3")


def test_page_without_audio_is_not_assigned_to_the_previous_recording(tmp_path):
    assert list(
        read_page_texts(tmp_path, COMPONENT_XML.replace('<u who="#B"', '<pb/><u who="#B"')).values()
    ) == ["Dobrý den.", "Ano."]


def test_recording_referenced_twice_keeps_both_pages(tmp_path):
    xml = COMPONENT_XML.replace('<u who="#B"', '<pb/><pb corresp="#c.audio1"/><u who="#B"')
    assert list(read_page_texts(tmp_path, xml).values()) == ["Dobrý den. Ano."]


def test_missing_speaker_and_date_get_defaults_and_unicode_is_normalised(tmp_path):
    xml = (
        COMPONENT_XML.replace(' who="#A"', "")
        .replace(' when="2024-01-09"', "")
        .replace("ý", "y\u0301")
    )
    (tmp_path / "c.xml").write_text(xml)
    (pair,) = read_pairs(tmp_path, tmp_path / "c.xml")
    first_token = pair.transcript.load_document().tokens[0]
    assert (pair.date, first_token.speaker, first_token.text) == ("2020-01-02", "unknown", "Dobrý")


@pytest.mark.parametrize(
    "xml",
    [
        COMPONENT_XML[:-30],
        COMPONENT_XML.replace(
            "<TEI", '<!DOCTYPE TEI [<!ENTITY x SYSTEM "secret.txt">]><TEI'
        ).replace("Ano", "&x;"),
        COMPONENT_XML.replace("<seg>", "<seg>" + "<name>" * 5000),
        COMPONENT_XML.replace(' xml:id="c.u2.p1.s1.w1"', ""),
    ],
)
def test_malformed_or_malicious_xml_error_names_the_file(tmp_path, xml):
    with pytest.raises(InputError, match=r"c\.xml"):
        read_page_texts(tmp_path, xml)


def test_includes_and_media_cannot_escape_their_directories(tmp_path):
    for directory in ("tei", "audio"):
        (tmp_path / directory).mkdir()
    (tmp_path / "secret.mp3").touch()
    (tmp_path / "tei/c.xml").write_text(create_component_xml([("A", "Ano.")], "c", "../secret.mp3"))
    shutil.copy(tmp_path / "tei/c.xml", tmp_path / "outside.xml")
    (tmp_path / "tei/root.xml").write_text(
        '<teiCorpus xmlns="http://www.tei-c.org/ns/1.0">'
        '<include xmlns="http://www.w3.org/2001/XInclude" href="../outside.xml"/></teiCorpus>'
    )
    (pair,) = read_pairs(tmp_path, tmp_path / "tei", tmp_path / "audio")
    assert pair.audio_path == tmp_path / "audio/secret.mp3"
    assert len(pair.transcript.load_document().tokens) == 2


@given(st.integers(0, len(COMPONENT_XML)), st.integers(0, 40))
def test_corrupted_xml_yields_only_source_text_or_raises_input_error(
    tmp_path_factory, start, length
):
    with contextlib.suppress(InputError):
        page_texts = read_page_texts(
            tmp_path_factory.mktemp("xml"), COMPONENT_XML[:start] + COMPONENT_XML[start + length :]
        )
        assert set("".join(page_texts.values())) <= set(COMPONENT_XML)


def test_a_sentence_split_inside_a_date_is_merged(tmp_path):
    (tmp_path / "c.xml").write_text(
        create_component_xml([("A", "Dne 27."), ("A", "10. přišel."), ("A", "Pak odešel.")])
    )
    (tokens,) = read_pages(tmp_path / "c.xml").values()
    assert len({word[0].sentence_id for word in group_into_words(tokens, CZECH_LANGUAGE)}) == 2


def test_tei_sentences_of_only_punctuation_lose_no_speech(parliament):
    first, second, third = generate_sentences(3, seed=5)
    texts = [f"„{first}", "“", "* * *", second, "…", third]
    parliament.add(lines=[("A", text) for text in texts], spoken_items=[first, second, third])
    assert not parliament.build().failures
    assert parliament.read_texts() == [f"„{first} “", second, third]
    assert [row["true_word"] for row in read_config_rows(parliament.out, "raw-alignment")].count(
        "*"
    ) == 3
