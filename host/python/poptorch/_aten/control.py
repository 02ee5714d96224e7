"""The markers: losses, hints, scopes, loops, branches, and the library's operators by name."""

from collections.abc import Sequence

import torch

from .._graph import Graph, Result, Value, handles, numpy_dtype

_CHECKPOINT_MARK = {"__recompute_output_in_backward_pass": 1}


@handles("poptorch::loss")
def loss(g: Graph, x: Value) -> Result:
    return x


@handles("poptorch::detach")
def detach(g: Graph, x: Value) -> Result:
    return g.op("Detach", x)


@handles("poptorch::regraft")
def regraft(g: Graph, x: Value, old: Value) -> Result:
    """Adds a zero that depends on `old`, wherever that is finite."""
    zero = g.op("Sub", old, g.op("Detach", old))
    return g.op("Add", g.op("Detach", x), g.op("Where", g.op("IsNaN", zero), g.typed(0), zero))


@handles("poptorch::checkpoint")
def checkpoint(g: Graph, x: Value) -> Result:
    return g.op("Identity", x, **_CHECKPOINT_MARK, __exclude_patterns=["PostNRepl"])


@handles("poptorch::memory")
def memory(g: Graph, x: Value, proportion: float) -> Result:
    if x.name in g.products:
        g.annotate(g.products[x.name], "__available_memory", float(proportion))
    return x


@handles("poptorch::serial")
def serial(g: Graph, x: Value, mode: str, factor: int, keep_precision: bool) -> Result:
    settings = {"mode": mode, "factor": factor, "precision": keep_precision}
    for name, value in settings.items() if x.name in g.products else ():
        g.annotate(g.products[x.name], f"__serialize_matmul_{name}", value)
    return x


@handles("poptorch::scope")
def scope(g: Graph, note: int) -> Result:
    g.enter_scope(g.notes[note])
    return ()


@handles("poptorch::end_scope")
def end_scope(g: Graph) -> Result:
    g.scopes.pop()
    return ()


@handles("poptorch::native")
def native(g: Graph, inputs: Sequence[Value], note: int) -> Result:
    op, attributes = g.notes[note]
    results = g.ops(op, len(g.example), *inputs, **attributes)
    return [g.checked(name, example) for name, example in zip(results, g.example, strict=True)]


@handles("poptorch::loop")
def loop(g: Graph, x: Sequence[Value]) -> Result:
    g.open_subgraph("body", x)
    g.builder.input("iteration", numpy_dtype(torch.int64), ())
    g.builder.input("goes_on", numpy_dtype(torch.bool), ())
    return [g.builder.input("carried", numpy_dtype(each.dtype), each.shape) for each in x]


@handles("poptorch::end_loop")
def end_loop(g: Graph, x: Sequence[Value], count: int) -> Result:
    body, initial = g.close_subgraph([g.typed(True, torch.bool), *x])
    return g.ops("Loop", len(x), g.ints(count), None, *initial, body=body)


@handles("poptorch::then")
def then(g: Graph, x: Value) -> Result:
    g.open_subgraph("then", g.reshape(g.typed(x, torch.bool), ()))
    return ()


@handles("poptorch::otherwise")
def otherwise(g: Graph, x: Sequence[Value]) -> Result:
    g.open_subgraph("else", g.close_subgraph(x))
    return ()


@handles("poptorch::end_cond")
def end_cond(g: Graph, x: Sequence[Value]) -> Result:
    else_branch, (then_branch, truth) = g.close_subgraph(x)
    return g.ops("If", len(x), truth, then_branch=then_branch, else_branch=else_branch)
