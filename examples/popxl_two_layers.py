"""A network of two layers on two IPUs with PopXL: streams, a called subgraph and `ipu_copy`.

python examples/popxl_two_layers.py                              # on threads
ipuemu launch --ipus 2 -- python examples/popxl_two_layers.py    # on MPI ranks
"""

import numpy as np

import popxl
import popxl.ops as ops


class Linear(popxl.Module):
    def build(self, x: popxl.Tensor, features: int) -> popxl.Tensor:
        self.weight = popxl.graph_input((x.shape[-1], features), x.dtype, "weight")
        self.bias = popxl.graph_input((features,), x.dtype, "bias")
        return x @ self.weight + self.bias


def linear(x: popxl.Tensor, weight: popxl.Tensor, bias: popxl.Tensor) -> popxl.Tensor:
    layer = Linear()
    graph = x.ir.create_graph(layer, x, features=weight.shape[1])
    (y,) = ops.call(graph, x, inputs_dict={layer.weight: weight, layer.bias: bias})
    return y


random = np.random.default_rng(0)
batch, w0, b0, w1, b1 = (
    random.normal(size=shape).astype(np.float32)
    for shape in [(4, 16), (16, 32), (32,), (32, 10), (10,)]
)

ir = popxl.Ir()
with ir.main_graph:
    features = popxl.h2d_stream(batch.shape, popxl.float32, name="features")
    with popxl.ipu(0):
        x = ops.host_load(features, "x")
        hidden = ops.relu(linear(x, popxl.variable(w0), popxl.variable(b0)))
    with popxl.ipu(1):
        y = linear(ops.ipu_copy(hidden, 1), popxl.variable(w1), popxl.variable(b1))
        scores = popxl.d2h_stream(y.shape, y.dtype, name="scores")
        ops.host_store(scores, y)

with popxl.Session(ir, "ipu_model") as session:
    outputs = session.run({features: batch})

expected = np.maximum(batch @ w0 + b0, 0) @ w1 + b1
print("classes:", outputs[scores].argmax(-1))
print("largest difference from NumPy:", np.abs(outputs[scores] - expected).max())
