"""Graphs of several nodes against ONNX Runtime: control flow, and what fusion must not break."""

import numpy as np
import onnx
import onnxruntime
import pytest
from case import normal, save_folder
from command import EXECUTORS, verify

onnxruntime.set_default_logger_severity(3)

# The states trade places, and the scan output reads one before it changes.
SWAPPING_LOOP = """
g (float[3, 5] a, float[3, 5] b) => (float[?, ?] p, float[?, ?] q, float[?, ?, ?] trail)
<int64 n = {COUNT}, bool yes = {1}> {
    p, q, trail = Loop(n, yes, a, b) <body = body (int64 i, bool c, float[3, 5] u, float[3, 5] v)
            => (bool d, float[3, 5] u2, float[3, 5] v2, float[3, 5] seen) {
        d = Identity(c)
        u2 = Identity(v)
        f = Cast <to = 1> (i)
        s = Sin(f)
        m = Mul(s, a)
        v2 = Sub(m, u)
        seen = Neg(u)
    }>
}"""

SCAN = """
g (float[4] h, float[4, COUNT] x, float[4, 4] w) => (float[?] last, float[?, ?] all) {
    last, all = Scan(h, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [1], body = body (float[4] s, float[4] t)
            => (float[4] next, float[4] seen) {
        m = MatMul(s, w)
        a = Add(m, t)
        b = Sigmoid(a)
        next = Identity(b)
        seen = Mul(b, s)
    }>
}"""

BRANCH = """
g (float[2, 3] x, float[2, 3] y) => (float[?, ?] out) <float limit = {LIMIT}> {
    s = ReduceMax <keepdims = 0> (x)
    c = Less(s, limit)
    r = Relu(y)
    t = If(c) <
        then_branch = a () => (float[3, 2] u) { u = Transpose(r) },
        else_branch = b () => (float[3, 2] v) <int64[2] k = {3, 2}> {
            e = Add(x, r)
            v = Reshape(e, k)
        }>
    out = Neg(t)
}"""

GRAPHS = {
    "unrolled loop": SWAPPING_LOOP.replace("COUNT", "5"),
    "rolled loop": SWAPPING_LOOP.replace("COUNT", "401"),
    "unrolled scan": SCAN.replace("COUNT", "3"),
    "rolled scan": SCAN.replace("COUNT", "400"),
    "then branch": BRANCH.replace("LIMIT", "100"),
    "else branch": BRANCH.replace("LIMIT", "-100"),
    "while loop with a branch": """
g (float[6] x) => (float[?] y) <int64 n = {1000}, bool yes = {1}, float limit = {300}> {
    y = Loop(n, yes, x) <body = body (int64 i, bool c, float[6] u) => (bool d, float[6] v)
            <int64 two = {2}, int64 zero = {0}> {
        r = Mod(i, two)
        even = Equal(r, zero)
        v = If(even) <then_branch = a () => (float[6] p) { p = Add(u, u) },
                      else_branch = b () => (float[6] q) { q = Add(u, x) }>
        s = ReduceL1 <keepdims = 0> (v)
        d = Less(s, limit)
    }>
}""",
    "loop with a computed count": """
g (float[9] x) => (float[?] y) <bool yes = {1}> {
    n = ArgMax <keepdims = 0> (x)
    y = Loop(n, yes, x) <body = body (int64 i, bool c, float[9] u) => (bool d, float[9] v) {
        d = Identity(c)
        g = Gather(x, i)
        v = Add(u, g)
    }>
}""",
    "growing state": """
g (float[2] x) => (float[?] y) <int64 n = {3}, bool yes = {1}> {
    y = Loop(n, yes, x) <body = body (int64 i, bool c, float[?] u) => (bool d, float[?] v) {
        d = Identity(c)
        e = Exp(x)
        v = Concat <axis = 0> (e, u)
    }>
}""",
    "one product read in two orders": """
g (float[20, 20] x, float[20, 20] w) => (float[?, ?] y) {
    m = MatMul(x, w)
    t = Transpose(m)
    y = Sub(m, t)
}""",
    "epilogue through views": """
g (float[2, 6, 8] x, float[8, 12] w, float[2, 3, 6, 4] e) => (float[?, ?, ?, ?] y)
<int64[4] k = {2, 6, 3, 4}> {
    m = MatMul(x, w)
    r = Reshape(m, k)
    t = Transpose <perm = [0, 2, 1, 3]> (r)
    s = Sigmoid(t)
    p = Mul(t, s)
    y = Add(p, e)
}""",
    "convolutions joined and reused": """
g (float[1, 4, 7, 7] x, float[5, 4, 3, 3] v, float[3, 4, 1, 1] w)
        => (float[?, ?, ?, ?] y, float[?, ?, ?, ?] b) {
    a = Conv <pads = [1, 1, 1, 1]> (x, v)
    r = Relu(a)
    b = Conv(x, w)
    j = Concat <axis = 1> (r, b, x, r)
    y = MaxPool <kernel_shape = [2, 2]> (j)
}""",
    "a chain longer than one expression": "g (float[50] x0, float[50] z) => (float[?] x90) {"
    + "\n".join(f"x{i + 1} = {('Add', 'Min', 'Sub')[i % 3]}(x{i}, z)" for i in range(90))
    + "}",
    "rows too long for a tile": """
g (float[200001, 2] x) => (int64[?, ?] first, int64[?, ?] last, float[?, ?] sums, float[?, ?] top,
        int64[?, ?] places, float[?, ?] low, int64[?, ?] low_places, float[?, ?] logs)
<int64 axis = {0}, int64[1] k = {40}> {
    ties = Round(x)
    first = ArgMax <axis = 0> (ties)
    last = ArgMin <axis = 0, select_last_index = 1> (ties)
    sums = CumSum <exclusive = 1> (ties, axis)
    top, places = TopK <axis = 0> (ties, k)
    low, low_places = TopK <axis = 0, largest = 0> (ties, k)
    logs = LogSoftmax <axis = 0> (x)
}""",
    "overlapping slices of a writer": """
g (float[10] x) => (float[?] y) <int64[1] a = {0}, int64[1] b = {1}, int64[1] c = {9},
        int64[1] d = {10}> {
    e = Softmax(x)
    left = Slice(e, a, c)
    right = Slice(e, b, d)
    y = Add(right, left)
}""",
}


def save(text, folder):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + text)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feeds = {arg.name: normal(*arg.shape) for arg in session.get_inputs()}
    outputs = [np.asarray(output) for output in session.run(None, feeds)]
    return save_folder(folder, model, feeds.values(), outputs)


@pytest.mark.parametrize("ipus", [1, 3])
@pytest.mark.parametrize("executor", EXECUTORS)
def test_graphs_match_onnx_runtime(executor, ipus, tmp_path):
    names = {save(text, tmp_path / str(i)): name for i, (name, text) in enumerate(GRAPHS.items())}
    options = "--exec", executor, "--ipus", ipus, "--tiles", 64, "--rtol", 1e-4, "--atol", 1e-4
    failures = {
        names[folder]: verdict["message"]
        for folder, verdict in verify(list(names), *options).items()
        if verdict["status"] != "passed"
    }
    assert not failures
