"""Tiny checkpoints of real architectures, with random weights."""

import json

import numpy as np
import tokenizers
import torch
import transformers

from builders.audio.loudness import normalize_level


def write_tiny_wav2vec2(directory, vocabulary, target_lang=None, **config):
    """Write a tiny wav2vec2 checkpoint with `config` to `directory`, and return its model.

    If `target_lang` is set, `vocabulary` maps each language to its tokens, as in MMS.
    """
    directory.mkdir(exist_ok=True)
    (directory / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(directory / "vocab.json", target_lang=target_lang)
    tokenizer.save_pretrained(directory)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(directory)
    model = create_tiny_wav2vec2(len(vocabulary.get(target_lang, vocabulary)), **config)
    model.save_pretrained(directory)
    return model


def create_tiny_wav2vec2(vocab_size, **config):
    """Return a tiny wav2vec2 CTC model with `vocab_size` outputs and the options in `config`."""
    torch.manual_seed(vocab_size)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    return transformers.Wav2Vec2ForCTC(
        transformers.Wav2Vec2Config(
            **sizes,
            **config,
            intermediate_size=16,
            conv_dim=[8] * 7,
            do_stable_layer_norm=True,
            vocab_size=vocab_size,
        )
    ).eval()


def create_vocabulary(letters):
    """Return the token ids, by token, of the special tokens and `letters`."""
    return {
        token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *letters])
    }


def create_sentencepiece_tokenizer(tokens):
    """Return a tokenizer whose vocabulary is `tokens`, which must include `<unk>` and `<blank>`."""
    backend = tokenizers.Tokenizer(
        tokenizers.models.Unigram([(token, -1.0) for token in tokens], tokens.index("<unk>"))
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.decoder = tokenizers.decoders.Metaspace()
    return transformers.ParakeetTokenizer(
        tokenizer_object=backend,
        unk_token="<unk>",
        pad_token="<blank>",
        extra_special_tokens=[token for token in tokens if token.startswith("<")],
    )


def create_noise_window(sample_count):
    """Return `sample_count` samples of amplitude-modulated noise, at the models' input level."""
    rng = np.random.default_rng(sample_count)
    envelope = np.repeat(rng.uniform(0, 1, sample_count // 800 + 1) ** 4, 800)[:sample_count]
    return normalize_level((rng.normal(0, 0.1, sample_count) * envelope).astype(np.float32))


def write_tiny_rnnt(directory, family):
    """Write a tiny RNN-T checkpoint to `directory`, and return its model and processor.

    `family` is the prefix of the `transformers` class names, such as `Nemotron3_5Asr`.
    """
    tokens = ["<unk>", "<fa-IR>", *"ابپت", *(f"▁{letter}" for letter in "ابپت"), "<blank>"]
    is_parakeet = family == "Parakeet"
    torch.manual_seed(1)
    config = getattr(transformers, "ParakeetRNNTConfig" if is_parakeet else f"{family}Config")(
        vocab_size=len(tokens),
        blank_token_id=len(tokens) - 1,
        pad_token_id=len(tokens) - 1,
        decoder_hidden_size=16,
        max_symbols_per_step=3,
        encoder_config={
            "hidden_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "intermediate_size": 32,
            "subsampling_conv_channels": 8,
            "initializer_range": 0.3,
        },
    )
    model = getattr(transformers, f"{family}ForRNNT")(config).eval().requires_grad_(False)
    model.generation_config.decoder_start_token_id = config.blank_token_id
    extractor_family = "Parakeet" if is_parakeet else "NemotronAsrStreaming"
    processor = getattr(transformers, f"{family}Processor")(
        getattr(transformers, f"{extractor_family}FeatureExtractor")(),
        create_sentencepiece_tokenizer(tokens),
    )
    # Standardise the encoder frames, so that tokens depend on the audio and on previous tokens.
    inputs = processor(create_noise_window(64000), sampling_rate=16000)
    frames = model.get_audio_features(**inputs).pooler_output[0]
    model.encoder_projector.weight /= frames.std(0)[:, None]
    model.encoder_projector.bias.sub_(frames.mean(0)).div_(frames.std(0))
    for parameter in model.decoder.parameters():
        parameter.normal_(0, 0.4)
    model.joint.head.weight.normal_(0, 0.5)
    all_tokens = torch.arange(len(tokens))[None]
    model.joint.head.bias -= model(**inputs, decoder_input_ids=all_tokens).logits.mean((0, 1, 2))
    model.joint.head.bias[-1] += 4
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    return model, processor
