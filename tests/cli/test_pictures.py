"""The files of --trace and --report. tests/report looks at the page in a browser."""

import json
import os
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from harness import HOSTILE_NAMES, ipuemu, refusal, report, save_chain, save_layers

MODELLED, WALL = 1, 2
FIRST_IPU_THREAD = 100
PIPELINE = ["--ipus", 3, "--pipeline", "--batches", 4, "--dim", "batch=16", "--random-inputs"]


def trace(*line, ipu_ranks=0):
    figures = report(*line, "--trace", "trace.json", ipu_ranks=ipu_ranks)
    return figures, json.loads(Path("trace.json").read_text())["traceEvents"]


def select(events, **fields):
    return [event for event in events if fields.items() <= event.items()]


def slices(events, process, ipu):
    return select(events, ph="X", pid=process, tid=FIRST_IPU_THREAD + ipu)


def nanoseconds(event):
    begin = round(event["ts"] * 1000)
    return begin, begin + round(event.get("dur", 0) * 1000)


def processes(events):
    return [event["args"]["name"] for event in select(events, name="process_name")]


@pytest.mark.parametrize("ipu_ranks", [0, 3])
def test_slices_add_up_to_the_figures(ipu_ranks):
    figures, events = trace("run", save_layers(), *PIPELINE, ipu_ranks=ipu_ranks)
    assert processes(events) == ["Modelled time", "Wall time"]
    for ipu in figures["ipus"]:
        modelled, wall = (slices(events, process, ipu["ipu"]) for process in [MODELLED, WALL])
        for name in ["compute", "exchange", "sync", "link", "host"]:
            cycles = sum(event["args"]["cycles"] for event in select(modelled, cat=name))
            assert cycles == ipu[f"{name}_cycles"]
        for name in ["compute", "codec", "wait"]:
            seconds = sum(event["dur"] for event in select(wall, cat=name)) / 1e6
            assert seconds == pytest.approx(ipu["wall"][f"{name}_seconds"], abs=1e-9 * len(wall))
        for lane in [modelled, wall]:
            assert all(a[1] <= b[0] for a, b in pairwise(map(nanoseconds, lane)))
    end = max(nanoseconds(event)[1] for event in select(events, ph="X", pid=MODELLED))
    assert end == pytest.approx(figures["modelled"]["step_seconds"] * 1e9, abs=1)


def test_each_copy_is_an_arrow_between_its_own_slices():
    figures, events = trace("estimate", save_layers(), *PIPELINE)
    assert processes(events) == ["Modelled time"]
    routes = Counter()
    for start in select(events, ph="s"):
        [finish] = select(events, ph="f", id=start["id"])
        assert start["ts"] < finish["ts"]
        source, destination = (end["tid"] - FIRST_IPU_THREAD for end in [start, finish])
        routes[start["name"], source, destination] += 1
        for end, ipu in [(start, source), (finish, destination)]:
            time = nanoseconds(end)[0]
            lane = slices(events, MODELLED, ipu)
            [around] = [event for event in lane if time in range(*nanoseconds(event))]
            assert around["args"]["type"] == "IpuCopy"
    assert routes == {(copy["tensor"], copy["from"], copy["to"]): 4 for copy in figures["copies"]}


def test_names_are_only_ever_text():
    line = ["run", save_chain(HOSTILE_NAMES), "--random-inputs", "--report", "report.html"]
    _, events = trace(*line)
    for process in [MODELLED, WALL]:
        assert set(HOSTILE_NAMES) <= {e["name"] for e in select(events, pid=process, cat="compute")}
    assert [event["name"] for event in select(events, ph="s")] == HOSTILE_NAMES[:-1]
    data = re.search('id="data">(.*)</script>', Path("report.html").read_text())[1]
    assert "<" not in data
    assert set(HOSTILE_NAMES) <= {op[0] for op in json.loads(data)["operations"]}
    for text in [data, Path("trace.json").read_text(), ipuemu(*line).stdout]:
        assert text.replace("\n", "").isprintable()


def test_the_page_needs_no_other_file():
    ipuemu("estimate", save_layers(), *PIPELINE, "--report", "report.html")
    page = Path("report.html").read_text()
    assert re.findall(r'(?:src|href)="([^"]*)"', page) == ["data:,"]
    assert "://" not in page


def test_an_overflow_is_pictured_and_still_fails():
    line = ["run", save_layers(), "--dim", "batch=4096", "--tiles", 1, "--random-inputs"]
    files = ["-o", "out", "--report", "out/r.html", "--trace", "out/t.json"]
    assert "does not fit" in refusal(*line, *files, code=4)
    assert sorted(os.listdir("out")) == ["r.html", "t.json"]


@pytest.mark.parametrize("option", ["--report", "--trace"])
def test_a_file_that_cannot_be_written_leaves_nothing(option):
    os.mkdir("folder")
    for path in ["missing/file", "folder"]:
        assert path in refusal("estimate", save_layers(), *PIPELINE, option, path)
    assert "both" in refusal("estimate", "model.onnx", "--report", "same", "--trace", "same")
    assert sorted(os.listdir()) == ["folder", "model.onnx"]


def test_a_long_name_leaves_the_columns_aligned():
    lines = ipuemu("run", save_chain(["a" * 300, "b" * 300]), "--random-inputs").stdout.splitlines()
    outputs = next(i for i, line in enumerate(lines) if line.startswith("Output"))
    assert lines[outputs + 1] == "b" * 300
    assert lines[outputs + 2].index("float32") == lines[outputs].index("Type")
    copies = next(i for i, line in enumerate(lines) if line.startswith("From"))
    assert lines[copies + 1].index("a" * 300) == lines[copies].index("Copied tensor")
