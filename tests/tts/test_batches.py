"""Batches have the full size and fit the device. `cpu:0` and a memory limit simulate a GPU."""

import copy
import subprocess
import sys

import pytest
import torch

import parsvoice
from builders.errors import InputError
from tests.conftest import REPOSITORY_ROOT
from tests.tts.tiny_xtts import TINY_HYPERPARAMETERS

pytestmark = pytest.mark.slow


def limit_clip_count(gpt, max_clip_count):
    """Make `gpt` run out of memory late in the backward pass above `max_clip_count` clips.

    Return a list that records the size of each successful micro-batch.
    """
    clip_counts = []

    def check_memory(gradient):
        if len(gradient) > max_clip_count:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        clip_counts.append(len(gradient))

    def register_memory_check(module, inputs, output):
        if output.requires_grad:
            output.register_hook(check_memory)

    gpt.text_embedding.register_forward_hook(register_memory_check)
    return clip_counts


@pytest.fixture(scope="module")
def model(base, tmp_path_factory):
    from builders.tts.base_model import read_base_weights
    from builders.tts.finetune import Hyperparameters, _create_model
    from builders.tts.vocabulary import MultilingualTokenizer

    output_directory = tmp_path_factory.mktemp("run")
    tokenizer = MultilingualTokenizer((base / "vocab.json").copy_into(output_directory))
    model = _create_model(
        base,
        read_base_weights(base),
        output_directory,
        Hyperparameters(**TINY_HYPERPARAMETERS),
        "en",
        tokenizer,
        "cpu",
    )
    return model.eval()  # without dropout


def create_batch(cond_idxs):
    """Return a deterministic batch of five clips with the conditioning span `cond_idxs`."""
    torch.manual_seed(0)
    text_lengths = torch.tensor([30, 4, 11, 20, 7])
    return {
        "text_inputs": torch.randint(4, 40, (5, 30)) * (torch.arange(30) < text_lengths[:, None]),
        "text_lengths": text_lengths,
        "audio_codes": torch.randint(0, 64, (5, 60)),
        "wav_lengths": torch.tensor([60_000, 12_000, 20_000, 45_000, 30_000]),
        "cond_mels": torch.randn(5, 1, 80, 50),
        "cond_idxs": cond_idxs and torch.tensor([cond_idxs] * 5),
        "cond_lens": None,
    }


@pytest.mark.parametrize("cond_idxs", [None, [2000, 6000], [0, 15_000]])
@pytest.mark.parametrize(("max_clip_count", "expected_counts"), [(2, [2, 2, 1]), (1, [1] * 5)])
def test_micro_batches_match_full_batch_gradient_and_loss(
    model, cond_idxs, max_clip_count, expected_counts
):
    from builders.tts.micro_batches import MicroBatcher

    model.zero_grad()
    model.train_step(create_batch(cond_idxs), None)[1]["loss"].backward()
    expected_loss = model.eval_step(create_batch(cond_idxs), None)[1]["loss"].item()
    limited_model = copy.deepcopy(model)
    clip_counts = limit_clip_count(limited_model.xtts.gpt, max_clip_count)
    batcher = MicroBatcher(limited_model, "cpu")
    batcher.accumulate_gradients(create_batch(cond_idxs), 1)
    assert clip_counts == expected_counts
    actual, expected = (
        {name: parameter.grad for name, parameter in trainer.xtts.gpt.named_parameters()}
        for trainer in (limited_model, model)
    )
    torch.testing.assert_close(actual, expected, atol=1e-6, rtol=1e-4)
    assert batcher.evaluate_loss(create_batch(cond_idxs)) == pytest.approx(expected_loss, rel=1e-5)


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_initial_micro_batch_size_depends_on_free_memory(model, monkeypatch, device):
    from builders.tts import micro_batches

    channel_count = model.xtts.gpt.layers * model.xtts.gpt.model_dim
    if device == "cpu":
        free_bytes = 6 * micro_batches.CPU_ACTIVATION_BYTES * channel_count
        monkeypatch.setattr(micro_batches, "get_available_memory", lambda: free_bytes)
    else:
        free_bytes = 6 * micro_batches.GPU_ACTIVATION_BYTES * channel_count
        monkeypatch.setattr("torch.cuda.mem_get_info", lambda _: (free_bytes, free_bytes))
    assert micro_batches.MicroBatcher(model, device).batcher.batch_size == 3


def test_out_of_memory_on_one_clip_reports_the_device(base, books, tmp_path, monkeypatch):
    from builders.tts.finetune import _TrainingRun

    original_train = _TrainingRun.train_until

    def train_without_memory(run, *arguments):
        limit_clip_count(run.model.xtts.gpt, 0)
        original_train(run, *arguments)

    monkeypatch.setattr(_TrainingRun, "train_until", train_without_memory)
    with pytest.raises(InputError, match="--device cpu: too little free memory"):
        parsvoice.finetune(
            books, base=base, out=tmp_path / "run", steps=1, device="cpu", **TINY_HYPERPARAMETERS
        )


# Like a typical user script, this one has no `__main__` guard.
TRAINING_SCRIPT = """
import multiprocessing, random, sys
import torch
import parsvoice

torch.set_num_threads(3)
from builders.tts import finetune

finetune.initialize_first_device, finetune.GPU_LOADER_WORKER_COUNT = lambda _: "cpu:0", 1
torch.cuda.mem_get_info = lambda _: (1e9, 1e9)
update, worker_ids, clip_counts = finetune._TrainingRun.run_optimizer_step, set(), []

def record_update(run, batches):
    batches = list(batches)
    assert len(run.dataset_splits.train_samples) < 7
    worker_ids.update(worker.pid for worker in multiprocessing.active_children())
    clip_counts.extend(len(batch["wav"]) for batch in batches)
    update(run, batches)

finetune._TrainingRun.run_optimizer_step = record_update
random_state, torch_state = random.getstate(), torch.get_rng_state()
release, base, out = sys.argv[1:]
parsvoice.finetune(release, base=base, out=out, steps=2, batch_size=7, accumulation=1)
assert len(worker_ids) == 1 and clip_counts == [7, 7], (worker_ids, clip_counts)
assert not multiprocessing.active_children()
assert torch.get_num_threads() == 3
assert random.getstate() == random_state and torch.equal(torch.get_rng_state(), torch_state)
"""


def test_data_loader_is_reused_across_epochs_and_global_state_is_restored(base, books, tmp_path):
    (tmp_path / "train.py").write_text(
        f"import sys; sys.path.insert(0, {str(REPOSITORY_ROOT)!r}){TRAINING_SCRIPT}"
    )
    command = [sys.executable, tmp_path / "train.py", books, base, tmp_path / "run"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
