"""The real XTTS architecture, tiny and with random weights."""

TINY_HYPERPARAMETERS = {
    "batch_size": 2,
    "accumulation": 2,
    "learning_rate": 1e-2,
    "new_tokens": 120,
}


def write_tiny_xtts(directory, max_audio_tokens=160):
    """Write a tiny XTTS checkpoint, which generates up to `max_audio_tokens`, to `directory`."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers
    from TTS.tts.configs.xtts_config import XttsArgs, XttsConfig
    from TTS.tts.layers.xtts.dvae import DiscreteVAE
    from TTS.tts.layers.xtts.tokenizer import VoiceBpeTokenizer
    from TTS.tts.models.xtts import Xtts

    torch.manual_seed(0)
    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(
        special_tokens=["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]"],
        vocab_size=45,
        show_progress=False,
    )
    tokenizer.train_from_iterator(["the quick brown fox jumps over the lazy dog."], trainer)
    tokenizer.save(str(directory / "vocab.json"))
    size_args = {
        "gpt_layers": 1,
        "gpt_n_model_channels": 32,
        "gpt_n_heads": 2,
        "decoder_input_dim": 32,
        "gpt_max_audio_tokens": max_audio_tokens,
    }
    audio_token_args = {
        "gpt_num_audio_tokens": 66,
        "gpt_start_audio_token": 64,
        "gpt_stop_audio_token": 65,
    }
    config = XttsConfig(
        model_args=XttsArgs(**size_args, **audio_token_args, gpt_use_perceiver_resampler=True),
        languages=["en"],
    )
    model = Xtts(config)
    model.tokenizer = VoiceBpeTokenizer(directory / "vocab.json")
    model.init_models()
    config.save_json(directory / "config.json")
    torch.save({"model": model.state_dict()}, directory / "model.pth")
    torch.save(torch.ones(80), directory / "mel_stats.pth")
    dvae_args = {
        "codebook_dim": 512,
        "hidden_dim": 512,
        "num_resnet_blocks": 3,
        "kernel_size": 3,
        "num_layers": 2,
    }
    dvae = DiscreteVAE(
        channels=80, positional_dims=1, num_tokens=64, use_transposed_convs=False, **dvae_args
    )
    torch.save(dvae.state_dict(), directory / "dvae.pth")


def pickle_config_into_checkpoint(directory):
    """Add a pickled configuration object to `model.pth` in `directory`, as XTTS-v2's has."""
    import torch
    from TTS.tts.configs.xtts_config import XttsConfig
    from TTS.tts.models.xtts import _legacy_safe_globals

    checkpoint = torch.load(directory / "model.pth")
    with _legacy_safe_globals():  # restores the former module path of the classes
        torch.save(checkpoint | {"config": XttsConfig()}, directory / "model.pth")
