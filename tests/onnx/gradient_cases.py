"""What test_gradients.py differentiates, besides the cases of test_differential.py."""

from itertools import product

import numpy as np
from case import GRAPHCORE, Case, integers, normal, uniform
from onnx import TensorProto, parser
from test_onnxruntime_operators import attention_cases, fused_cases, group_query_cases

# Each operator without a case says here why. One of another domain is "<domain>.<name>".
REASONS = {
    "its results are integers or truths": """
        And ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor ConvInteger Equal
        Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual MatMulInteger Multinomial NonZero Not
        OptionalHasElement Or QLinearConv QLinearMatMul QuantizeLinear SequenceLength Shape Size Xor
        ai.graphcore.BitwiseAnd ai.graphcore.BitwiseNot ai.graphcore.BitwiseOr
        ai.graphcore.BitwiseXor ai.graphcore.Abort ai.graphcore.ArgMax ai.graphcore.ArgMin
        ai.graphcore.Bucketize ai.graphcore.Histogram""",
    "it reads no value of a float that can vary": """
        BlackmanWindow Constant ConstantOfShape EyeLike HammingWindow HannWindow MelWeightMatrix
        RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range SequenceEmpty
        TfIdfVectorizer ai.graphcore.Init ai.graphcore.ModifyRandomSeed ai.graphcore.SeededNormal
        ai.graphcore.SeededUniform""",
    "its result is a choice, which has no slope": """
        Bernoulli BitCast Hardmax ai.graphcore.CtcBeamSearchDecoder ai.graphcore.NearbyInt
        ai.graphcore.Round""",
    "it overwrites a variable": "ai.graphcore.CopyVarUpdate",
    "it works on 8-bit floats, for inference": """
        ai.graphcore.CastThenPow2Scale ai.graphcore.ConvPow2Scaled
        ai.graphcore.ConvTransposePow2Scaled ai.graphcore.MatMulPow2Scaled
        ai.graphcore.Pow2ScaleThenCast""",
    "it is defined on float32 alone, and quantises": "DynamicQuantizeLinear",
    "it works on quantised values, for inference": """
        com.microsoft.DequantizeLinear com.microsoft.DynamicQuantizeMatMul
        com.microsoft.GatherBlockQuantized com.microsoft.MatMulIntegerToFloat
        com.microsoft.MatMulNBits com.microsoft.QAttention com.microsoft.QEmbedLayerNormalization
        com.microsoft.QGemm com.microsoft.QLinearAdd com.microsoft.QLinearAveragePool
        com.microsoft.QLinearConcat com.microsoft.QLinearConv
        com.microsoft.QLinearGlobalAveragePool com.microsoft.QLinearLeakyRelu
        com.microsoft.QLinearMul com.microsoft.QLinearReduceMean com.microsoft.QLinearSigmoid
        com.microsoft.QLinearSoftmax com.microsoft.QLinearWhere com.microsoft.QuantizeLinear""",
    "it moves data to or from streaming memory, in explicit mode": """
        ai.graphcore.RemoteBuffer ai.graphcore.RemoteLoad ai.graphcore.RemoteStore
        ai.graphcore.RemoteVariable""",
    "it stops gradients, as test_gradients.py checks": "ai.graphcore.Detach",
    "test_gradients.py holds its gradient to its own mask": "Dropout",
    "popxl_tests/test_random.py holds its gradient to its own mask": "ai.graphcore.SeededDropout",
    "popxl_tests/test_training.py checks it": """
        ai.graphcore.ReplicatedAllGather ai.graphcore.ReplicatedAllReduce
        ai.graphcore.ReplicatedReduceScatter ai.graphcore.StraightThrough""",
}


