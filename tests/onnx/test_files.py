"""ONNX files as tools save them, damaged ones, and the files that the builder writes."""

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from case import Array, normal
from command import IPUEMU, verify
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from test_backend_data import DATA, has_only_our_tensors, name_of

SAVE_MODEL = Path(IPUEMU).parents[1] / "tests/save_model"
X = normal(2, 3)


def value(name: str, shape: Any = (2, 3), dtype: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, shape)


def model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto] = (value("x"),),
    outputs: Sequence[str] = ("y",),
    weights: Sequence[TensorProto] = (),
    functions: Sequence[onnx.FunctionProto] = (),
) -> onnx.ModelProto:
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    return helper.make_model(
        helper.make_graph(nodes, "main", inputs, results, weights),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid("local", 1)],
        functions=functions,
        ir_version=10,
    )


def function(
    name: str, inputs: list[str], outputs: list[str], nodes: list[onnx.NodeProto], **more: Any
) -> onnx.FunctionProto:
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **more)


def branch(*nodes: onnx.NodeProto) -> onnx.GraphProto:
    return helper.make_graph(nodes, "branch", [], [value(nodes[-1].output[0])])


def check(folder: Path, inputs: Sequence[Array], expected: Sequence[Any] | None = None) -> None:
    """Runs folder/model.onnx on one IPU and on three. ONNX Runtime gives the default results."""
    if expected is None:
        session = onnxruntime.InferenceSession(folder / "model.onnx")
        names = [each.name for each in session.get_inputs()]
        expected = session.run(None, dict(zip(names, inputs, strict=True)))
    data = folder / "test_data_set_0"
    data.mkdir()
    for role, arrays in (("input", inputs), ("output", expected)):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{role}_{i}.pb")
    for ipus in (1, 3):
        verdict = verify([folder], "--ipus", ipus)[folder]
        assert verdict["status"] == "passed", verdict


def save(folder: Path, contents: onnx.ModelProto | bytes) -> Path:
    data = contents if isinstance(contents, bytes) else contents.SerializeToString()
    (folder / "model.onnx").write_bytes(data)
    return folder


def assert_refused(folder: Path, code: int, *fragments: str) -> None:
    command = [IPUEMU, "inspect", str(folder / "model.onnx")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == code, done.stderr
    for fragment in fragments:
        assert fragment in done.stderr


def test_nodes_in_any_order_with_captures_from_two_levels_up(tmp_path: Path) -> None:
    inner = node(
        "If",
        ["c"],
        ["deep"],
        then_branch=branch(node("Add", ["late", "w"], ["a"])),
        else_branch=branch(node("Neg", ["x"], ["b"])),
    )
    other = branch(node("Cos", ["late"], ["d"]))
    nodes = [
        node("Sub", ["chosen", "late"], ["y"]),
        node("If", ["c"], ["chosen"], then_branch=branch(inner), else_branch=other),
        node("Sin", ["x"], ["late"]),
    ]
    inputs = [value("x"), value("c", [], TensorProto.BOOL)]
    save(tmp_path, model(nodes, inputs, weights=[numpy_helper.from_array(X * 2, "w")]))
    check(tmp_path, [X, np.array(True)])


def test_outputs_that_no_node_makes(tmp_path: Path) -> None:
    weights = [numpy_helper.from_array(X + 1, "w")]
    save(tmp_path, model([], outputs=["w", "x"], weights=weights))
    check(tmp_path, [X], [X + 1, X])


def test_every_spelling_of_an_unknown_size(tmp_path: Path) -> None:
    shapes = [[-1, None], ["?", "?"], ["", "None"], ["n", 3], None]
    inputs = [value(f"x{i}", shape) for i, shape in enumerate(shapes)]
    save(tmp_path, model([node("Sum", [each.name for each in inputs], ["y"])], inputs))
    whole = np.arange(6, dtype=np.float32).reshape(2, 3)
    check(tmp_path, [whole] * 5, [whole * 5])


def test_elements_in_their_typed_fields(tmp_path: Path) -> None:
    names = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
    arrays = {name: np.array([0, 1, -3, 100]).astype(name) for name in names.split()}
    weights = [
        helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(array.dtype), [4], array)
        for name, array in arrays.items()
    ]
    unread = helper.make_tensor("unread", TensorProto.STRING, [1], [b"harmless"])
    save(tmp_path, model([], [], list(arrays), [*weights, unread]))
    check(tmp_path, [], list(arrays.values()))


