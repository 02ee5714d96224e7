"""Uses of ATen operators, by family.

A case is a function whose arguments' names say what they hold. A letter gives the kind, and the
digits after it the shape, so that `x23` is a float tensor of shape [2, 3]. A suffix tells twins
apart.

  x: normal     p: positive    u: within (-0.9, 0.9)     i: indices below 3    n: whole, not 0
  b: booleans   h: float16     c: normal, without a gradient
"""

import math

import torch
from torch.nn import functional as nn
from torch.utils.checkpoint import checkpoint

import poptorch

UNARY = "abs neg exp sin cos atan sinh cosh tanh asinh erf sigmoid relu sign expm1 floor ceil"
UNARY += " round trunc"
ACTIVATIONS = "hardswish selu mish relu6 gelu silu hardsigmoid leaky_relu elu softplus logsigmoid"
ACTIVATIONS += " rrelu"


def each(module, names, x):
    return [getattr(module, name)(x) for name in names.split()]


def overwritten(x, where, values):
    x = x.clone()
    x[where] = values
    return x


def without_gradient(x):
    with torch.no_grad():
        scale = x * 2
    return scale * x


def in_inference_mode(x):
    with torch.inference_mode():
        scale = x * 2
    return scale.clone() * x


def written_unseen(x):
    """The gradient knows nothing of these writes."""
    first, second, third = x + 1, x + 2, x + 3
    with torch.no_grad():
        first[0].clamp_(max=1)
        second *= 2
    second += x
    third.data[1] *= 3
    return first, second, third


def clipped(weight, x):
    weight.data = weight.data.clamp(-0.5, 0.5)
    return weight * x


def rnn(op, x, state, weights, *, layers=1, both=False, first=False):
    return op(x, state, weights, True, layers, 0.0, False, both, first)


def scaled(x):
    x *= 2
    return x


def ctc(x, labels, **settings):
    lengths = (torch.tensor([6, 5]), torch.tensor([2, 3]))
    return nn.ctc_loss(x.log_softmax(2), labels + 1, *lengths, **settings)


def scoped(x, weights):
    with poptorch.NameScope("pair"), poptorch.MultiConv().availableMemoryProportions([0.2, 0.4]):
        return nn.conv1d(x, weights) + nn.conv1d(-x, weights).relu()


