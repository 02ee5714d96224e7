"""What a script sees of executors, options and optimisers."""

import copy
import dataclasses
import os
import subprocess
import sys
from collections import OrderedDict, namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import ipuemu
import poptorch


class Regressor(nn.Module):
    def __init__(self, *middle):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), *middle, nn.Linear(8, 2))

    def forward(self, x, target=None):
        y = self.layers(x)
        return y if target is None else (y, nn.functional.mse_loss(y, target))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(4)


def batch(rows=4):
    return torch.randn(rows, 6), torch.randn(rows, 2)


def step(model, optimizer, x, target):
    optimizer.zero_grad()
    loss = model(x, target)[1]
    loss.backward()
    optimizer.step()
    return loss


def assert_same_state(model, twin):
    assert_close(model.state_dict(), twin.state_dict(), rtol=1e-4, atol=1e-5)


def test_nested_arguments_and_results():
    pair = namedtuple("pair", "left right")

    class Nested(nn.Module):
        def forward(self, both, *, extra, factor=2):
            return {"sum": both.left + both.right[0], "rest": [extra["x"] * factor, None]}

    model, x = Nested(), torch.randn(3)
    arguments, keywords = [pair(x, [x + 1])], {"extra": {"x": x}, "factor": 3}
    executor = poptorch.inferenceModel(model)
    assert_close(executor(*arguments, **keywords), model(*arguments, **keywords))
    with pytest.raises(poptorch.Error, match="Value mismatch for factor"):
        executor(*arguments, extra={"x": x}, factor=4)
    with pytest.raises(poptorch.Error, match=r"Shape mismatch for extra\[x\]"):
        executor(*arguments, extra={"x": x[:2]}, factor=3)


def test_structures_keep_their_classes():
    class Named(OrderedDict):
        pass

    @dataclasses.dataclass(frozen=True)
    class Frozen:
        part: torch.Tensor

    class Opaque:
        def __init__(self, content):
            self.content = content

    class Parser(poptorch.ICustomArgParser):
        def yieldTensors(self, struct):
            yield struct.content

        def reconstruct(self, structure, tensor_iterator):
            return Opaque(next(tensor_iterator))

    class Passing(nn.Module):
        def forward(self, named, opaque, factor=2):
            assert isinstance(named, Named)
            return Named(a=Frozen(named["x"] * factor), b=Opaque(-opaque.content))

    poptorch.registerCustomArgParser(Opaque, Parser())
    executor, x = poptorch.inferenceModel(Passing()), torch.randn(2)
    executor(Named(x=x), Opaque(x))
    result = executor(Named(x=x + 1), opaque=Opaque(x), factor=2)
    assert type(result) is Named
    assert_close([result["a"].part, result["b"].content], [2 * x + 2, -x])
    with pytest.raises(poptorch.Error, match=r"Missing arguments: x\. Unexpected arguments: y"):
        executor(Named(y=x), Opaque(x))


def test_what_only_poptorch_accepts():
    class Mixed(nn.Linear):
        def forward(self, x, labels):
            scores = super().forward(x) + torch.ones(2, device="ipu")
            return scores.argmax(1), nn.functional.cross_entropy(scores, labels)

    model, x, labels = Mixed(6, 2), batch()[0].half(), torch.tensor([0, 1, 1, 0])
    executor = poptorch.inferenceModel(model, poptorch.Options().useNarrowResults())
    scores = nn.functional.linear(x, model.weight.half(), model.bias.half()).float() + 1
    expected = scores.argmax(1).int(), nn.functional.cross_entropy(scores, labels)
    assert_close(executor(x, labels.int()), expected, rtol=2e-3, atol=0)


@pytest.mark.parametrize(
    ("ours", "theirs", "settings"),
    [
        (poptorch.optim.SGD, torch.optim.SGD, {"momentum": 0.8}),
        (poptorch.optim.AdamW, torch.optim.AdamW, {"weight_decay": 0.1}),
        (poptorch.optim.RMSprop, torch.optim.RMSprop, {"centered": True}),
        (torch.optim.Adam, torch.optim.Adam, {"weight_decay": 0.1, "amsgrad": True}),
    ],
)
def test_optimizers_with_groups_and_a_scheduler(ours, theirs, settings):
    model = Regressor()
    model.layers[0].bias.requires_grad = False
    twin = copy.deepcopy(model)
    optimizers = [
        kind(
            [
                {"params": m.layers[0].parameters(), "lr": 0.03},
                {"params": m.layers[2].parameters()},
            ],
            lr=0.01,
            **settings,
        )
        for kind, m in ((ours, model), (theirs, twin))
    ]
    schedulers = [torch.optim.lr_scheduler.ExponentialLR(each, 0.7) for each in optimizers]
    trainer = poptorch.trainingModel(model, optimizer=optimizers[0])
    optimizers[0]._opt_called = True  # or the scheduler warns that no step came first
    for _ in range(4):
        data = batch()
        assert_close(trainer(*data)[1], step(twin, optimizers[1], *data))
        for scheduler in schedulers:
            scheduler.step()
        trainer.setOptimizer(optimizers[0])
    assert_same_state(model, twin)


