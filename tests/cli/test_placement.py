"""Automatic placement never does harm, and memory is counted and traded as the manual says."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest
from harness import ipuemu, refusal, report

sys.path.append(str(Path(__file__).parents[1] / "calibration"))
import skeletons

PIPELINE = ["--pipeline", "--batches", 256]


def estimate(graph: skeletons.Graph, *options: object) -> Any:
    graph.save(Path("model.onnx"))
    return report("estimate", "model.onnx", "--no-weights", *options)


def sweep(graph: skeletons.Graph, *options: object) -> Any:
    graph.save(Path("model.onnx"))
    return report("sweep", "model.onnx", "--no-weights", *options)["points"]


def never_falls(points: Any) -> bool:
    rates = [point["batches_per_second"] for point in points]
    return all(rate >= 0.99 * max(rates[: i + 1]) for i, rate in enumerate(rates))


def test_what_fits_some_ipus_fits_more() -> None:
    points = sweep(
        skeletons.bert(160, 128, skeletons.FLOAT), "--ipus", "2,3,5,7,9,11,100", *PIPELINE
    )
    assert all(point["fits"] for point in points)


def test_the_fewest_ipus_fit_and_one_fewer_does_not() -> None:
    graph = skeletons.bert(8, 512, large=True)
    figures = estimate(graph, "--target", "mk1")
    fewest = figures["fewest_ipus"]
    assert f"--ipus {fewest}" in figures["overflow"] and "float16" not in figures["overflow"]
    points = sweep(graph, "--target", "mk1", "--ipus", f"{fewest - 1},{fewest}")
    assert [point["fits"] for point in points] == [False, True]


def test_no_count_is_advised_if_one_operation_overflows() -> None:
    figures = estimate(skeletons.matmul(skeletons.FLOAT, 1, 20000, 20000))
    assert figures["fewest_ipus"] is None and "float16" in figures["overflow"]


@pytest.mark.parametrize("ipus", [6, 128])
def test_a_quicker_link_is_never_slower(ipus: int) -> None:
    links = ["--link-gbps", "8,64,128,256,512"]
    assert never_falls(sweep(skeletons.bert(1, 128), "--ipus", ipus, *links, *PIPELINE))


def test_idle_ipus_are_advised_and_never_slower() -> None:
    graph, slow = skeletons.bert(4, 128), ["--link-gbps", 8, *PIPELINE]
    figures = estimate(graph, "--ipus", 64, *slow)
    assert all(ipu["ops"] for ipu in figures["ipus"])
    assert any("Fewer IPUs would be quicker" in note for note in figures["notes"])
    points = sweep(graph, "--ipus", "2,4,7,16,64", "--allow-idle", *slow)
    assert never_falls(points)
    table = ipuemu("sweep", "model.onnx", "--no-weights", "--ipus", "2,32,48", *slow).stdout
    assert table.count("Fewer IPUs") == 1 and "Row 2: Fewer" in table
    assert points[-1]["batches_per_second"] > 2 * figures["modelled"]["batches_per_second"]


def test_training_is_placed_with_its_stashes_and_state() -> None:
    training = ["--loss", "cross-entropy", "--optimizer", "adam", "--accumulate", 16, "--pipeline"]
    figures = estimate(skeletons.vit(8), "--ipus", 4, *training)
    for ipu in figures["ipus"]:
        memory = ipu["memory"]
        assert sum(memory.values()) == ipu["peak_tile_bytes"]
        assert memory["optimizer"] > memory["gradients"] > memory["weights"] > 0


def test_a_lower_proportion_trades_speed_for_memory() -> None:
    graph = skeletons.matmul(skeletons.FLOAT, 4096, 4096, 4096)
    runs = [estimate(graph, "--memory-proportion", share) for share in (0.6, 0.2, 0.05)]
    for roomy, tight in pairwise(runs):
        assert tight["peak_tile_bytes"] < roomy["peak_tile_bytes"]
        assert tight["ipus"][0]["exchange_cycles"] > roomy["ipus"][0]["exchange_cycles"]
    assert "at most 1" in refusal(
        "estimate", "model.onnx", "--no-weights", "--memory-proportion", 2
    )


def test_tight_memory_is_noted() -> None:
    skeletons.bert(128, 128, skeletons.FLOAT).save(Path("model.onnx"))
    assert "Memory is tight" in ipuemu("estimate", "model.onnx", "--no-weights").stdout


@pytest.mark.parametrize("option", [("--io-tiles", 400), ("--batch-slices", 2)], ids=str)
def test_a_saved_placement_gives_the_same_step(option: tuple[str, int]) -> None:
    graph, options = skeletons.resnet50(90), ["--ipus", 4, *option, *PIPELINE]
    figures = estimate(graph, *options, "--save-placement", "placement.json")
    again = estimate(graph, *options, "--placement", "placement.json")
    assert figures["modelled"] == again["modelled"]


def test_a_stage_is_placed_whose_smallest_plan_is_its_quickest() -> None:
    graph = skeletons.Graph(skeletons.FLOAT)
    left = graph.input(1, 7, 7, 5, 1, 7, 7, 5, 1, 7, 5, 7)
    product = graph.op("MatMul", left, graph.input(1, 7, 7, 5, 1, 7, 7, 5))
    assert not estimate(graph.returning(product), "--ipus", 2, "--tiles", 6, "--allow-oom")["fits"]


def test_idle_ipus_do_no_harm_under_tight_memory() -> None:
    graph = skeletons.bert(160, 128, skeletons.FLOAT)
    assert never_falls(sweep(graph, "--ipus", "8,9,10", "--allow-idle", *PIPELINE))


def test_code_and_link_buffers_grow_with_the_program() -> None:
    small = estimate(skeletons.matmul(skeletons.HALF, 4096, 768, 768))["ipus"][0]["memory"]
    assert estimate(skeletons.bert(8, 128))["ipus"][0]["memory"]["code"] > 1.3 * small["code"]
    looped = estimate(skeletons.matmul(skeletons.HALF, 4096, 768, 768), "--batches", 2)
    in_and_out = 2 * 4096 * 768 * 2 / 1472
    assert looped["ipus"][0]["memory"]["buffers"] - small["buffers"] == pytest.approx(
        in_and_out, 0.01
    )


def test_an_operation_keeps_its_own_partials() -> None:
    graph = skeletons.matmul(skeletons.HALF, 1024, 1024, 1024)
    half, single = (estimate(graph, "--partials", kind)["modelled"] for kind in ("half", "float"))
    graph.proto.node[0].attribute.append(skeletons.helper.make_attribute("__partials_type", "HALF"))
    assert estimate(graph)["modelled"] == half != single
