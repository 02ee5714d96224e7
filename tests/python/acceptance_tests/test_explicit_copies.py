"""Explicit copies, in PopXL's idiom."""

import pytest

import popart._internal.ir as _ir
import popxl
import popxl.ops as ops


def copies(graph):
    found = [op for op in graph._pb_graph.getOps() if op.opType() == "IpuCopy"]
    assert all(isinstance(op, _ir.op.IpuCopyOp) and isinstance(op, _ir.Op) for op in found)
    return [(op.getSourceIpu(), op.getDestIpu()) for op in found]


def value(tensor):
    with tensor.ir.main_graph:
        stream = popxl.d2h_stream(tensor.shape, tensor.dtype)
        ops.host_store(stream, tensor)
    with popxl.Session(tensor.ir, "ipu_model") as session:
        return session.run()[stream]


@pytest.fixture
def graph():
    with popxl.Ir().main_graph as main:
        yield main


def test_e1_the_source_is_the_producers_ipu(graph):
    v = popxl.variable(1)
    with popxl.ipu(0):
        a = v + 1
        graph.ir._pb_ir.logIr()
    copy = ops.ipu_copy(a, 1)
    assert (len(graph.variables), len(graph.tensors), copies(graph)) == (1, 4, [(0, 1)])
    assert copy.dtype == popxl.int32
    assert value(copy) == 2


def test_e2_a_producer_without_an_ipu(graph):
    v = popxl.variable(1)
    with popxl.ipu(None):
        a = v + 1
    with pytest.raises(ValueError, match="Could not infer the ipu"):
        ops.ipu_copy(a, 1)


def test_e3_a_variable_with_a_source(graph):
    copy = ops.ipu_copy(popxl.variable(1), 1, 0)
    assert (len(graph.variables), len(graph.tensors), copies(graph)) == (1, 2, [(0, 1)])
    assert value(copy) == 1


def test_e4_a_variable_without_a_source(graph):
    with pytest.raises(ValueError, match=r"Could not infer the ipu.*Please specify `source`"):
        ops.ipu_copy(popxl.variable(1), 1)


@pytest.mark.parametrize(("make", "number"), [(popxl.variable, 1), (popxl.constant, 2)])
def test_e5_a_destination_is_the_next_source(graph, make, number):
    back = make(number).copy_to_ipu(1, 0).copy_to_ipu(0)
    assert copies(graph) == [(0, 1), (1, 0)]
    assert value(back) == number