def test_torchs_optimizer_can_replace_the_default():
    model = Regressor()
    twin, data, trainer = copy.deepcopy(model), batch(), poptorch.trainingModel(model)
    trainer.compile(*data)
    trainer.setOptimizer(torch.optim.SGD(model.parameters(), 0.5))
    trainer(*data)
    step(twin, torch.optim.SGD(twin.parameters(), 0.5), *data)
    assert_same_state(model, twin)
    with pytest.raises(poptorch.Error, match="'momentum' was constant"):
        trainer.setOptimizer(torch.optim.SGD(model.parameters(), 0.5, momentum=0.9))


def test_a_step_is_iterations_of_accumulations_of_replicas():
    model = Regressor()
    twin = copy.deepcopy(model)
    options = poptorch.Options().deviceIterations(2).replicationFactor(2)
    options.Training.gradientAccumulation(3)
    data = torch.utils.data.TensorDataset(*batch(50))
    trainer = poptorch.trainingModel(model, options, poptorch.optim.SGD(model.parameters(), 0.1))
    for x, target in poptorch.DataLoader(options, data, batch_size=2):
        y, loss = trainer(x, target)
        assert (y.shape, loss.shape) == ((4, 2), (2,))
    for rows in torch.arange(48).split(12):
        step(twin, torch.optim.SGD(twin.parameters(), 0.1), *data[rows])
    assert_same_state(model, twin)


def test_trained_weights_and_buffers_reach_other_executors():
    model = Regressor(nn.BatchNorm1d(8))
    twin, data = copy.deepcopy(model), batch()
    trainer, evaluator = poptorch.trainingModel(model), poptorch.inferenceModel(model)
    for _ in range(2):
        model.train()
        trainer(*data)
        step(twin.train(), torch.optim.SGD(twin.parameters(), 0.01), *data)
        model.eval()
        assert_close(evaluator(data[0]), twin.eval()(data[0]), rtol=1e-4, atol=1e-5)
    assert_same_state(model, twin)
    assert type(model.layers[0].weight) is nn.Parameter


def test_buffers_can_be_assigned_and_written_through_data():
    class Averaging(nn.Module):
        def __init__(self):
            super().__init__()
            self.latest, self.total = nn.Buffer(torch.zeros(8)), nn.Buffer(torch.zeros(8))

        def forward(self, x):
            previous, self.latest = self.latest, x.mean(0).detach()
            self.total.data += x.sum(0).data
            return x + previous

    model = Regressor(Averaging())
    twin, trainer = copy.deepcopy(model), poptorch.trainingModel(model)
    for data in batch(), batch():
        trainer(*data)
        step(twin, torch.optim.SGD(twin.parameters(), 0.01), *data)
    model.zero_grad()
    assert type(model.layers[0].weight) is not nn.Parameter, "that needed no weights"
    assert_same_state(model, twin)
    evaluator = poptorch.inferenceModel(model)
    for x, _ in batch(), batch():
        assert_close(evaluator(x), twin(x), rtol=1e-4, atol=1e-5)


