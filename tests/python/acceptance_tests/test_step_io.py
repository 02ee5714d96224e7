"""Buffers and callbacks, on a default device and on one that is acquired."""

import numpy as np
import pytest

import popart

EXPECTED = [[1, 3, 5, 7, 9], [2, 4, 6, 8, 10]]


def default_device():
    return popart.DeviceManager().createIpuModelDevice({})


def acquired_device():
    manager = popart.DeviceManager()
    assert manager.enumerateDevices(numIpus=1)
    device = manager.acquireAvailableDevice(
        numIpus=1,
        tilesPerIpu=1216,
        pattern=popart.SyncPattern.Full,
        connectionType=popart.DeviceConnectionType.OnDemand,
        selectionCriterion=popart.DeviceSelectionCriterion.Random,
    )
    assert (device.numIpus, device.tilesPerIPU) == (1, 1216)
    return device


@pytest.fixture(params=[default_device, acquired_device])
def program(request):
    builder = popart.Builder()
    table = builder.aiOnnx.constant(np.arange(1, 11, dtype=np.int32).reshape(5, 2), "table")
    x = builder.addInputTensor(popart.TensorInfo("INT32", [2, 5]))
    out = builder.aiOnnx.add([builder.aiOnnx.transpose([table]), x])
    builder.addOutputTensor(out)
    with request.param() as device:
        session = popart.InferenceSession(
            builder.getModelProto(),
            popart.DataFlow(1, {out: popart.AnchorReturnType("All")}),
            device,
            patterns=popart.Patterns(["PostNRepl"]).enableRuntimeAsserts(False),
        )
        session.prepareDevice()
        yield session, x, out


def test_d1_d2_buffers(program):
    session, x, out = program
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({x: np.zeros((2, 5), np.int32)}, anchors))
    assert anchors[out].tolist() == EXPECTED


def test_d3_d4_callbacks(program):
    session, x, out = program
    result = np.zeros((2, 5), np.int32)
    events = {x: [], out: []}

    def give(name, prefetch):
        assert isinstance(prefetch, bool)
        events[name].append("request")
        return np.zeros((2, 5), np.int32)

    def take(name):
        events[name].append("request")
        return result

    def complete(name):
        events[name].append("complete")

    session.run(popart.PyStepIOCallback(give, complete, take, complete))
    assert events == {x: ["request", "complete"], out: ["request", "complete"]}
    assert result.tolist() == EXPECTED
