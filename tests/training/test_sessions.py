"""What is trained, what the host can change, what fits, and what is refused."""

import networks
import numpy as np
import onnx
import pytest
from networks import data, linear_loss, normal, open_session, perceptron, variables

import ipuemu
from ipuemu import WeightGroup


def classifier(proto=None, **options):
    return open_session(proto or perceptron(), loss="cross-entropy", **options)


def kinds(session, kind):
    return {name for name, port in session.weights.items() if port.weight_kind == kind}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_loss_falls(dtype):
    session = classifier(perceptron(dtype=dtype), optimizer="adam,lr=0.02,loss_scale=auto")
    batch = data(session)
    losses = [session.run(batch)["loss"] for _ in range(40)]
    assert losses[0] > 1 and losses[-1] < 0.02


def test_ports_say_what_they_hold():
    proto = networks.convolutional(blocks=1)
    session = classifier(proto, optimizer="adam", freeze=["k*"], accumulate=2)
    trained = {"scale0", "bias0", "head"}
    moments = {f"Accl{i}___{name}" for i in (1, 2) for name in trained}
    assert kinds(session, "model") == trained
    assert kinds(session, "optimizer") == moments | {"Optimizer___step"}
    assert kinds(session, "state") == {"mean0", "var0"}
    keys = ("lr", "beta1", "beta2", "eps")
    assert kinds(session, "hyperparameter") == {f"Optimizer___{key}" for key in keys}


def test_running_statistics_follow_every_micro_batch():
    session = classifier(networks.convolutional(blocks=1), accumulate=3, anchors=["c0"])
    mean, variance = 0, 1
    for c in session.run(data(session))["c0"]:
        mean = 0.9 * mean + 0.1 * c.mean((0, 2, 3))
        variance = 0.9 * variance + 0.1 * c.var((0, 2, 3))
    np.testing.assert_allclose(session.read_weight("mean0"), mean, 1e-5, 1e-7)
    np.testing.assert_allclose(session.read_weight("var0"), variance, 1e-5)


def test_a_stored_batch_norm_is_not_folded_into_trained_weights():
    session = classifier(networks.convolutional(blocks=1, trains_statistics=False))
    before = variables(session)
    session.run(data(session))
    moved = {name for name, now in variables(session).items() if (now != before[name]).any()}
    assert moved == {"k0", "scale0", "bias0", "head"}


def test_hyperparameters_change_between_steps():
    weights = {"a": np.zeros(2, np.float32), "b": np.zeros(2, np.float32)}
    groups = [WeightGroup(["b"], "lr=2")]
    session = open_session(
        linear_loss(weights), 2, loss_tensor="total", optimizer="sgd,lr=1", groups=groups
    )
    ones = dict.fromkeys(session.inputs, np.ones(2, np.float32))
    session.run(ones)
    session.set_hyperparameter("lr", 10)
    session.run(ones)
    session.set_hyperparameter("lr", 100, group=1)
    session.run(ones)
    assert (session.read_weight("a")[0], session.read_weight("b")[0]) == (-21, -104)
    for key, value, group, words in [
        ("momentum", 0.9, 0, "name it in the settings of the optimiser"),
        ("lr", 1, 2, "no 'lr' for group 2"),
        ("lr", -1, 0, "not negative"),
        ("lr", np.nan, 0, "finite"),
        ("nesterov", 1, 0, "compiled in"),
        ("momentun", 1, 0, "did you mean 'momentum'"),
    ]:
        with pytest.raises(ipuemu.InvalidError, match=words):
            session.set_hyperparameter(key, value, group)


@pytest.mark.parametrize("label", [5, -1])
def test_a_label_of_no_class_is_refused_before_any_update(label):
    session = classifier(accumulate=2)
    before, batch = variables(session), data(session)
    batch["labels"][1, 2] = label
    with pytest.raises(ipuemu.InvalidError, match=rf"sample \[1, 2\] has the label {label}"):
        session.run(batch)
    np.testing.assert_equal(variables(session), before)


def figures(tiles, **options):
    """The fullest tile, the forward products that run, and whether it fits."""
    proto = perceptron(layers=24, width=64, batch=512)
    session = classifier(proto, tiles=tiles, **options)
    report = session.report()
    products = [op.type for op in session.schedule()].count("MatMul")
    peak = max(ipu["peak_tile_bytes"] for ipu in report["ipus"])
    return peak, products, report["fits"]


def test_automatic_recomputation_does_no_more_than_it_must():
    assert figures(16, recompute="auto") == figures(16, recompute="none")
    none, auto, every = (figures(6, recompute=mode) for mode in ("none", "auto", "all"))
    assert (none[2], auto[2], every[2]) == (False, True, True)
    assert every[0] < auto[0] < none[0]
    assert none[1] < auto[1] < every[1]


def test_recomputation_shrinks_a_pipeline_s_stashes():
    options = {"ipus": 3, "pipeline": True, "accumulate": 8}
    assert (
        figures(16, recompute="all", **options)[0]
        < 0.6 * figures(16, recompute="none", **options)[0]
    )