def elementwise():
    x = normal(2, 5)
    for op in ["Asinh", "Atan", "Cos", "Cosh", "Floor", "Neg", "Reciprocal", "Sin", "Tan"]:
        yield Case(op, 13, x)
    for op in ("Acos", "Asin", "Atanh"):
        yield Case(op, 13, uniform(-0.9, 0.9, 7))
    for op in ("Acosh", "Log", "Sqrt"):
        yield Case(op, 13, uniform(1.1, 4, 7))
    for op in ("Softplus", "Mish", "HardSwish"):
        yield Case(op, 20, np.float32([-4, -1, 0, 2, 4]))
    yield Case("Gelu", 20, x * 2, approximate="tanh")
    yield Case("Swish", 24, x, alpha=0.7)
    yield Case("Pow", 15, abs(x) + 0.5, normal(5))
    yield Case("Mod", 13, x * 5, uniform(-2, -1, 2, 5), fmod=1)
    yield Case("Where", 16, x > 0, x, normal(5))
    yield Case("CastLike", 15, x, np.zeros(1, np.float64))
    yield Case("Clip", 13, x, np.array(-0.3, np.float32), np.array(0.4, np.float32))
    yield Case("Identity", 13, x)
    yield Case("Nop", GRAPHCORE, x)
    yield Case("WideMatMul", GRAPHCORE, normal(2, 3), normal(3, 4))


def movements():
    x = normal(3, 4, 2)
    yield Case("Transpose", 13, x, perm=[1, 2, 0])
    yield Case("Pad", 18, x, [1, 2, 0, 3], normal(), [0, 1])
    yield Case("CenterCropPad", 18, x, [5, 2], axes=[0, 1])
    rows = np.array([[[2, 0]], [[1, 1]]])
    yield Case("Scatter", 9, x, rows, normal(2, 1, 2))
    yield Case("ScatterND", 16, x, np.array([[2], [0]]), normal(2, 4, 2))
    yield Case("TensorScatter", 24, x, normal(3, 2, 2), np.array([0, 2, 1]))
    places = np.array([[[0, 3, 4]]])
    yield Case("MaxUnpool", 11, normal(1, 1, 3), places, kernel_shape=[2], strides=[2])
    yield Case("DepthToSpace", GRAPHCORE, normal(1, 8, 2, 1), blocksize=2)
    yield Case("Resize", GRAPHCORE, x, None, [1.0, 2.0, 1.5])
    yield Case("AffineGrid", 20, normal(2, 2, 3), [2, 1, 3, 4])
    yield Case("LRN", 13, normal(1, 12, 2), size=11, alpha=0.5)


def products_with_zeros():
    x = uniform(0.5, 2, 3, 5) * np.float32([[1, 1, 1, 1, 1], [1, 0, 1, 1, 1], [0, 1, 1, 0, 1]])
    yield Case("ReduceProd", 18, x, [1])
    for exclusive, reverse in product((0, 1), (0, 1)):
        yield Case("CumProd", 26, x, 1, exclusive=exclusive, reverse=reverse)
    yield Case("ScatterElements", 18, x, integers(0, 3, 3, 5), x[::-1].copy(), reduction="mul")


def windows():
    for size, pads, dilation in [(3, 1, 1), (1, 0, 1), (2, 0, 2)]:
        options = {"pads": [pads] * 4, "dilations": [dilation, 1]}
        yield Case("Conv", 11, normal(2, 16, 24, 25), normal(3, 16, size, size), **options)
        yield Case("Conv", 11, normal(2, 32, 24, 25), normal(4, 16, size, size), group=2, **options)
        for stride in (1, 2):
            options |= {"group": 19, "strides": [stride] * 2}
            yield Case("Conv", 11, normal(2, 19, 7, 6), normal(19, 1, size, size), **options)
    yield Case("Conv", 11, normal(1, 3, 9, 8), normal(5, 3, 4, 4), strides=[4, 4])
    yield Case("Conv", 11, normal(2, 3, 7, 6), normal(5, 3, 1, 1), strides=[2, 2])
    for op, stride in product(("MaxPool", "AveragePool"), (1, 2, 4)):
        options = {"kernel_shape": [3, 3], "strides": [stride] * 2}
        yield Case(op, 19, normal(2, 3, 8, 7), pads=[1] * 4, **options)
        yield Case(op, 19, normal(1, 2, 3, 4), **options)
    inputs = normal(2, 3, 6), normal(3, 1, 4), normal(3), normal(2, 3, 3)
    yield Case("CausalConvWithState", 27, *inputs, activation="silu", outputs=2)


