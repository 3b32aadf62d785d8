"""Adds a language to XTTS's tokenizer and the GPT's text layers, preserving existing tokens."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, repeat, starmap
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, trainers
from torch import Tensor
from TTS.tts.layers.xtts.tokenizer import VoiceBpeTokenizer

from builders.errors import InputError, ModelError, summarize_error
from builders.text.languages.registry import find_language

# Present even if the corpus lacks them, so that no Persian text has an unknown token.
PERSIAN_ALPHABET = (
    "ءآأؤإئابپتثجچحخدذرزژسشصضطظعغفقکگلمنوهی\u200c،؛؟«».!:-()\"'…abcdefghijklmnopqrstuvwxyz"
)
TEXT_LAYERS = ("gpt.text_embedding.weight", "gpt.text_head.weight", "gpt.text_head.bias")
PRIVATE_USE_START = 0xF0000  # the first code point of a Unicode private-use plane
_COQUI_TOKENIZER = VoiceBpeTokenizer()  # `char_limits` lists the languages that have a cleaner

Merge = tuple[str, str]


def _apply_xtts_cleaners(text: str, language_code: str) -> str:
    try:
        return str(_COQUI_TOKENIZER.preprocess_text(text, language_code))
    except ImportError as error:
        raise ModelError(
            f"XTTS's text cleaner for {language_code} cannot run ({summarize_error(error)}); "
            f"run pip install 'coqui-tts[{language_code}]'"
        ) from error
    except (NotImplementedError, OverflowError, LookupError) as error:  # raised by num2words
        raise InputError(
            f"XTTS's text cleaner for {language_code} cannot spell out a number in {text!r}; write it in words"
        ) from error


def clean_text(text: str, language_code: str, use_xtts_cleaners: bool) -> str:
    """Return the lowercase spoken form of `text` in the language `language_code`.

    If a spoken form is unknown or ambiguous, `text` is only normalised. With `use_xtts_cleaners`,
    XTTS's cleaner for the language, if any, also runs, because XTTS was pretrained on the output of
    these cleaners, which romanise some scripts.
    """
    language = find_language(language_code)
    words = language.normalize_text(text).split()
    spoken_form = language.get_default_spoken_text(words) or " ".join(words)
    if use_xtts_cleaners and language_code in _COQUI_TOKENIZER.char_limits:
        return _apply_xtts_cleaners(spoken_form, language_code)
    return spoken_form.lower()


class MultilingualTokenizer(VoiceBpeTokenizer):  # type: ignore[misc]
    """An XTTS tokenizer for any language. coqui-tts rejects languages that have no cleaner."""

    def __init__(self, vocab_file: Path, use_xtts_cleaners: bool = True) -> None:
        super().__init__(vocab_file)
        self.use_xtts_cleaners = use_xtts_cleaners

    def preprocess_text(self, txt: str, lang: str) -> str:
        """Return `txt` cleaned for the language code `lang`."""
        return clean_text(txt, lang, self.use_xtts_cleaners)

    def check_input_length(self, txt: str, lang: str) -> None:
        """Skip the character limit on `txt` for `lang`, because callers limit the token count."""


def _append_tokens(
    base_tokenizer: Tokenizer, tokens: Iterable[str], merges: Iterable[Merge] = ()
) -> Tokenizer:
    """Return a copy of `base_tokenizer` with `tokens` and `merges` after the existing ones."""
    tokenizer_json, base_vocabulary = (
        json.loads(base_tokenizer.to_str()),
        base_tokenizer.get_vocab(),
    )
    new_tokens = [token for token in dict.fromkeys(tokens) if token not in base_vocabulary]
    new_vocabulary = {
        token: token_id
        for token_id, token in enumerate(new_tokens, max(base_vocabulary.values()) + 1)
    }
    tokenizer_json["model"]["vocab"] = base_vocabulary | new_vocabulary
    tokenizer_json["model"]["merges"] += merges
    return Tokenizer.from_str(json.dumps(tokenizer_json))


def _learn_merges(
    base_tokenizer: Tokenizer, word_counts: Mapping[str, int], max_new_tokens: int
) -> list[Merge]:
    """Continue BPE training on `word_counts`; return merges for up to `max_new_tokens` tokens.

    The merges of `base_tokenizer` apply first, and XTTS's Arabic merges match Persian letters.
    The trainer therefore receives pre-tokenised words, with one private-use character per token.
    """
    base_vocabulary = base_tokenizer.get_vocab()
    token_by_code_point = {
        PRIVATE_USE_START + token_id: token for token, token_id in base_vocabulary.items()
    }
    encoded_word_counts = (
        (
            "".join(
                chr(PRIVATE_USE_START + token.id) for token in base_tokenizer.model.tokenize(word)
            ),
            count,
        )
        for word, count in word_counts.items()
        if not word.isascii()
    )
    bpe_tokenizer = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=len(base_vocabulary) + max_new_tokens, show_progress=False
    )
    bpe_tokenizer.train_from_iterator(
        chain.from_iterable(starmap(repeat, encoded_word_counts)), trainer
    )
    tokens, merges = set(base_vocabulary), []
    for pair in json.loads(bpe_tokenizer.to_str())["model"]["merges"]:
        left_token, right_token = (part.translate(token_by_code_point) for part in pair)
        # An ASCII merge would change the tokenisation of English.
        if (
            {left_token, right_token} <= tokens
            and not (left_token + right_token).isascii()
            and len(tokens) < len(base_vocabulary) + max_new_tokens
        ):
            tokens.add(left_token + right_token)
            merges.append((left_token, right_token))
    return merges


def extend_tokenizer(
    base_json: str,
    texts: Iterable[str],
    language_code: str,
    max_new_tokens: int,
    use_xtts_cleaners: bool = True,
) -> str:
    """Return `base_json`, the content of a `vocab.json`, extended with tokens learnt from `texts`.

    A new `language_code` gets its tag and up to `max_new_tokens` tokens. A language that the model
    supports gets only its missing characters. `use_xtts_cleaners` is passed to `clean_text`.
    """
    base_tokenizer, language_tag = (
        Tokenizer.from_str(base_json),
        "[zh-cn]" if language_code == "zh" else f"[{language_code}]",
    )
    cleaned_texts = (clean_text(text, language_code, use_xtts_cleaners) for text in texts)
    word_counts = Counter(
        word
        for text in cleaned_texts
        for word, _ in base_tokenizer.pre_tokenizer.pre_tokenize_str(text)
    )
    tokenizer = _append_tokens(
        base_tokenizer, sorted({*"".join(word_counts), *PERSIAN_ALPHABET * (language_code == "fa")})
    )
    if base_tokenizer.token_to_id(language_tag) is None:
        new_character_count = tokenizer.get_vocab_size() - base_tokenizer.get_vocab_size()
        merges = _learn_merges(tokenizer, word_counts, max(0, max_new_tokens - new_character_count))
        tokenizer = _append_tokens(tokenizer, [*map("".join, merges), language_tag], merges)
        tokenizer.add_special_tokens([language_tag])
    return str(tokenizer.to_str())


def extend_text_layers(weights: Mapping[str, Tensor], vocabulary_size: int) -> dict[str, Tensor]:
    """Return `weights` with the text layers extended to `vocabulary_size` rows.

    New rows are sampled with the mean and standard deviation of the existing rows. The start token
    has a fixed id, so no existing row moves.
    """
    extended_weights, generator = dict(weights), torch.Generator().manual_seed(0)
    for name in TEXT_LAYERS:
        base_weight = weights[name]
        noise = torch.randn(
            vocabulary_size - len(base_weight), *base_weight.shape[1:], generator=generator
        )
        extended_weights[name] = torch.cat(
            [base_weight, base_weight.mean(0) + base_weight.std(0) * noise]
        )
    return extended_weights
