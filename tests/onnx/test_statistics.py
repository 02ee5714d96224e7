"""The random operators draw from the right distributions. Bounds are five standard errors."""

import numpy as np
import pytest
from case import Case
from command import ipuemu

COUNT = 40_000
ERROR = 5 / np.sqrt(COUNT)


@pytest.fixture
def draw(tmp_path):
    def run(case, *options):
        model = tmp_path / "model.onnx"
        model.write_bytes(case.model().SerializeToString())
        report = ipuemu("run", model, "-o", tmp_path, *options)
        return np.load(report["outputs"][0]["file"])

    return run


def test_uniform(draw):
    y = draw(Case("RandomUniform", 13, shape=[COUNT], low=-1.0, high=3.0))
    assert -1 <= y.min() < y.max() <= 3
    shares = np.histogram(y, 4, (-1, 3))[0] / COUNT
    np.testing.assert_allclose(shares, 0.25, atol=ERROR / 2)


def test_normal(draw):
    y = draw(Case("RandomNormal", 13, shape=[COUNT], mean=2.0, scale=3.0))
    assert y.mean() == pytest.approx(2, abs=3 * ERROR)
    assert y.std() == pytest.approx(3, abs=3 * ERROR)
    assert (abs(y - 2) < 3).mean() == pytest.approx(0.6827, abs=ERROR / 2)


def test_bernoulli(draw):
    y = draw(Case("Bernoulli", 15, [[0.0, 0.2, 1.0]] * COUNT))
    np.testing.assert_allclose(y.mean(0), [0, 0.2, 1], atol=ERROR / 2)


def test_multinomial(draw):
    y = draw(Case("Multinomial", 13, [[0.0, -np.inf, np.log(3), -np.inf]], sample_size=COUNT))
    assert set(y.flat) == {0, 2}
    assert (y == 0).mean() == pytest.approx(0.25, abs=ERROR / 2)


def test_dropout(draw):
    y = draw(Case("Dropout", 13, [1.0] * COUNT, 0.75, True))
    assert set(y) == {0, 4}
    assert (y == 0).mean() == pytest.approx(0.75, abs=ERROR / 2)


def test_the_seed_alone_decides_the_values(draw):
    def values(seed, executor):
        return draw(Case("RandomUniform", 13, shape=[999], seed=seed), "--exec", executor)

    assert (values(1.0, "fused") == values(1.0, "tiles")).all()
    assert (values(1.0, "fused") != values(1.5, "fused")).any()
