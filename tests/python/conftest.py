"""Fixtures that run a PopART builder's model, or a PopXL function, for one step."""

import os

import numpy as np
import pytest

import popart
import popxl
import popxl.ops as ops


@pytest.fixture
def transport():
    return os.environ.get("IPUEMU_TEST_TRANSPORT", "threads")


@pytest.fixture
def random():
    """Gives float32 arrays of a shape."""
    generator = np.random.default_rng(7)
    return lambda *shape: generator.normal(size=shape).astype(np.float32)


@pytest.fixture
def open_session():
    """Keywords that are not its own are session options."""

    def open(builder, anchors, *, ipus=1, batches=1, patterns=None, device=None, **options):
        return popart.InferenceSession(
            fnModel=builder.getModelProto(),
            dataFlow=popart.DataFlow(batches, anchors),
            deviceInfo=popart.DeviceManager().createIpuModelDevice(
                {"numIPUs": ipus, **(device or {})}
            ),
            patterns=patterns,
            userOptions=popart.SessionOptions(**options),
        )

    return open


@pytest.fixture
def step():
    def run(session, inputs):
        anchors = session.initAnchorArrays()
        session.prepareDevice()
        session.run(popart.PyStepIO(inputs, anchors))
        return anchors

    return run


@pytest.fixture
def run_popxl():
    """Streams the arrays to `function`, and gives what it returns, as a list of arrays."""

    def run(function, *arrays, replicas=1):
        ir = popxl.Ir(replication=replicas)
        with ir.main_graph:
            skipped = int(replicas > 1)
            sources = [popxl.h2d_stream(a.shape[skipped:], popxl.dtype.as_dtype(a)) for a in arrays]
            results = function(*map(ops.host_load, sources))
            sinks = []
            for tensor in [results] if isinstance(results, popxl.Tensor) else results:
                sinks.append(popxl.d2h_stream(**tensor.spec))
                ops.host_store(sinks[-1], tensor)
        with popxl.Session(ir, "ipu_model") as session:
            outputs = session.run(dict(zip(sources, arrays, strict=True)))
        return [outputs[sink] for sink in sinks]

    return run
