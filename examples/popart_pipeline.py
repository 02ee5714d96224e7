"""A model file, pipelined over three IPUs with PopART.

python examples/popart_pipeline.py                              # on threads
ipuemu launch --ipus 3 -- python examples/popart_pipeline.py    # on MPI ranks
"""

from pathlib import Path

import numpy as np

import popart

DIGITS = Path(__file__).parent / "digits"
BATCHES, BATCH_SIZE = 12, 30

builder = popart.Builder(str(DIGITS / "model.onnx"))
images = builder.getInputTensorIds()[0]
digits = builder.getOutputTensorIds()[0]

shapes = popart.InputShapeInfo()
shapes.add(images, popart.TensorInfo("FLOAT", [BATCH_SIZE, 1, 8, 8]))

options = popart.SessionOptions()
options.virtualGraphMode = popart.VirtualGraphMode.Auto
options.enablePipelining = True
options.instrumentWithHardwareCycleCounter = True

with popart.DeviceManager().acquireAvailableDevice(3) as device:
    session = popart.InferenceSession(
        fnModel=builder.getModelProto(),
        dataFlow=popart.DataFlow(BATCHES, {digits: popart.AnchorReturnType("All")}),
        deviceInfo=device,
        inputShapeInfo=shapes,
        userOptions=options,
    )
    session.prepareDevice()
    anchors = session.initAnchorArrays()
    pixels = np.load(DIGITS / "images.npy").reshape(BATCHES, BATCH_SIZE, 1, 8, 8)
    session.run(popart.PyStepIO({images: pixels}, anchors))

labels = np.loadtxt(DIGITS / "labels.txt")
right = np.count_nonzero(anchors[digits].ravel() == labels)
print(f"{right} of {labels.size} digits are right, in {session.getCycleCount():,} cycles")
print(session.getSummaryReport())
