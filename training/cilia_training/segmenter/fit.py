"""The training loop. It resumes from its checkpoint and ends as if it had never stopped."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import torch
from torch import nn
from torch.utils.data import DataLoader

from cilia_core.cores import available_cores
from cilia_training.segmenter.examples import Example
from cilia_training.segmenter.recipes import Recipe

CHECKPOINT_INTERVAL_S = 30

OnStep = Callable[[int, int, float], None]
"""Is told the steps done, the steps in all, and the loss."""


def fit(
    recipe: Recipe,
    examples: Sequence[Example],
    *,
    checkpoints: Path,
    device: str,
    start: bytes | None = None,
    on_step: OnStep = lambda *_: None,
) -> nn.Module:
    """Train a network, from scratch or from the exported graph `start`."""
    torch.manual_seed(recipe.seed)
    samples, steps = recipe.samples(examples)
    network = recipe.network(start).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = recipe.optimiser(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: recipe.rate(step / steps))
    state = {"network": network, "optimiser": optimiser, "schedule": schedule}

    checkpoint = checkpoints / f"{_fingerprint(recipe, examples, start)}.pt"
    if checkpoint.exists():
        for name, saved in torch.load(checkpoint, device, weights_only=True).items():
            state[name].load_state_dict(saved)

    def save() -> None:
        checkpoints.mkdir(parents=True, exist_ok=True)
        partial = checkpoint.with_suffix(".partial")
        torch.save({name: part.state_dict() for name, part in state.items()}, partial)
        partial.replace(checkpoint)

    on_gpu = device == "cuda"
    batches = DataLoader(
        samples,
        recipe.batch,
        sampler=range(schedule.last_epoch * recipe.batch, steps * recipe.batch),
        num_workers=min(8, available_cores() - 1) if on_gpu else 0,
        worker_init_fn=_one_thread,
    )
    saved_at = time.monotonic()
    for inputs, masks, lengths in batches:
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            outputs = recipe.forward(network, inputs.to(device))
        loss = recipe.loss(outputs.float(), masks.to(device), lengths.to(device))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), recipe.max_gradient)
        optimiser.step()
        schedule.step()
        if schedule.last_epoch == steps or time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S:
            save()
            saved_at = time.monotonic()
        on_step(schedule.last_epoch, steps, loss.item())
    if recipe.halfway:
        _move_halfway(network, recipe.network(start).to(device))
    trained: nn.Module = network.eval()
    return trained


def _move_halfway(network: nn.Module, towards: nn.Module) -> None:
    """The mean of the weights before and after fine-tuning is often better than either."""
    for own, other in zip(
        network.state_dict().values(), towards.state_dict().values(), strict=True
    ):
        if own.is_floating_point():
            own.lerp_(other, 0.5)


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)


def _fingerprint(recipe: Recipe, examples: Sequence[Example], start: bytes | None) -> str:
    """Of all that decides a run, so that a checkpoint is never resumed into another."""
    digest = hashlib.sha256(repr(recipe).encode() + (start or b""))
    for example in examples:
        for array in example.still.image, example.still.motion, example.labels:
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]