CASES = {
    "unary": [
        lambda x23: each(torch, UNARY, x23 * 2),
        lambda p23: each(torch, "log sqrt reciprocal log1p rsqrt log2 log10", p23),
        lambda u23: [*each(torch, "tan asin acos atanh", u23), torch.acosh(u23 + 2)],
        lambda x45: each(nn, ACTIVATIONS, x45 * 3),
        lambda x45: [nn.gelu(x45, approximate="tanh"), nn.elu(x45, 0.3), nn.softplus(x45, 2, 1)],
        lambda x45: [nn.hardtanh(x45, -0.5, 0.25), x45.clamp(min=0.1), x45.clamp(-0.3, 0.4)],
        lambda n23: [n23.floor(), n23.trunc(), n23.sqrt().isnan(), (1 / (n23 - 1)).isinf()],
    ],
    "binary": [
        lambda x23, x3: [x23 * x3, x23.add(x3, alpha=2), x23.sub(x3, alpha=0.5), 1 - x23],
        lambda x23, x3: [x23.maximum(x3), x23.minimum(x3), x23.max(x3), x23.min(x3), x23.atan2(x3)],
        lambda x23, p3: [x23 / p3, x23.div(p3, rounding_mode="trunc"), p3**x23, x23**3],
        lambda x23, c3: [x23 % c3, x23.fmod(c3), 2**x23, c3 // 0.3],
        lambda n45, n5: [n45 / n5, n45 // n5, n45 % n5, n45.fmod(n5), n45 * 0.5, n45 & n5, ~n45],
        lambda n45, n5: [n45 == n5, n45 != n5, n45 < 1.5, n45 <= n5, n45 > n5, n45 >= 1, n45 | 2],
        lambda n45, i5: [n45 << i5, n45 >> i5, n45 << 2, n45 >> 1],
        lambda b45, b5: [b45 & b5, b45 | b5, b45 ^ b5, ~b45, b45 + b5, b45 * b5, b45 == b5],
        lambda b23, x23, x3: [torch.where(b23, x23, x3), x23.masked_fill(b23, -2.0)],
        lambda h23, x3: [h23 * x3, h23 * 0.1, h23.float(), x3.half(), x3.bfloat16(), x3.long()],
    ],
    "gradients": [
        lambda x23: [x23 * x23.detach(), x23 * x23.data],
        lambda x23: [without_gradient(x23), in_inference_mode(x23)],
        lambda x23: written_unseen(x23),
        lambda x23, x3: clipped(x23, x3),
        lambda x43, i2: nn.embedding(i2, x43, max_norm=0.5),
        lambda x23: [checkpoint(torch.sin, x23, use_reentrant=way) for way in (False, True)],
    ],
    "shapes": [
        lambda x234: [x234.view(6, 4), x234.mT.reshape(-1), x234.permute(2, 0, 1), x234[0].t()],
        lambda x34, x14: [x34.diff(2, 0, x14), x34.flatten(), x34.unflatten(1, (2, 2))],
        lambda x213: [x213.squeeze(), x213.unsqueeze(-1), x213.expand(4, 2, 5, 3)],
        lambda x57: [x57[1:-1, ::2], x57[-1], x57[:, 9:], *x57.split(3, 1), *x57.split([1, 4])],
        lambda x23, x13: [torch.cat([x23, x13]), torch.stack([x23, x23]), x23.repeat(2, 1, 2)],
        lambda x45: [x45.flip(0, 1), x45.tril(-1), x45.triu(1), x45.roll(2, 1), x45.diagonal(1)],
        lambda x1245: [
            nn.pad(x1245, (1, 2, 0, 1), m) for m in ("reflect", "replicate", "circular")
        ],
        lambda x45: [nn.pad(x45, (1, -2), value=3.0), x45.unfold(1, 3, 2)],
        lambda x23: [x23 + torch.full((3,), 2.5), x23 + torch.ones_like(x23), x23.new_zeros(2)],
        lambda x3: [
            x3 * torch.arange(1, 7, 2),
            x3 + torch.tensor([1.0, 2, 3]),
            x3.clone().fill_(2),
        ],
        lambda c3: [
            c3.view(torch.int32),
            c3 + torch.scalar_tensor(2.0),
            c3.new_empty_strided((3,), (1,)).copy_(c3),
        ],
    ],
    "indexing": [
        lambda x34, i25: [nn.embedding(i25, x34), nn.embedding(i25, x34, padding_idx=1)],
        lambda x34, i5, i32: [x34.index_select(1, i5), x34.gather(1, i32), x34[:, i32]],
        lambda x343, i2, i21: [x343[i2, :, i21], x343[:, i2, i21], x343[i2, i2 - 3]],
        lambda x34, x32, i32: [x34.scatter_add(1, i32, x32), x34.scatter(1, i32, 2.0)],
        lambda x34, x31, i31: [x34.scatter(1, i31, x31), x34.scatter_reduce(1, i31, x31, "sum")],
        lambda x45, x5: [overwritten(x45, 1, x5), overwritten(x45, slice(1, 3), x5)],
        lambda x45, x5: [overwritten(x45, slice(0, 4, 2), x5), overwritten(x45, x45 > 0, 0.5)],
        lambda x34, x54, i5: [x34.index_put((i5,), x54, accumulate=True), nn.one_hot(i5, 3)],
        lambda x63, x23, i1: poptorch.dynamic_update(x63, x23, 0, i1, 2),
        lambda x63, i1: poptorch.dynamic_slice(x63, 0, i1, 4, 2),
    ],
    "scatters": [
        lambda x34, x35, i35: [
            x34.scatter_reduce(1, i35, x35, how, include_self=include_self)
            for how in ("sum", "mean", "prod", "amax", "amin")
            for include_self in (False, True)
        ],
        lambda n34, n35, i35: [
            n34.scatter_reduce(1, i35, n35, r, include_self=False) for r in ("mean", "amax")
        ],
        lambda x43, x53, i5: [
            x43.index_reduce(0, i5, x53, r, include_self=False) for r in ("mean", "amin")
        ],
        lambda x34, i7: [
            nn.embedding_bag(i7, x34, torch.tensor([0, 2, 2]), mode=mode, padding_idx=1)
            for mode in ("sum", "mean", "max")
        ],
        lambda x34, i25, x25: [
            nn.embedding_bag(i25, x34, mode="sum", per_sample_weights=x25),
            x34.take(i25),
        ],
        lambda i7, c7: [i7.bincount(minlength=4), torch.bincount(i7, c7, 3)],
        lambda x3: x3.repeat_interleave(torch.tensor([2, 0, 3]), output_size=5),
    ],
    "reductions": [
        lambda x43, x53: [torch.cdist(x43, x53), nn.pdist(x43, 3), *x53.kthvalue(2, 0)],
        lambda x234: [x234.sum(), x234.sum((0, 2)), x234.mean(-1, True), x234.prod(1)],
        lambda x234: [x234.amax(1), x234.amin((0, 1)), x234.max(), x234.logsumexp(2)],
        lambda x234: [*x234.max(1), *x234.min(2, True), x234.argmax(), x234.argmin(0)],
        lambda x234: [x234.var(1), x234.std((0, 2), correction=0), x234.cumsum(1)],
        lambda x234: [x234.norm(p, 1) for p in (0, 1, 2, 3, math.inf)],
        lambda x234: [x234.softmax(1), x234.log_softmax(-1), *x234.topk(2), *x234.sort(1)],
        lambda x25, i7: [*x25.cummax(1), *i7.cummin(0), x25.cumprod(1)],
        lambda x34, c45: [x34.median(), *x34.median(1), c45.sqrt().median(0)[0].isnan()],
        lambda b45, n45: [b45.any(1), b45.all(0), b45.any(), b45.sum(), n45.cumsum(0)],
    ],
    "windows": [
        lambda x2467, x6233, x6: nn.conv2d(x2467, x6233, x6, (2, 1), (1, 2), (1, 2), 2),
        lambda x237, x433: nn.conv1d(x237, x433, padding="same"),
        lambda x37, x433: nn.conv1d(x37, x433),
        lambda x1234, x2332: nn.conv_transpose2d(x1234, x2332, None, 2, 1, 1),
        lambda x12445, x32222: nn.conv3d(x12445, x32222),
        lambda x2367: [nn.max_pool2d(x2367, 3, 2, 1, ceil_mode=True), nn.max_pool1d(x2367[0], 2)],
        lambda x237: [nn.avg_pool1d(x237, 3, 2), nn.adaptive_avg_pool1d(x237, 3)],
        lambda x12445: [nn.max_pool3d(x12445, 2), nn.avg_pool3d(x12445, 2, 1)],
        lambda x12445: [
            nn.adaptive_avg_pool3d(x12445, 2),
            nn.interpolate(x12445, 3, None, "trilinear"),
        ],
        lambda x2357: [
            *nn.adaptive_max_pool2d(x2357, (3, 2), True),
            nn.avg_pool2d(x2357, 3, 2, 1, divisor_override=2),
        ],
        lambda x1234, u1232: nn.grid_sample(x1234, u1232, align_corners=False),
        lambda x2366: nn.max_pool2d(x2366, 2, return_indices=True),
        lambda x2367: [nn.avg_pool2d(x2367, 3, 2, 1, True, padded) for padded in (False, True)],
        lambda x2367: [nn.adaptive_avg_pool2d(x2367, size) for size in (1, (3, 7), (4, 3))],
        lambda x1234: [
            nn.interpolate(x1234, scale_factor=1.7, mode=mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
        ],
        lambda x1234: nn.interpolate(x1234, (5, 3), mode="bilinear", align_corners=True),
    ],
    "layers": [
        lambda x234, x45, x4: [x234 @ x45, x234 @ x4, x4 @ x4, torch.bmm(x234, x234.mT)],
        lambda x23, x43, x4: [nn.linear(x23, x43, x4), x4.addmm(x23, x43.T, beta=2, alpha=3)],
        lambda x234, x4, x4_: [nn.layer_norm(x234, [4], x4, x4_), nn.layer_norm(x234, [3, 4])],
        lambda x243, x4, x3: [nn.group_norm(x243, 2, x4, x4), nn.rms_norm(x243, [3], x3)],
        lambda x435, x3, c3: [
            nn.batch_norm(x435, c3, c3.abs(), x3, x3),
            nn.batch_norm(x435, None, None, x3, training=True),
            nn.instance_norm(x435),
            nn.dropout(x435, training=False),
        ],
        lambda x2434, x2254, x2254_, c35: [
            nn.scaled_dot_product_attention(x2434, x2254, x2254_, mask, 0, causal, enable_gqa=True)
            for mask, causal in ((None, True), (c35, False), (c35 > -0.5, False))
        ],
        lambda x234, x254, b35: nn.scaled_dot_product_attention(x234, x254, x254, b35, scale=0.3),
        lambda x423, x122, x83, x82, x8: rnn(torch.lstm, x423, (x122, x122), [x83, x82, x8, x8]),
        lambda x423, x122, x23, x22, x2: [
            rnn(op, x423, x122, [x23, x22, x2, x2]) for op in (torch.rnn_tanh, torch.rnn_relu)
        ],
        lambda x243, x222, x63, x62, x6: rnn(
            torch.gru, x243, x222, [x63, x62, x6, x6] * 2, both=True, first=True
        ),
    ],
    "losses": [
        lambda x53, i5: [nn.cross_entropy(x53, i5, reduction=r) for r in ("none", "mean", "sum")],
        lambda x53, i5, c3: nn.cross_entropy(
            x53, i5, c3.abs(), ignore_index=1, label_smoothing=0.2
        ),
        lambda x53, c53: nn.cross_entropy(x53, c53.softmax(1), label_smoothing=0.1),
        lambda x624, i23, i5: [ctc(x624, i23), ctc(x624, i5, reduction="none")],
        lambda x234, i24: nn.nll_loss(x234, i24),
        lambda x23, c23: [nn.mse_loss(x23, c23), nn.l1_loss(x23, c23), nn.huber_loss(x23, c23)],
        lambda x23, c23: nn.binary_cross_entropy_with_logits(x23, c23.sigmoid()),
        lambda x23, c23: nn.binary_cross_entropy(x23.sigmoid(), c23.sigmoid()),
        lambda x23, c23: nn.kl_div(x23, c23.softmax(1), reduction="batchmean"),
    ],
    "control": [
        lambda x23, x33: poptorch.for_loop(3, lambda x: (x @ x33).tanh(), [x23]),
        lambda x3, x3_: poptorch.for_loop(200, lambda x, y: (x * 0.99 + y / 9, y.sin()), [x3, x3_]),
        lambda x3: [*poptorch.for_loop(2, scaled, [x3]), x3 + 1],
        lambda x3: poptorch.for_loop(
            3, lambda x: poptorch.cond(x[0] > 0, torch.neg, [x], scaled, [x]), [x3]
        ),
        lambda x3: torch.cond(x3.sum() > 0, torch.sin, torch.cos, (x3,)),
        lambda x125, x322: scoped(x125, x322),
        lambda x23, x3: poptorch.cond(x23.sum() > 0, torch.mul, [x23, x3], torch.sin, [x23]),
        lambda x23, x33: poptorch.set_available_memory(x23 @ x33 + 1, 0.5),
        lambda x23, x33: poptorch.serializedMatMul(
            x23, x33, poptorch.MatMulSerializationMode(1), 3
        ),
        lambda x23: poptorch.recomputationCheckpoint(x23.exp()).sin(),
    ],
}
