"""autodiff, the ops that update variables, and groups of replicas, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ipuemu
import popxl
from popxl import ops
from popxl.ops import collectives, var_updates
from popxl.transforms import ExpectedConnectionType, autodiff

GENERATOR = np.random.default_rng(5)
X, W, V, G = (GENERATOR.standard_normal((3, 3)).astype(np.float32) for _ in range(4))


def evaluate(build, replicas=1):
    ir = popxl.Ir(replicas)
    with ir.main_graph, popxl.in_sequence():
        streams = []
        for tensor in build(ir):
            streams.append(popxl.d2h_stream(tensor.shape, tensor.dtype))
            with popxl.ipu(tensor.ipu):
                ops.host_store(streams[-1], tensor)
    with popxl.Session(ir) as session:
        results = session.run()
    return [results[stream] for stream in streams]


def check(build, *expected, replicas=1):
    for found, wanted in zip(evaluate(build, replicas), expected, strict=True):
        assert_allclose(found, wanted, rtol=2e-5, atol=2e-6)


def gradients_of(function, *arrays, seed=G, **options):
    def build(ir):
        inputs = [popxl.variable(array) for array in arrays]
        graph = ir.create_graph(function, *inputs)
        call = ops.call_with_info(graph, *inputs)
        info = autodiff(graph, **options)
        return ops.call(info.graph, popxl.constant(seed), inputs_dict=info.inputs_dict(call))

    return build


def layer(x, w):
    return ops.tanh(x @ w)


def layer_gradients(x, w, g):
    inner = g * (1 - np.tanh(x @ w) ** 2)
    return inner @ w.T, x.T @ inner


def two_layers(x, w, v):
    return layer(layer(x, w), v)


def two_layers_gradients(x, w, v):
    hidden, dv = layer_gradients(np.tanh(x @ w), v, G)
    return (*layer_gradients(x, w, hidden), dv)


def test_a_gradient_graph_reads_only_what_it_needs():
    def build(ir):
        x, w, v = (popxl.variable(array) for array in (X, W, V))
        graph = ir.create_graph(two_layers, x, w, v)
        earlier = ops.call_with_info(graph, x, w, v)
        info = autodiff(graph, grads_required=graph.inputs[2:])
        kinds = [each.connection_type for each in info.expected_inputs]
        assert kinds == [ExpectedConnectionType.FwdGrad, *[ExpectedConnectionType.Fwd] * 2]
        assert info.inputs == (graph.outputs[0], *sorted(graph.outputs, key=lambda t: t.id))
        assert info.outputs == graph.inputs[2:]
        assert len(earlier.outputs) == len(ops.call(graph, x, w, v)) == 2
        call = ops.call_with_info(info.graph, G, inputs_dict=info.inputs_dict(earlier))
        assert info.fwd_graph_ins_to_grad_parent_outs(call) == {graph.inputs[2]: call.outputs[0]}
        with pytest.raises(TypeError):
            info.inputs_dict(call)
        return [info.fwd_parent_ins_to_grad_parent_outs(earlier, call)[v]]

    check(build, two_layers_gradients(X, W, V)[2])


def test_called_graphs_are_differentiated_once():
    def build(ir):
        x, w = popxl.variable(X), popxl.variable(W)
        inner = ir.create_graph(layer, x, w)
        outer = ir.create_graph(lambda x, w: ops.call(inner, ops.call(inner, x, w)[0], w)[0], x, w)
        call = ops.call_with_info(outer, x, w)
        infos = autodiff(outer, return_all_grad_graphs=True)
        assert set(infos) == {inner, outer}
        info = infos[outer]
        assert [op.opType() for op in info.graph._pb_graph.getOps()] == ["Call", "Call", "Add"]
        return ops.call(info.graph, G, inputs_dict=info.inputs_dict(call))

    dx, dw, dv = two_layers_gradients(X, W, W)
    check(build, dx, dw + dv)


def test_a_repeated_graph_is_recomputed():
    def build(ir):
        x, w, v = (popxl.variable(array) for array in (X, W, V))
        graph = ir.create_graph(two_layers, x, w, v)
        call = ops.repeat_with_info(graph, 1, x, w, v)
        info = autodiff(graph)
        assert len(graph.outputs) == 1
        return ops.call(info.graph, G, inputs_dict=info.inputs_dict(call))

    check(build, *two_layers_gradients(X, W, V))


def test_gradients_pass_through_a_repeat():
    def twice(x, w):
        return ops.repeat(x.ir.create_graph(layer, x, w), 2, x, w)

    dx, dw, dv = two_layers_gradients(X, W, W)
    check(gradients_of(twice, X, W), dx, dw + dv)


def test_gradients_are_copied_back_between_ipus():
    def there_and_back(x, w):
        hidden = layer(x, w).copy_to_ipu(1)
        with popxl.ipu(1):
            squares = hidden * hidden
        return squares.copy_to_ipu(0) + x

    dx, dw = layer_gradients(X, W, 2 * np.tanh(X @ W) * G)
    check(gradients_of(there_and_back, X, W), dx + G, dw)


def test_ties_follow_popart():
    x = np.array([[2, 2, 1]], np.float32)
    check(gradients_of(lambda x: ops.max(x), x, seed=np.float32(3)), [[3, 3, 0]])


def test_softmax_and_nll_have_one_gradient():
    logits = np.array([[1, 2, 3], [0, 0, 0], [2, 0, 0], [-200, 0, -200]], np.float32)

    def loss(x):
        labels = popxl.constant([2, 1, 0, 0], popxl.int32)
        return ops.nll_loss(ops.softmax(x, 1), labels, ignore_index=1, reduction="sum")

    expected = [[0.0900306, 0.2447285, -0.334759], [0, 0, 0], [-0.213014, 0.106507, 0.106507]]
    check(gradients_of(loss, logits, seed=np.float32(1)), [*expected, [-1, 1, 0]])


def test_collectives_have_gradients():
    def spread(x):
        whole = collectives.replicated_all_gather(collectives.replicated_all_reduce(x))
        return collectives.replicated_reduce_scatter(whole * popxl.constant([1.0, 2, 3, 4]))

    seed = np.array([1, 10], np.float32)
    check(gradients_of(spread, seed, seed=seed), [[4, 60]] * 2, replicas=2)


def test_the_gradient_of_a_replicas_slice_is_gathered():
    def build(ir):
        x = popxl.variable(np.arange(8.0).reshape(2, 4))
        apart = ir.replica_grouping(stride=2)
        graph = ir.create_graph(lambda t: collectives.replicated_slice(t, 1, apart), x)
        (part,) = ops.call(graph, x)
        return part, *ops.call(autodiff(graph).graph, part)

    whole = np.arange(8.0).reshape(2, 4)
    check(build, [whole[:, :2]] * 2 + [whole[:, 2:]] * 2, [whole] * 4, replicas=4)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_the_loss_with_its_softmax_gradient(reduction):
    probs = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    weight = np.float32([2, 5, 3]) if reduction == "none" else np.float32(2)
    losses = -np.log(probs[range(3), [2, 1, 0]]) * [1, 0, 1]
    slopes = (probs - np.eye(3)[[2, 1, 0]]) * (weight * np.array([1, 0, 1]))[:, None]
    count = 2 if reduction == "mean" else 1

    def build(ir):
        operands = map(popxl.variable, (probs, [2, 1, 0], weight))
        return ops.nll_loss_with_softmax_grad(*operands, ignore_index=1, reduction=reduction)

    check(build, losses if reduction == "none" else losses.sum() / count, slopes / count)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: ops.detach(x) * 2, "Unable to provide required gradient output"),
        (lambda x: ops.relu_(x * 2), "inplace modifying ops"),
        (lambda x: collectives.replicated_all_reduce(x, "max"), "ReplicatedAllReduce"),
    ],
)
def test_what_has_no_gradient_is_refused(function, words):
    with pytest.raises(ipuemu.Error, match=words):
        evaluate(gradients_of(function, X))


@pytest.mark.parametrize(
    ("reduce", "results", "gradients"),
    [
        (collectives.all_reduce, [X + W] * 2, [G + V] * 2),
        (collectives.all_reduce_identical_inputs, [X, W], [G + V] * 2),
        (collectives.all_reduce_identical_grad_inputs, [X + W] * 2, [G, V]),
    ],
)
def test_reductions_over_ipus_in_either_pass(reduce, results, gradients):
    def on_both(first, second):
        with popxl.ipu(1):
            there = popxl.variable(second) + 0
        return popxl.variable(first) + 0, there

    def build(ir):
        inputs = on_both(X, W)
        graph = ir.create_graph(lambda a, b: tuple(reduce([a, b], [0, 1])), *inputs)
        info = autodiff(graph)
        return [*ops.call(graph, *inputs), *ops.call(info.graph, *on_both(G, V))]

    check(build, *results, *gradients)


def test_integers_have_gradients():
    x = np.int32([3, -4])
    check(gradients_of(lambda x: x * x + x, x, seed=np.int32([1, 10])), [7, -70])


def test_a_gradient_graph_is_not_saved_as_onnx(tmp_path):
    ir = popxl.Ir()
    with ir.main_graph:
        gradients_of(layer, X, W)(ir)
    with pytest.raises(ipuemu.UnsupportedError, match="gradient graph"):
        ir.save(tmp_path / "model.onnx")


def test_accumulators():
    def build(ir):
        rows = popxl.constant([2, 0, 2], popxl.int32)
        w, half = popxl.constant(W), popxl.constant(0.5)
        return [
            var_updates.accumulate_mean_(popxl.variable(X), w, popxl.constant(3.0)),
            var_updates.accumulate_moving_average_square_(popxl.variable(X), w, 0.75),
            var_updates.sparse_accumulate_(popxl.variable(X), w, rows, axis=1, f=half),
        ]

    scattered = X.copy()
    np.add.at(scattered.T, [2, 0, 2], W.T / 2)
    check(build, (3 * X + W) / 4, 0.75 * X + 0.25 * W**2, scattered)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("adam", [0.9177105, -2.1422595]),
        ("no bias", [0.8226290, -2.6262148]),
        ("adamax", [0.9100475, -2.1197867]),
        ("lamb", [0.9593163, -2.1503856]),
    ],
)
def test_two_steps_of_the_adam_family(mode, expected):
    def build(ir):
        w, m, v, t = (popxl.variable(each) for each in ([1.0, -2], [0.0, 0], [0.0, 0], 0.0))
        for g in map(popxl.constant, ([0.5, 1], [-1, 0.25])):
            var_updates.accumulate_moving_average_(m, g, 0.9)
            if mode == "adamax":
                var_updates.copy_var_update_(v, ops.maximum(v * 0.999, ops.abs(g)))
                u = var_updates.adamax_updater(m, v, w, t, 0.1, epsilon=1e-6)
            else:
                var_updates.accumulate_moving_average_square_(v, g, 0.999)
                step = None if mode == "no bias" else t
                u = var_updates.adam_updater(m, v, w, step, 0.1, 0.9, 0.999, 1e-6)
            norms = (ops.lamb_square(w), ops.lamb_square(u)) if mode == "lamb" else (None, None)
            updated = var_updates.adam_var_update(w, u, *norms, 0.1, 1.0)
        return [updated]

    check(build, expected)


def test_updaters_name_what_is_missing():
    with popxl.Ir().main_graph:
        t = popxl.variable(1.0)
        with pytest.raises(ValueError, match="pass `weight`"):
            var_updates.adam_updater(t, t, weight_decay=0.1)
        with pytest.raises(ValueError, match="pass beta1 and beta2"):
            var_updates.lamb_updater(t, t, time_step=t, beta1=0.9)
        with pytest.raises(ValueError, match="pass a time_step"):
            var_updates.adamax_updater(t, t)


def test_groupings_by_assignment():
    ir = popxl.Ir(4)
    assert ir.replica_grouping_from_assignments([0, 1, 0, 1]) == ir.replica_grouping(stride=2)
    assert ir.replica_grouping(stride=4, group_size=1).stride == 1
    assert ir.replica_grouping_from_assignments([0, 1, 1, 0]).transpose().assignment == [0, 0, 1, 1]
    irregular = popxl.Ir(8).replica_grouping_from_assignments([0, 0, 1, 1, 0, 0, 1, 1])
    assert irregular.const_rg.assignment == [0, 0, 1, 1, 2, 2, 3, 3]
    for wrong in ([0, 1], [1, 1, 0, 0], [0, 0, 0, 1]):
        with pytest.raises(ValueError, match="must"):
            ir.replica_grouping_from_assignments(wrong)


def test_an_irregular_grouping_serves_variables_alone():
    def build(ir):
        grouping = ir.replica_grouping_from_assignments([0, 1, 1, 0])
        values = popxl.variable([5.0, 7.0], replica_grouping=grouping)
        with pytest.raises(NotImplementedError):
            collectives.replicated_all_reduce(values, group=grouping)
        return [values * 2]

    check(build, [10, 14, 14, 10], replicas=4)