def test_clipping_across_ipus_holds_no_copy_of_the_weights():
    proto = perceptron(layers=16, width=256)
    plain, clipped = (
        classifier(proto, ipus=2, accumulate=2, optimizer=text).report()["ipus"]
        for text in ("adamw", "adamw,clip_norm=1")
    )
    for before, after in zip(plain, clipped, strict=True):
        assert after["peak_tile_bytes"] < 1.1 * before["peak_tile_bytes"]


def test_a_tied_table_crosses_a_pipeline_once_for_each_update():
    options = {"ipus": 3, "pipeline": True, "accumulate": 6, "optimizer": "sgd,lr=1"}
    proto = networks.tied_language_model()
    session = classifier(proto, **options)
    before = session.read_weight("table")
    session.run(data(session))
    copies = [each for each in session.report()["copies"] if "table" in each["tensor"]]
    assert [each["raw_bytes"] for each in copies] == [before.nbytes] * 2

    anchored = classifier(proto, anchors=["Gradient___table"], **options)
    gradient = anchored.run(data(anchored))["Gradient___table"].mean(0)
    np.testing.assert_allclose(session.read_weight("table"), before - gradient, 1e-5, 1e-6)
    np.testing.assert_array_equal(anchored.read_weight("table"), session.read_weight("table"))


def test_sharding_divides_the_state():
    weights = {"w": normal(512, 512)}
    peaks = [
        open_session(
            linear_loss(weights),
            loss_tensor="total",
            optimizer="adam",
            replicas=4,
            shard_optimizer=shard,
        ).report()["ipus"][0]["memory"]["optimizer"]
        for shard in (False, True)
    ]
    assert peaks[1] == pytest.approx(peaks[0] / 4, rel=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"optimizer": "adamm"}, "did you mean 'adam"),
        ({"optimizer": "adam,momentum=0.9"}, "adam has no key 'momentum'"),
        ({"optimizer": "sgd,lr=fast"}, "'lr' must be a finite number"),
        ({"optimizer": "sgd,lr=1,lr=2"}, "given twice"),
        ({"optimizer": "adam,beta1=1"}, "less than 1"),
        ({"optimizer": "sgd,nesterov"}, "requires a momentum"),
        ({"optimizer": "sgd,loss_scale=0"}, "positive number or auto"),
        ({"optimizer": "sgd,scale_interval=5"}, "needs loss_scale=auto"),
        ({"groups": [WeightGroup(["w0"], "loss_scale=2")]}, "group 1: 'loss_scale' holds for all"),
        ({"groups": [WeightGroup(["v*"], "lr=1")]}, r"no initializer matches 'v\*'"),
        ({"freeze": ["w00"]}, "did you mean 'w0'"),
        ({"freeze": ["*"]}, "nothing to train"),
        ({"freeze": ["w0"], "anchors": ["Gradient___w0"]}, "is frozen"),
        ({"loss": "mse:nothing"}, "loss tensor 'nothing'"),
        ({"loss": None, "loss_tensor": "a3"}, r"float32 \[4, 5\], .* must be a scalar tensor"),
        ({"loss": None, "accumulate": 2}, "accumulate is for training"),
        ({"shapes": {"labels": [3]}}, r"needs \[4\] for each micro-batch"),
        ({"accumulate": 1 << 40}, "`accumulate` must be from 1"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ipuemu.InvalidError, match=words):
        open_session(perceptron(), **{"loss": "cross-entropy", **options})


@pytest.mark.parametrize("kind", ["all", "final"])
def test_an_anchored_view_of_a_weight_is_from_before_the_update(kind):
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        model (float[1, 4] x) => (float[1, 4] view, float[1, 4] y) <float[2, 2] w = {1, 2, 3, 4}> {
            view = Flatten<axis = 0>(w)
            product = Mul(view, x)
            y = Neg(product)
        }""")
    anchors = [ipuemu.Anchor("view", kind)]
    session = open_session(graph, loss="mse:y", anchors=anchors)
    assert session.run(data(session))["view"].tolist() == [[1, 2, 3, 4]]


def test_fit_is_a_loop_of_steps_between_which_a_rate_can_change():
    fitted, stepped = (classifier(optimizer="sgd,lr=0.1") for _ in range(2))
    samples = {"x": normal(14, 16), "labels": np.arange(14) % 5}
    history = fitted.fit(
        samples, on_update=lambda count, _: fitted.set_hyperparameter("lr", 0.1 / (1 + count))
    )
    losses = []
    for update in range(3):
        stepped.set_hyperparameter("lr", 0.1 / (1 + update))
        batch = {name: array[4 * update :][:4] for name, array in samples.items()}
        losses.append(float(stepped.run(batch)["loss"]))
    assert (history.losses, history.samples_left_out) == (losses, 2)
    np.testing.assert_array_equal(fitted.read_weight("w0"), stepped.read_weight("w0"))
