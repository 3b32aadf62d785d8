"""Text in a language that XTTS supports is cleaned as in its pretraining."""

import sys

import pytest

from builders.errors import InputError


@pytest.fixture
def tokenizer(base):
    from builders.tts.vocabulary import MultilingualTokenizer

    return MultilingualTokenizer(base / "vocab.json")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", 'Lt. Smith said "no".', "lieutenant smith said no."),
        ("tr", "IŞIK İyi", "ışık iyi"),
        ("ko", "안녕", "annyeong"),
        ("cs", "P. Novák má 12 psů.", "pan novák má dvanáct psů."),
        ("fa", 'علي "آمد"', 'علی "آمد"'),
    ],
)
def test_xtts_cleaners_run_after_verbalization(tokenizer, language, text, expected):
    assert tokenizer.preprocess_text(text, language) == expected


def test_the_vocabulary_is_extended_from_the_cleaned_text(tokenizer, monkeypatch):
    from builders.tts.vocabulary import extend_tokenizer

    monkeypatch.setattr("TTS.tts.layers.xtts.tokenizer.chinese_transliterate", lambda _: "hao")
    base_tokenizer = tokenizer.tokenizer
    base_tokenizer.add_special_tokens(["[ko]", "[zh-cn]"])
    for language, text in ("ko", "안녕"), ("zh", "好"):
        extended_tokenizer = base_tokenizer.from_str(
            extend_tokenizer(base_tokenizer.to_str(), [text], language, 100)
        )
        assert extended_tokenizer.get_vocab() == base_tokenizer.get_vocab()


def test_unsupported_number_error_reports_line_number(tokenizer, tmp_path):
    from builders.tts.synthesize import _read_sentences

    tokenizer.tokenizer.add_special_tokens(["[cs]"])
    (tmp_path / "sentences.txt").write_text("\nByl 3. a má 10² bodů.\n")
    with pytest.raises(InputError, match=r"sentences\.txt, line 2: .*cannot spell out a number"):
        _read_sentences(tmp_path / "sentences.txt", tokenizer, "cs")


def test_missing_cleaner_error_reports_install_command(tokenizer, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypinyin", None)
    with pytest.raises(InputError, match=r"pip install 'coqui-tts\[zh\]'"):
        tokenizer.encode("好", "zh")