def reference(name: str, to: str) -> onnx.AttributeProto:
    return onnx.AttributeProto(name=name, ref_attr_name=to, type=onnx.AttributeProto.FLOAT)


def test_functions_with_attributes_defaults_and_omitted_inputs(tmp_path: Path) -> None:
    leaky = node("LeakyRelu", ["a"], ["t"])
    leaky.attribute.append(reference("alpha", "slope"))
    inner = function(
        "Inner",
        ["a", "low"],
        ["r"],
        [leaky, node("Clip", ["t", "low"], ["r"])],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    passed_on = node("Inner", ["a"], ["t"], domain="local")
    passed_on.attribute.append(reference("slope", "k"))
    outer = function(
        "Outer", ["a"], ["r", "a"], [passed_on, node("Neg", ["t"], ["r"])], attributes=["k"]
    )
    nodes = [
        node("Outer", ["x"], ["t", "same"], domain="local", k=0.25),
        node("Outer", ["t"], ["y"], domain="local"),
    ]
    save(tmp_path, model(nodes, outputs=["y", "same"], functions=[inner, outer]))
    first = -np.where(X < 0, X / 4, X)
    check(tmp_path, [X], [-np.where(first < 0, first / 2, first), X])


def external(location: str, **entries: object) -> onnx.ModelProto:
    weight = TensorProto(name="w", dims=[2, 3], data_type=TensorProto.FLOAT)
    weight.data_location = TensorProto.EXTERNAL
    for key, entry in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(entry))
    return model([node("Add", ["x", "w"], ["y"])], weights=[weight])


def test_external_data_at_an_odd_offset_in_a_subfolder(tmp_path: Path) -> None:
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/all").write_bytes(b"abc" + X.tobytes() + b"more")
    check(save(tmp_path, external("./weights/all", offset=3)), [X], [X + X])


def test_external_data_in_a_cache_of_links(tmp_path: Path) -> None:
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    (blobs / "1234").write_bytes(X.tobytes())
    (snapshot / "data").symlink_to(blobs / "1234")
    (snapshot / "model.onnx").symlink_to(save(blobs, external("data")) / "model.onnx")
    check(snapshot, [X], [X + X])


def test_external_data_stays_in_the_folder_and_in_its_file(tmp_path: Path) -> None:
    folder, outside = tmp_path / "model", tmp_path / "model.bin"
    folder.mkdir()
    outside.write_bytes(X.tobytes())
    (folder / "data").write_bytes(X.tobytes())
    (folder / "link").symlink_to(outside)
    for location in ("../model.bin", "a/../../model.bin", str(outside), "link"):
        assert_refused(save(folder, external(location)), 2, "outside the model's folder")
    assert_refused(save(folder, external("absent")), 2, "beside the model")
    assert_refused(save(folder, external("data", offset=1)), 2, "has only 24")
    assert_refused(save(folder, external("data", offset=-1)), 2, "offset '-1'")
    assert_refused(save(folder, external("data", length=8)), 2, "need 24")


def test_all_that_is_unsupported_is_listed_at_once(tmp_path: Path) -> None:
    hidden = branch(node("Mystery", ["x"], ["m"], domain="com.example"))
    nodes = [
        node("StringConcat", ["s", "s"], ["t"]),
        node("StringConcat", ["t", "t"], ["u"]),
        node("If", ["x"], ["y"], then_branch=hidden, else_branch=hidden),
    ]
    sequence = helper.make_tensor_sequence_value_info("q", TensorProto.FLOAT, None)
    save(tmp_path, model(nodes, [value("x"), value("s", [1], TensorProto.STRING), sequence]))
    listed = ["StringConcat ('t' and 1 more)", "com.example.Mystery", "type string", "sequences"]
    assert_refused(tmp_path, 3, *listed)