def test_a_checkpoint_resumes_with_the_same_bits():
    def start():
        model = Regressor()
        optimizer = poptorch.optim.AdamW(model.parameters(), 0.01)
        return model, optimizer, poptorch.trainingModel(model, optimizer=optimizer)

    data = batch()
    model, optimizer, trainer = start()
    trainer(*data)
    torch.save([model.state_dict(), optimizer.state_dict()], "checkpoint.pt")
    trainer(*data)
    resumed, optimizer, trainer = start()
    for _ in range(2):  # before it is compiled, and after
        for owner, state in zip((trainer, optimizer), torch.load("checkpoint.pt"), strict=True):
            owner.load_state_dict(state)
        trainer(*data)
        assert_close(resumed.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_a_module_has_one_trainer_at_a_time():
    model = Regressor()
    first = poptorch.trainingModel(model)
    with pytest.raises(RuntimeError, match="already been wrapped"):
        poptorch.trainingModel(model)
    first.destroy()
    poptorch.trainingModel(model)
    with pytest.raises(RuntimeError, match="already been wrapped"):
        first(*batch())


def test_anchors_of_a_gradient_and_an_updated_weight():
    model = Regressor()
    twin, data, options = copy.deepcopy(model), batch(), poptorch.Options()
    options.anchorTensor("gradient", "Gradient___layers.0.bias")
    options.anchorTensor("weight", "UpdatedVar___layers.0.bias")
    trainer = poptorch.trainingModel(model, options)
    trainer(*data)
    step(twin, torch.optim.SGD(twin.parameters(), 0.01), *data)
    assert_close(trainer.getAnchoredTensor("gradient"), twin.layers[0].bias.grad)
    assert_close(trainer.getAnchoredTensor("weight"), twin.layers[0].bias.data)


def test_edits_on_the_host_wait_for_a_copy():
    model, x = Regressor(nn.BatchNorm1d(8)).eval(), batch()[0]
    options = poptorch.Options().updatableNamedBuffers(["layers.2.running_mean"])
    executor = poptorch.inferenceModel(model, options)
    before = executor(x)
    model.layers[2].running_mean += 1
    with_buffer = model(x)
    model.layers[0].weight = nn.Parameter(torch.randn(8, 6))
    assert_close(executor(x), before)
    executor.copyNamedBuffersToDevice()
    assert_close(executor(x), with_buffer)
    executor.copyWeightsToDevice()
    assert_close(executor(x), model(x))


def test_hooks_counters_and_the_profile():
    events = []
    options = poptorch.Options().deviceIterations(3).replicationFactor(2).enableProfiling("out")
    executor = poptorch.inferenceModel(Regressor(), options)
    with (
        poptorch.registerPreCompileHook(lambda: events.append(executor.isCompiled())),
        poptorch.registerPostCompileHook(lambda: events.append(executor.isCompiled())),
    ):
        executor(*batch(6))
    assert events == [False, True]
    assert Path("out/inference/report.html").exists()
    counters = executor.getPerfCounters()
    assert [len(times) for tensors in counters.values() for times in tensors] == [6] * 8
    first_done = max(times[0] for times in counters["output_complete"])
    assert first_done == pytest.approx(executor.getLatency()[0], abs=2e-9)
    for part in (
        executor.getHostIpuLatency,
        executor.getComputeLatency,
        executor.getIpuHostLatency,
    ):
        least, most, mean = part()
        assert 0 < least <= mean <= most


class Counting(torch.utils.data.IterableDataset):
    """Each worker gives five numbers, and its process."""

    def __iter__(self):
        first = 5 * torch.utils.data.get_worker_info().id
        return ((number, os.getpid()) for number in range(first, first + 5))


def test_asynchronous_loaders_load_elsewhere_and_rebatch():
    options, modes = poptorch.Options().deviceIterations(3), poptorch.DataLoaderMode
    [(numbers, processes)] = poptorch.DataLoader(options, Counting(), mode=modes.Async)
    assert numbers.tolist() == [0, 1, 2]
    assert os.getpid() not in processes
    loader = poptorch.DataLoader(options, Counting(), num_workers=2, mode=modes.AsyncRebatched)
    assert [numbers.tolist() for numbers, _ in loader] == [[0, 1, 2], [5, 6, 7], [3, 4, 8]]
    assert list(poptorch.AsynchronousDataAccessor(range(4))) == [0, 1, 2, 3]


def test_options_from_the_environment_and_a_file(monkeypatch):
    monkeypatch.setenv("POPTORCH_DEFAULT_OPTIONS", '{"outputMode": ["OutputMode.EveryN", 2]}')
    Path("a.conf").write_text("# a comment\nTraining.gradientAccumulation(4)\n")
    options = poptorch.Options().loadFromFile("a.conf")
    assert options.output_mode == poptorch.enums.OutputMode.EveryN
    assert options.Training.gradient_accumulation == 4
    poptorch.trainingModel(Regressor(), options)
    with pytest.raises(AttributeError, match="frozen"):
        options.Training.gradientAccumulation(2)
    assert "device_iterations=5" in repr(copy.deepcopy(options).deviceIterations(5))
    Path("a.conf").write_text("\nmisspelt(1)")
    with pytest.raises(poptorch.options.ConfigFileError, match=r"line 2 of a\.conf"):
        poptorch.Options().loadFromFile("a.conf")


def test_the_cache_and_an_export_run_the_present_weights():
    x = batch()[0]
    for _ in range(2):
        model = Regressor()
        executor = poptorch.inferenceModel(model, poptorch.Options().enableExecutableCaching("c"))
        assert_close(executor(x), model(x))
    assert len(list(Path("c").iterdir())) == 1
    offline = poptorch.inferenceModel(model, poptorch.Options().useOfflineIpuTarget())
    offline.compileAndExport("exported", x)
    with pytest.raises(poptorch.Error, match="offline"):
        offline(x)
    assert_close(poptorch.load("exported")(x), model(x))


def test_the_cache_tells_annotations_apart():
    class Tuned(nn.Linear):
        def forward(self, x, proportion):
            return poptorch.set_available_memory(super().forward(x), proportion)

    for proportion, of_the_ipu in (0.1, 0.6), (0.2, 0.6), (0.1, 0.3), (0.1, 0.6):
        options = poptorch.Options().enableExecutableCaching("c")
        options.setAvailableMemoryProportion({"IPU0": of_the_ipu})
        poptorch.inferenceModel(Tuned(2, 2), options)(torch.ones(2), proportion)
    assert len(list(Path("c").iterdir())) == 3


def test_synthetic_data_is_zeros_that_cost_no_time():
    model, x = Regressor(), batch(1000)[0]
    real, synthetic = (
        poptorch.inferenceModel(model, poptorch.Options().enableSyntheticData(each))
        for each in (False, True)
    )
    assert_close(synthetic(x), real(x * 0))
    waits = [each.report()["ipus"][0]["host_cycles"] for each in (real, synthetic)]
    assert waits[1] < waits[0] / 100


def test_half_precision():
    model, x = Regressor(), batch()[0]
    y = poptorch.inferenceModel(copy.deepcopy(model).half())(x.half())
    assert_close(y, model(x).half(), rtol=0, atol=3e-3)


def test_stochastic_rounding_keeps_updates_that_are_too_small_for_a_half():
    class Rising(nn.Linear):
        def forward(self, x):
            return poptorch.identity_loss(-super().forward(x), "sum")

    def mean_weight(is_stochastic):
        model, options = Rising(1, 500, False, dtype=torch.half), poptorch.Options()
        nn.init.ones_(model.weight)
        options.deviceIterations(1000).Precision.enableStochasticRounding(is_stochastic)
        optimizer = poptorch.optim.SGD(model.parameters(), 1e-4)
        poptorch.trainingModel(model, options, optimizer)(torch.ones(1000, 1).half())
        return model.weight.float().mean().item()

    assert mean_weight(False) == 1
    assert mean_weight(True) == pytest.approx(1.1, abs=0.003)


def test_half_partials_round_only_with_the_ipus_numerics():
    model, x = nn.Linear(64, 1, False, dtype=torch.half), torch.zeros(1, 64).half()
    nn.init.ones_(model.weight)
    x[0, ::16] = torch.tensor([2048, 1, 1, 1])
    for partials, as_ipu, total in (
        (torch.half, 0, 2052),
        (torch.float, 1, 2052),
        (torch.half, 1, 2048),
    ):
        options = poptorch.Options().useDevice(tiles=1)
        options.Precision.setPartialsType(partials).useIpuNumerics(as_ipu)
        assert poptorch.inferenceModel(model, options)(x) == total


def test_a_floating_point_exception_names_the_module():
    model, options = Regressor().half(), poptorch.Options()
    nn.init.constant_(model.layers[0].weight, 300)
    options.Precision.enableFloatingPointExceptions(True)
    executor, x = poptorch.inferenceModel(model, options), torch.ones(1, 6).half()
    with pytest.raises(poptorch.Error, match=r"overflow.*layers\.0"):
        executor(x * 300)
    assert_close(executor(x), model(x), rtol=0, atol=2e-3)


def strategies():
    phases = poptorch.SerialPhasedExecution("a", "b")
    for name in "ab":
        phases.stage(name).ipu(0)
    return [poptorch.ShardedExecution("a", "b"), poptorch.PipelinedExecution("a", "b"), phases]


@pytest.mark.parametrize("strategy", strategies())
def test_every_strategy_trains_alike(strategy):
    model = Regressor()
    twin, data = copy.deepcopy(model), batch(6)
    poptorch.BeginBlock(model.layers[0], "a", 0)
    poptorch.BeginBlock(model.layers[2], "b", 1)
    options = poptorch.Options().setExecutionStrategy(strategy)
    options.Training.gradientAccumulation(3)
    trainer = poptorch.trainingModel(model, options)
    trainer(*data)
    step(twin, torch.optim.SGD(twin.parameters(), 0.01), *data)
    assert_same_state(model, twin)
    assert len(trainer.report()["ipus"]) == (1 if strategy.phase_count else 2)


def test_automatic_placement_and_the_report():
    model, x = Regressor(nn.Linear(8, 8)), batch()[0]
    executor = poptorch.inferenceModel(model, poptorch.Options().autoPlacement(2))
    assert_close(executor(x), model(x))
    assert {op.ipu for op in executor.session.schedule()} == {0, 1}
    assert executor.cycleCount() > 0
    assert executor.getLatency()[0] > 0
    executor.report().save_html("report.html")
    assert "layers.2" in Path("report.html").read_text()


def test_a_module_on_the_meta_device_is_estimated():
    with torch.device("meta"):
        model = nn.Sequential(*(nn.Linear(32768, 32768, dtype=torch.half) for _ in range(64)))
    executor = poptorch.inferenceModel(model)
    executor.compile(torch.zeros(1, 32768, dtype=torch.half))
    assert not executor.report()["fits"]
    on_a_tile = executor.report()["ipus"][0]["memory"]["weights"]
    assert on_a_tile == pytest.approx(64 * 2 * 32768**2 / 1472, rel=0.02)


def test_every_untranslatable_operator_is_listed():
    class Algebra(nn.Module):
        def forward(self, x):
            return torch.linalg.eigvalsh(x) + torch.special.bessel_j0(x) * x[x > 0].mean().item()

    with pytest.raises(poptorch.Error) as caught:
        poptorch.inferenceModel(nn.Sequential(Algebra()))(torch.eye(2))
    lines = str(caught.value).splitlines()[1:]
    causes = ["eigh", "bessel", "index.Tensor (a shape", "_local_scalar_dense"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines
    assert all(f"in 0, at {__file__}:" in line for line in lines)


@pytest.mark.parametrize(
    ("key", "message"),
    [("groupNormStridedChannelGrouping", "does not honour"), ("enableOutlinng", "Unknown PopART")],
)
def test_an_option_that_would_change_values_is_refused(key, message):
    options = poptorch.Options()
    options._Popart.set(key, True)
    with pytest.raises(poptorch.Error, match=message):
        poptorch.inferenceModel(Regressor(), options)(batch()[0])


def test_backward_hooks_are_refused():
    class Hooking(nn.Module):
        def forward(self, x):
            x.register_hook(torch.neg)
            return x

    model = Regressor(Hooking())
    model.layers[0].register_full_backward_hook(print)
    model.layers[3].bias.register_hook(torch.neg)
    with pytest.raises(
        poptorch.Error, match=r"of layers\.0 and .* layers\.3\.bias and .*hook .*neg"
    ):
        poptorch.trainingModel(model)(*batch())


def test_control_flow_that_cannot_run_is_explained():
    class Branching(nn.Module):
        def forward(self, x, in_loop):
            if in_loop:
                poptorch.for_loop(2, x.add_, [x])
            return x if in_loop or x.sum() > 0 else -x

    with pytest.raises(poptorch.Error, match=f"values, at {__file__}.*poptorch.cond"):
        poptorch.inferenceModel(Branching())(torch.ones(2), False)
    with pytest.raises(poptorch.Error, match="changes a tensor from outside"):
        poptorch.inferenceModel(Branching())(torch.ones(2), True)


def test_a_backward_that_would_be_lost_is_refused():
    class Reversal(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())
        backward = staticmethod(lambda _, gradient: -gradient)

    class Reversing(nn.Module):
        def forward(self, x):
            return Reversal.apply(x)

    model, data = Regressor(Reversing()), batch()
    assert_close(poptorch.inferenceModel(model)(*data), model(*data))
    with pytest.raises(poptorch.Error, match="drops the backward of Reversal"):
        poptorch.trainingModel(model)(*data)


def test_a_memory_proportion_reaches_the_planner():
    class Limited(nn.Linear):
        def forward(self, x, proportion):
            y = super().forward(x)
            return poptorch.set_available_memory(y, proportion) if proportion else y

    def peak(proportion, options):
        executor = poptorch.inferenceModel(Limited(2048, 2048, device="meta"), options)
        executor.compile(torch.zeros(2048, 2048), proportion)
        return executor.report()["peak_tile_bytes"]

    of_the_ipu = poptorch.Options().setAvailableMemoryProportion({"IPU0": 0.9, "IPU1": 0.02})
    assert peak(0.02, of_the_ipu) < peak(0.9, None) == peak(None, of_the_ipu)


@pytest.mark.parametrize(("keeps_precision", "expected"), [(False, 2048), (True, 2052)])
def test_the_pieces_of_a_serialised_sum_round(keeps_precision, expected):
    class Serial(nn.Module):
        def forward(self, a, b):
            mode = poptorch.MatMulSerializationMode.ReducingDim
            return poptorch.serializedMatMul(a, b, mode, 5, keeps_precision)

    a, b = torch.tensor([[2048, 1, 1, 1, 1]]).half(), torch.ones(5, 1).half()
    assert poptorch.inferenceModel(Serial())(a, b).item() == expected


def test_serialised_training_takes_pytorchs_step():
    class Serial(nn.Linear):
        def forward(self, x):
            mode = poptorch.MatMulSerializationMode.OutputChannels
            y = poptorch.serializedMatMul(x, self.weight.t(), mode, 2)
            return poptorch.identity_loss(y.tanh(), "sum")

    model, x = Serial(3, 4, bias=False), torch.randn(6, 3)
    expected = model.weight - 0.1 * torch.autograd.grad(model(x), model.weight)[0]
    options = poptorch.Options()
    options._Popart.set("batchSerializationSettings.factor", 3)
    executor = poptorch.trainingModel(model, options, poptorch.optim.SGD(model.parameters(), 0.1))
    executor(x)
    assert_close(model.weight, expected)
    assert [op.type for op in executor.session.schedule()].count("MatMul") == 3


def test_only_what_the_io_tiles_load_is_hidden():
    def waiting(by_io_tiles):
        location = poptorch.TensorLocationSettings().useOnChipStorage(False)
        options = poptorch.Options().deviceIterations(4)
        options.TensorLocations.numIOTiles(32)
        options.TensorLocations.setWeightLocation(location.useIOTilesToLoad(by_io_tiles))
        executor = poptorch.inferenceModel(nn.Linear(64, 64), options)
        executor.compile(torch.zeros(4, 64))
        return executor.report()["ipus"][0]["host_cycles"]

    assert waiting(True) < waiting(False)


def test_a_custom_operator_is_trained_through():
    class Snake(nn.Module):
        version = 1

        def forward(self, x):
            if not poptorch.isRunningOnIpu():
                return x + (2 * x).sin() ** 2 / 2
            attributes = {"frequency": 2.0}
            return poptorch.custom_op([x], "Snake", "com.example", self.version, [x], attributes)[0]

    model, data = Regressor(Snake()), batch()
    twin, trainer = copy.deepcopy(model), poptorch.trainingModel(model)
    with pytest.raises(poptorch.Error, match=r"com\.example\.Snake.*load_operators.*layers\.2"):
        trainer(*data)
    ipuemu.load_operators(Path(os.environ["IPUEMU"]).parents[1] / "examples/libsnake.so")
    trainer(*data)
    step(twin, torch.optim.SGD(twin.parameters(), 0.01), *data)
    assert_same_state(model, twin)
    model.layers[2].version = 2
    with pytest.raises(poptorch.Error, match="version 1, not 2"):
        poptorch.inferenceModel(model)(*data)


def test_a_tensor_is_printed(capfd):
    class Printing(nn.Module):
        def forward(self, x):
            return poptorch.ipu_print_tensor(x + 1, "raised") * 2

    assert poptorch.inferenceModel(Printing())(torch.ones(1)) == 4
    assert capfd.readouterr().err.startswith("raised: (2")


def test_ipuemu_takes_a_module():
    model, x = Regressor(), batch()[0]
    [y] = ipuemu.run(model, {"x": x}).outputs.values()
    np.testing.assert_allclose(y, model(x).detach(), atol=1e-6)
    assert ipuemu.estimate(model.to("meta"), examples={"x": x})["fits"]
    assert len(ipuemu.sweep(model, ipus=[1, 2], examples={"x": x}).points) == 2


def test_ipuemu_never_imports_torch():
    script = "import ipuemu, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
