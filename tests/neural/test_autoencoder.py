import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score

from skneuro import AutoencoderClassifier, StackedAutoencoder
from skneuro.neural import _autoencoder


def factors(n, width, noise=1.0):
    """Features driven by three hidden factors."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(n, 3))
    return hidden @ rng.normal(size=(3, width)) + noise * rng.normal(size=(n, width)), hidden


@pytest.fixture(params=["codes", "classes"])
def model(request):
    if request.param == "codes":
        return StackedAutoencoder(4, pretrain_epochs=1, max_epochs=2, random_state=0)
    return AutoencoderClassifier(4, max_epochs=2, random_state=0)


def output(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.predict_proba(X)


@pytest.mark.parametrize("width", [30, 600])
def test_codes_recover_hidden_factors_nearly_as_pca_does(width):
    X, hidden = factors(300, width)
    encoder = StackedAutoencoder(6, random_state=0)
    scores = []
    for model in PCA(6, random_state=0), encoder:
        codes = model.fit(X[:150]).transform(X)
        readout = LinearRegression().fit(codes[:150], hidden[:150])
        scores.append(readout.score(codes[150:], hidden[150:]))
    assert codes.min() >= 0
    assert len(encoder.widths_) == 5
    assert scores[1] > scores[0] - 0.05


@pytest.mark.parametrize(("n", "width", "expected"), [(6, 30, 2), (50, 30, 10), (50, 4, 4)])
def test_an_automatic_code_shrinks_to_fit(n, width, expected):
    model = StackedAutoencoder("auto", pretrain_epochs=0, max_epochs=1)
    assert model.fit_transform(factors(n, width)[0]).shape == (n, expected)


def test_pretraining_gives_a_head_start():
    X, _ = factors(100, 30)
    cold, warm = (
        StackedAutoencoder(8, pretrain_epochs=epochs, max_epochs=1, random_state=0).fit(X)
        for epochs in (0, 20)
    )
    assert warm.history_["valid_loss"][0] < 0.8 * cold.history_["valid_loss"][0]


@pytest.mark.parametrize("width", [30, 600])
def test_the_classifier_is_level_with_logistic_regression(width):
    X, hidden = factors(500, width, noise=3)
    y = hidden[:, 0] > 0
    ours, theirs = (
        roc_auc_score(y[150:], model.fit(X[:150], y[:150]).predict_proba(X[150:])[:, 1])
        for model in (AutoencoderClassifier(random_state=0), LogisticRegression())
    )
    assert ours > theirs - 0.02


def test_the_classifiers_code_also_restores_the_input():
    X, hidden = factors(150, 30)
    restored = []
    for weight in 0, 1:
        model = AutoencoderClassifier(reconstruction_weight=weight, random_state=0)
        weights = model.fit(X, hidden[:, 0] > 0).weights_
        scaled = (X - model.scaling_["mean"]) / model.scaling_["scale"]
        code = np.tanh(scaled @ weights["encoder.weight"].T + weights["encoder.bias"])
        restored.append(np.square(code @ weights["encoder.weight"] - scaled).mean())
    assert restored[1] < restored[0] / 2


@pytest.mark.parametrize("names", [["cn", "ad", "mci"], [False, True], [1, 2], [-1, 1]])
def test_any_labels(names):
    codes = np.arange(60) % len(names)
    X, y = np.eye(3)[codes] + factors(60, 3)[0] / 50, np.array(names)[codes]
    assert AutoencoderClassifier(max_epochs=20, random_state=0).fit(X, y).score(X, y) == 1


def test_class_weight_recovers_a_rare_class():
    X, hidden = factors(800, 10, noise=4)
    y = hidden[:, 0] > 1.2
    plain, balanced = (
        AutoencoderClassifier(class_weight=weight, random_state=0).fit(X[:300], y[:300])
        for weight in (None, "balanced")
    )
    recalls = [recall_score(y[300:], model.predict(X[300:])) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.25


def test_missing_values_take_the_training_mean(model):
    X, hidden = factors(30, 50)
    X[0] = np.nan
    model.fit(X, hidden[:, 0] > 0)
    assert_allclose(output(model, X[:1]), output(model, X[1:].mean(axis=0, keepdims=True)))


def test_early_stopping_holds_out_whole_groups(model, monkeypatch):
    X, _ = factors(60, 5)
    people, sides = np.arange(60) % 20, []
    batches = _autoencoder.Batches

    def spy(load, rows, *args, **kwargs):
        sides.append(set(people[rows]))
        return batches(load, rows, *args, **kwargs)

    monkeypatch.setattr(_autoencoder, "Batches", spy)
    model.fit(X, people % 2, groups=people)
    assert sides[-1].isdisjoint(sides[-2])
    assert len(sides[-1] | sides[-2]) == 20


def test_a_class_of_one_turns_early_stopping_off():
    X, _ = factors(9, 5)
    model = AutoencoderClassifier(max_epochs=2, batch_size=4).fit(X, np.arange(9) == 0)
    assert list(model.history_) == ["train_loss"]


def test_divergence_is_an_error(model):
    X, hidden = factors(30, 5)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e30).fit(X, hidden[:, 0] > 0)


def test_too_many_weights_are_refused(model):
    with pytest.raises(ValueError, match="past the limit"):
        model.set_params(n_components=10**9).fit(np.eye(4), [0, 0, 1, 1])