def norms_and_losses():
    for frames in (4, 7):  # unrolled, and as a loop
        labels = np.int32([[1, 1], [2, 3]]), np.int32([frames, 3]), np.int32([2, 1])
        yield Case("Ctc", GRAPHCORE, normal(frames, 2, 4), *labels)
    x, statistics = normal(3, 4, 5) + 2, (normal(4), normal(4), normal(4), uniform(0.5, 2, 4))
    yield Case("BatchNormalization", 15, x, *statistics, training_mode=1, outputs=3)
    yield Case("BatchNormalization", 9, x, *statistics, outputs=5)
    yield Case("BatchNormalization", GRAPHCORE, x[:, :, 0].copy(), *statistics, outputs=5)
    yield Case("LayerNormalization", 17, x, normal(5), stash_type=TensorProto.DOUBLE, outputs=3)
    yield Case("LpNormalization", 11, x, axis=1, p=1)
    yield Case("TopK", 11, x, [2], axis=1, outputs=2)
    labels, weights = integers(0, 4, 3, 5), uniform(0.5, 2, 4)
    for reduction in ("mean", "none"):
        options = {"reduction": reduction, "ignore_index": 1}
        yield Case("NegativeLogLikelihoodLoss", 13, x, labels, weights, **options)
        for outputs in (1, 2):
            yield Case(
                "SoftmaxCrossEntropyLoss", 13, x, labels, weights, outputs=outputs, **options
            )
    yield Case("DequantizeLinear", 19, integers(-9, 9, 3, dtype=np.int8), normal(3), axis=0)


def attention():
    q, k, v = normal(2, 4, 3, 8), normal(2, 2, 5, 8), normal(2, 2, 5, 6)
    yield Case("Attention", 23, q, k, v, None, normal(2, 2, 2, 8), normal(2, 2, 2, 6), outputs=4)
    heads = {"q_num_heads": 2, "kv_num_heads": 2}
    for length in (3, 6):
        q, k, v, decay = (normal(1, length, 6) / 2 for _ in range(4))
        inputs = q, k, v, normal(1, 2, 3, 3), -abs(decay), uniform(0, 1, 1, length, 2)
        yield Case("LinearAttention", 27, *inputs, outputs=2, **heads)


def of_onnx_runtime():
    cases = *fused_cases(), *attention_cases(), *group_query_cases()
    return (case for case in cases if case.op != "QAttention")


class Graph:
    """A graph in ONNX's text, whose inputs are x0, x1, ... and whose outputs are y0, y1, ..."""

    def __init__(self, text, *inputs):
        self.text = text
        self.inputs = inputs

    def cast(self, old, new):
        return Graph(self.text, *(x.astype(new) if x.dtype == old else x for x in self.inputs))

    def feeds(self):
        return {f"x{i}": x for i, x in enumerate(self.inputs)}

    def model(self):
        names = {"float32": "float", "float64": "double"}
        inputs = ", ".join(
            f"{names.get(x.dtype.name, x.dtype.name)}{list(x.shape) if x.ndim else ''} {name}"
            for name, x in self.feeds().items()
        )
        outputs = ", ".join(name for name in ("y0", "y1") if name in self.text)
        head = '<ir_version: 9, opset_import: ["" : 18, "ai.graphcore" : 1]>'
        return parser.parse_model(f"{head} g ({inputs}) => ({outputs}) {{ {self.text} }}")

    def __repr__(self):
        return " ".join(self.text.split())


