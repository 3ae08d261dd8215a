"""tflite_conformance.py [WORD...]: ONNX's own operator tests, through ir2tflite and LiteRT.

Inputs that say how and not on what (shapes, axes, counts) become constants where that is needed.
Prints each test that is refused or wrong, then the counts. Status 1 if any is wrong.
"""

import subprocess
import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx.backend.test.case.node import collect_testcases

Tensors = dict[str, np.ndarray]
# These draw random numbers, or expect what the specification does not say.
SKIPPED: tuple[str, ...] = ("bernoulli", "training_dropout", "qlinearmatmul_2D_int8", "qlinearmatmul_3D_int8")
SKIPPED += ("downsample_scales_linear_align_corners", "downsample_scales_cubic_align_corners")
# These expect an infinity from a sum, for which LiteRT gives the largest finite float.
SKIPPED += ("qk_matmul_bias_3d_mask_causal", "qk_matmul_bias_4d_mask_causal")


def numeric(ports: Any, values: Any) -> Tensors | None:
    arrays = [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]
    if not all(isinstance(a, np.ndarray | np.generic) and a.dtype.type.__module__ == "numpy" for a in arrays):
        return None
    found = {port.name: np.asarray(array) for port, array in zip(ports, arrays, strict=False)}
    return found if all(array.dtype.kind in "fiub" for array in found.values()) else None


def converted(source: onnx.ModelProto, constants: Tensors) -> subprocess.CompletedProcess[bytes]:
    model = onnx.ModelProto()
    model.CopyFrom(source)
    del model.graph.input[:]
    model.graph.input.extend(port for port in source.graph.input if port.name not in constants)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    done = subprocess.run(
        ["onnx2ir", "-q"], input=model.SerializeToString(), capture_output=True, check=False
    )
    return (
        done
        if done.returncode
        else subprocess.run(["ir2tflite", "-q"], input=done.stdout, capture_output=True, check=False)
    )


def agrees(content: bytes, feed: Tensors, want: Tensors) -> bool:
    runner = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    runner.allocate_tensors()
    for port in runner.get_input_details():
        runner.set_tensor(port["index"], feed[port["name"]])
    runner.invoke()
    for port in runner.get_output_details():
        got, value = runner.get_tensor(port["index"]), want[port["name"]]
        slack = {"float16": 1e-2, "float32": 1e-3, "float64": 1e-3}.get(value.dtype.name, 0)
        if (got.dtype, got.shape) != (value.dtype, value.shape) or not np.allclose(
            got, value, slack, slack / 10, equal_nan=True
        ):
            return False
    return len(runner.get_output_details()) == len(want)


def verdict(model: onnx.ModelProto, feed: Tensors, want: Tensors) -> tuple[str, str]:
    done = converted(model, {})
    if done.returncode == 1 and len(feed) > 1:
        done = converted(model, dict(list(feed.items())[1:]))
    if done.returncode:
        cause = " ".join(done.stderr.decode().split()).partition("cause:")[2].partition("fix:")[0]
        return "refused" if done.returncode in (1, 2) else "wrong", cause
    try:
        return "passed" if agrees(done.stdout, feed, want) else "wrong", ""
    except (RuntimeError, ValueError) as failure:
        return "wrong", " ".join(str(failure).split())


def main() -> None:
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    for test in collect_testcases(""):
        wanted = any(word in test.name for word in sys.argv[1:] or [""])
        if not wanted or any(word in test.name for word in SKIPPED):
            continue
        assert test.model is not None and test.data_sets is not None
        feed = numeric(test.model.graph.input, test.data_sets[0][0])
        want = numeric(test.model.graph.output, test.data_sets[0][1])
        if feed and want:
            result, cause = verdict(test.model, feed, want)
            counts[result] += 1
            if result != "passed":
                print(result, test.name, cause, flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "refused", "wrong")))
    sys.exit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