def field(number: int, payload: bytes) -> bytes:
    size, length = len(payload), b""
    while size >= 0x80:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def deeply_nested() -> bytes:
    graph = b""
    for _ in range(3000):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


def doubling_functions() -> onnx.ModelProto:
    def twice(level: int) -> list[onnx.NodeProto]:
        op, domain = (f"F{level - 1}", "local") if level else ("Neg", "")
        return [node(op, ["x"], ["t"], domain=domain), node(op, ["t"], ["y"], domain=domain)]

    functions = [function(f"F{level}", ["x"], ["y"], twice(level)) for level in range(30)]
    return model(twice(30), functions=functions)


def with_weight(**fields: Any) -> onnx.ModelProto:
    weight = TensorProto(name="w", data_type=TensorProto.INT64, **fields)
    return model([node("Neg", ["w"], ["y"])], weights=[weight])


CALL = node("F", ["x"], ["y"], domain="local")
DAMAGED: dict[str, Callable[[], onnx.ModelProto | bytes]] = {
    "empty": lambda: b"",
    "truncated": lambda: with_weight(dims=[9], raw_data=bytes(72)).SerializeToString()[:60],
    "holds no graph": lambda: onnx.ModelProto(ir_version=10),
    "nest more than": deeply_nested,
    "more memory to unpack": lambda: field(7, field(1, field(4, b"Neg") + field(5, b"") * 500_000)),
    "zero byte": lambda: model([node("Neg", ["x"], ["y\0z"])]),
    "cycle": lambda: model([node("Add", ["x", "t"], ["y"]), node("Neg", ["y"], ["t"])]),
    "defined twice": lambda: model([node("Neg", ["x"], ["y"])] * 2),
    "did you mean 'x'": lambda: model([node("Neg", ["X"], ["y"])]),
    "calls itself": lambda: model([CALL], functions=[function("F", ["x"], ["y"], [CALL])]),
    "more than 2000000 nodes": doubling_functions,
    "not the 3 int64": lambda: with_weight(dims=[3], int64_data=[1, 2]),
    "not the 1000000000000 int64": lambda: with_weight(dims=[10**12], raw_data=bytes(8)),
    "negative or past the limit": lambda: with_weight(dims=[2**62, 4]),
}


@pytest.mark.parametrize("fragment", DAMAGED)
def test_a_damaged_file_is_refused_with_the_cause(fragment: str, tmp_path: Path) -> None:
    folder = tmp_path.parent / "damaged"  # whose name must not hold the fragment
    folder.mkdir(exist_ok=True)
    assert_refused(save(folder, DAMAGED[fragment]()), 2, fragment)


def test_a_built_model_satisfies_the_checker_and_runs_in_onnx_runtime(tmp_path: Path) -> None:
    subprocess.run([SAVE_MODEL, tmp_path / "model.onnx"], check=True, timeout=60)
    built = onnx.load(tmp_path / "model.onnx")
    onnx.checker.check_model(built, full_check=True)
    assert {"__ipu_number", "__pipeline_stage"} <= {a.name for a in built.graph.node[-1].attribute}
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (result,) = session.run(None, {"x": X, "c": np.array(True)})
    np.testing.assert_allclose(result, -np.maximum(X + np.arange(3), 0.5), rtol=1e-6)


def test_saved_models_satisfy_the_checker_and_keep_their_nodes(tmp_path: Path) -> None:
    paths = sorted(DATA.glob("node/*/model.onnx"))
    pairs = [(path, tmp_path / f"{path.parent.name}.onnx") for path in paths]
    subprocess.run(
        [SAVE_MODEL, *(path for pair in pairs for path in pair)], check=True, timeout=200
    )
    refused = Path(__file__).with_name("refused.txt").read_text().splitlines()
    for path, saved in pairs:
        if not saved.exists():
            assert name_of(path.parent) in refused or not has_only_our_tensors(path.parent)
            continue
        before, after = onnx.load(path), onnx.load(saved)
        onnx.checker.check_model(after)
        assert [(n.op_type, n.input, n.output) for n in after.graph.node] == [
            (n.op_type, n.input, n.output) for n in before.graph.node
        ]