BRANCHES = """If (CONDITION) <
    then_branch = a () => (p) { square = Mul(VALUE, VALUE)  p = Tanh(square) },
    else_branch = b () => (q) { q = Mul(VALUE, x1) }>"""


def branches(condition, value):
    return BRANCHES.replace("CONDITION", condition).replace("VALUE", value)


CALL = Graph(
    """y0 = ai.graphcore.Call(x0) <callee = f (a) => (c) { b = MatMul(a, x1)  c = Sin(b) }>""",
    *normal(2, 3, 3),
)


def control_flow():
    x, w = normal(2, 3), normal(3)
    yield CALL
    yield Graph(
        """y0 = ai.graphcore.PackedDataBlock(x0, x2, x3, x2, x3) <maxSequenceLengths = [3],
            resultSize = 7, callbackBatchSize = 2, callback = f (a) => (c) {
                b = Mul(a, x1)  c = Softmax <axis = 1> (b) }>""",
        *(normal(7, 3), w, np.array([0, 2, 3, 6]), np.array([2, 1, 3, 1])),
    )
    for truth in (False, True):
        yield Graph(f"y0 = {branches('x2', 'x0')}", x, w, np.array(truth))
    # The long ones stay loops, and the short ones are unrolled.
    for count in (0, 3, 700):
        yield Graph(
            f"""n = Constant <value_int = {count}> ()
            y0, other, y1 = Loop(n, "", x0, x2) <body = b (int64 i, bool c, u, v) => (c, v, s, t) {{
                t = Mul(u, x1)
                s = Sin(t)
            }}>""",
            *(x, 1 + w / 9, normal(2, 3)),
        )
    for count in (4, 700):
        yield Graph(
            """y0, y1 = Scan(x0, x2) <num_scan_inputs = 1, scan_input_directions = [1],
                body = b (h, item) => (next, product) {
                    product = MatMul(h, x1)
                    sum = Add(product, item)
                    next = Tanh(sum)
                }>""",
            *(x, normal(3, 3) / 3, normal(count, 3)),
        )
    yield Graph(
        f"""last, y0 = Scan(x0, x2, x3) <num_scan_inputs = 2, body = b (h, item, c) => (h, out) {{
            sum = Add(h, item)
            out = {branches("c", "sum")}
        }}>""",
        *(x, w, normal(700, 3), normal(700) > 0),
    )
    yield Graph(
        """y0 = Scan(x0, x1) <num_scan_inputs = 1, body = outer (h, item) => (next) {
            next = Scan(h, x2) <num_scan_inputs = 1, body = inner (s, step) => (t) {
                a = Mul(step, item)  b = Sin(s)  c = Mul(a, b)  t = Add(s, c)
                d = Neg(t)  e = Neg(d)  f = Neg(e)  g = Neg(f)  j = Neg(g)  k = Neg(j)
            }>
            l = Neg(h)  m = Neg(l)  n = Neg(m)  o = Neg(n)  p = Neg(o)  q = Neg(p)  r = Neg(q)
        }>""",
        *(normal(1), normal(230) / 20, normal(190) / 20),
    )


def sequences():
    yield Graph(
        """one = Constant <value_int = 1> ()
        pair = SequenceConstruct(x0, x1)
        more = SequenceInsert(pair, x0)
        fewer = SequenceErase(more, one)
        mapped = SequenceMap(fewer) <body = b (item) => (out) { out = Sin(item) }>
        y0 = ConcatFromSequence <axis = 0> (mapped)
        rows = SplitToSequence(x1)
        row = SequenceAt(rows, one)
        maybe = Optional(row)
        y1 = OptionalGetElement(maybe)""",
        *normal(2, 2, 3),
    )


FAMILIES = [
    elementwise,
    movements,
    products_with_zeros,
    windows,
    norms_and_losses,
    attention,
    of_onnx_runtime,
    control_flow,
    sequences,
]
