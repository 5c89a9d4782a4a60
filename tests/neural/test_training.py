from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from torch import nn
from torch.nn.functional import mse_loss

from skneuro.neural._batches import Batches
from skneuro.neural._state import export_weights, resolve_device, restore, seeded
from skneuro.neural._training import Objective, Validation, train

CPU = torch.device("cpu")
X = torch.linspace(-1, 1, 24).reshape(12, 2)
Y = X.sum(1, keepdim=True)


def load(rows):
    return X[rows], Y[rows]


def regression(module, lr=0.1, **options):
    return Objective(
        lambda batch, epoch: mse_loss(module(batch[0]), batch[1]),
        torch.optim.SGD(module.parameters(), lr=lr),
        **options,
    )


def fitted_weights(seed):
    with seeded(seed):
        module = nn.Sequential(nn.Dropout(0.2), nn.Linear(2, 1))
        batches = Batches(load, np.arange(12), 4, shuffle=True, prefetch=True)
        train(module, [regression(module)], batches, max_epochs=20, device=CPU)
    return export_weights(module)["1.weight"]


@pytest.mark.parametrize("routing", [False, True])
def test_equals_a_plain_loop(routing):
    with seeded(0):
        module = nn.Linear(2, 1)
    plain = restore(lambda: nn.Linear(2, 1), export_weights(module)).requires_grad_()
    batches = [load(np.arange(8)), load(np.arange(8, 12))]
    objective = regression(module, max_gradient_norm=0.5)
    with config_context(enable_metadata_routing=routing):
        history = train(module, [objective], batches, max_epochs=3, device=CPU)

    optimizer = torch.optim.SGD(plain.parameters(), lr=0.1)
    expected = np.zeros(3)
    for epoch in range(3):
        for x, y in batches:
            optimizer.zero_grad()
            loss = mse_loss(plain(x), y)
            loss.backward()
            nn.utils.clip_grad_norm_(plain.parameters(), 0.5)
            optimizer.step()
            expected[epoch] += loss.item() * len(x) / 12
    assert_allclose(history["train_loss"], expected)
    assert torch.equal(module.weight, plain.weight)
    assert not module.training


def test_early_stopping_keeps_the_best_epoch():
    module = nn.Linear(2, 1, bias=False)
    nn.init.zeros_(module.weight)
    validation = Validation(lambda batch: mse_loss(module(batch[0]), batch[1]), [(X, Y / 2)], 3)
    history = train(
        module, [regression(module, 0.05)], [(X, Y)], validation, max_epochs=99, device=CPU
    )
    losses = history["valid_loss"]
    assert len(losses) == losses.argmin() + 4 < 99
    assert mse_loss(module(X), Y / 2).item() == pytest.approx(losses.min())


def test_objectives_move_only_their_own_parameters():
    with seeded(0):
        first, second = nn.Linear(2, 2), nn.Linear(2, 1)
    before = second.weight.clone()
    objectives = [
        Objective(
            lambda batch, epoch: second(first(batch[0])).square().mean(),
            torch.optim.SGD(first.parameters(), lr=0.1),
        ),
        Objective(
            lambda batch, epoch: 0 * second(batch[0]).sum() if epoch else None,
            torch.optim.SGD(second.parameters(), lr=0.1),
            name="late",
        ),
    ]
    history = train(nn.Sequential(first, second), objectives, [(X,)], max_epochs=2, device=CPU)
    assert_array_equal(history["late"], [np.nan, 0])
    assert history["train_loss"][1] < history["train_loss"][0]
    assert torch.equal(second.weight, before)


def test_divergence_is_an_error():
    module = nn.Linear(2, 1)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        train(module, [regression(module, 1e9)], [(X, Y)], max_epochs=50, device=CPU)


def test_an_interrupt_is_not_taken_for_early_stopping():
    module = nn.Linear(2, 1)

    def interrupt(batch):
        raise KeyboardInterrupt

    validation = Validation(interrupt, [(X, Y)], 3)
    with pytest.raises(KeyboardInterrupt):
        train(module, [regression(module)], [(X, Y)], validation, max_epochs=5, device=CPU)


def test_progress_bar(capsys):
    module = nn.Linear(2, 1)
    train(module, [regression(module)], [(X, Y)], max_epochs=2, device=CPU)
    assert capsys.readouterr() == ("", "")
    train(module, [regression(module)], [(X, Y)], max_epochs=2, device=CPU, verbose=1)
    assert "train_loss" in capsys.readouterr().err


def test_seeding_repeats_on_threads_and_spares_the_global_state():
    state = torch.get_rng_state()
    expected = fitted_weights(0)
    with ThreadPoolExecutor(3) as pool:
        *same, other = pool.map(fitted_weights, [0, 0, 1])
    assert_array_equal(same, [expected, expected])
    assert not np.array_equal(other, expected)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("n_subjects", [2, 3, 5, 9, 17])
@pytest.mark.parametrize("batch_size", [2, 4, 8])
@pytest.mark.parametrize("prefetch", [False, True])
def test_batches_cover_everyone_once_and_nobody_alone(n_subjects, batch_size, prefetch):
    batches = Batches(
        lambda rows: [torch.tensor(rows)], np.arange(n_subjects), batch_size, True, prefetch
    )
    with seeded(0):
        parts = [batch[0] for batch in batches]
    assert sorted(torch.cat(parts).tolist()) == list(range(n_subjects))
    assert all(2 <= len(part) <= max(batch_size, 3) for part in parts)


def test_a_missing_device_is_named():
    assert resolve_device("cpu") == CPU
    with pytest.raises(ValueError, match="cuda:99"):
        resolve_device("cuda:99")
