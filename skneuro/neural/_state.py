"""Where a network runs, what seeds it, and how its weights are kept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from skneuro._base.splits import own_random_state

Weights = dict[str, np.ndarray]
Module = TypeVar("Module", bound=nn.Module)

# torch has one generator per process, so fits on threads take turns with it.
_GENERATOR_LOCK = RLock()


def resolve_device(device: str) -> torch.device:
    """Return the device named; ``"auto"`` is a CUDA GPU if there is one."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device={device!r} is not available on this machine. Use 'auto' or 'cpu'."
        ) from error


def device_at_hand(device: str) -> torch.device:
    """Return the device named, or the CPU for a model that has left the machine that had it."""
    try:
        return resolve_device(device)
    except ValueError:
        return torch.device("cpu")


@contextmanager
def seeded(
    random_state: int | np.random.RandomState | None, device: torch.device | None = None
) -> Iterator[None]:
    """Seed torch for the CPU and ``device``, and put its global state back afterwards."""
    seed = int(own_random_state(random_state).randint(np.iinfo(np.int32).max))
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus, device_type="cuda"), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def export_weights(module: nn.Module) -> Weights:
    """Copy a module's parameters and buffers to NumPy arrays."""
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def restore(build: Callable[[], Module], weights: Weights) -> Module:
    """Build a module on the CPU, with exported weights and in eval mode."""
    with seeded(0):
        module = build()
    # A copy, because joblib may hand over read-only memory maps.
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return module.eval().requires_grad_(False)


def as_double(values: np.ndarray) -> torch.Tensor:
    """Copy to double precision, in which the size of a batch leaves no visible trace."""
    return torch.from_numpy(np.array(values, dtype=np.float64, order="C"))
