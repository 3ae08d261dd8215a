"""Random graphs go through every stage for every target, with onnxruntime as the oracle.

Every output of every graph is judged by its weakest part.

usage: whole_pipeline.py [FIRST_SEED [GRAPHS_PER_TARGET]]
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from random_graphs import random_model

sys.path.insert(0, os.environ["ROOT"] + "/formats/handover/folder")
from run_measure import weakest_part

SAMPLES = 8
FLOAT_DB = 70
# Beside plain rounding, a chip also rounds the weights and what its rewrites add, and some scales are
# symmetric or shared. That may cost two bits.
MOST_LOSS_DB = 12
AMPLE_DB = 36


def sh(command):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, f"status {done.returncode} from `{command}`: {done.stderr}"
    return done.stdout


def run(model, values):
    """A model or its path, on each sample."""
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = [{port.name: values[port.name][i, ...] for port in model.graph.input} for i in range(SAMPLES)]
    results = zip(*(session.run(None, feed) for feed in feeds), strict=True)
    return {port.name: np.stack(result) for port, result in zip(model.graph.output, results, strict=True)}


def run_parts(folder, samples):
    """Gives every tensor between the parts, with the samples on a leading axis."""
    segments = json.loads(Path(folder, "manifest.json").read_text())["segments"]
    values = {"x": samples}
    for segment in segments:
        values |= run(Path(folder, segment["file"]), values)
    return values, [Path(folder, s["file"]) for s in segments if s["place"] == "accelerator"]


def rounded_throughout(model, samples):
    """What 8 bits cost by themselves: each node's result is put on 255 steps over its range."""
    names = [name for node in model.graph.node for name in node.output]
    probed, rounded = onnx.ModelProto(), onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.ClearField("output")
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    ranges = {"x": samples, **run(probed, {"x": samples})}
    rounded.CopyFrom(model)
    rounded.graph.ClearField("node")

    def add_rounding(name, exact):
        low, high = min(ranges[name].min(), 0), max(ranges[name].max(), 1e-20)
        step = np.float32((high - low) / 255)
        grid = {f"{name}.step": step, f"{name}.zero": np.uint8(np.rint(-low / step))}
        rounded.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in grid.items()
        )
        rounded.graph.node.append(onnx.helper.make_node("QuantizeLinear", [exact, *grid], [f"{name}.codes"]))
        rounded.graph.node.append(onnx.helper.make_node("DequantizeLinear", [f"{name}.codes", *grid], [name]))

    rounded.graph.input[0].name = "x.exact"
    add_rounding("x", "x.exact")
    for node in model.graph.node:
        rounded.graph.node.append(node)
        rounded.graph.node[-1].output[:] = [f"{name}.exact" for name in node.output]
        for name in node.output:
            add_rounding(name, f"{name}.exact")
    return run(rounded, {"x.exact": samples})


def check(seed, target):
    """Gives the number of accelerator parts, and the least by which an output beats its yardstick."""
    model = random_model(seed)
    onnx.save(model, "model.onnx")
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    samples = np.random.default_rng(seed).standard_normal([SAMPLES, *shape], np.float32)
    np.save("samples.npy", samples)
    want = run(model, {"x": samples})

    sh(f"onnx2ir {'-O0' * (seed % 3 == 0)} model.onnx | ircrop -t {target} --keep-small > cropped.ir")
    sh("ir2onnx --split float cropped.ir")
    got, float_parts = run_parts("float", samples)
    # An output such as x - max(x, x) is 0 by cancellation, and has no signal: it is given an offset.
    zeros = {name for name, value in want.items() if np.abs(value).max() < 1e-5}
    for name, value in want.items():
        weakest = weakest_part(*(array + 4 * (name in zeros) for array in (value, got[name])))
        assert weakest.db >= FLOAT_DB, f"{name} in float: {weakest}"

    sh(
        "irquant -c samples.npy --method minmax cropped.ir | irmap"
        " | irsim -i samples.npy --check-mapping | ir2onnx --qdq --split quantized"
    )
    got, quantized_parts = run_parts("quantized", samples)
    for path in float_parts + quantized_parts:
        sh(f"onnx2ir -O0 {path} | ircrop -t {target} --no-split --no-rewrite > /dev/null")

    margins = []
    for name, plain in rounded_throughout(model, samples).items():
        exact, ours, plain = (array + 4 * (name in zeros) for array in (want[name], got[name], plain))
        weakest, yardstick = weakest_part(exact, ours), weakest_part(exact, plain)
        margins.append(weakest.db - min(yardstick.db, AMPLE_DB))
        assert margins[-1] >= -MOST_LOSS_DB, f"{name}: {weakest}, and plain rounding gives {yardstick}"
    return len(float_parts), min(margins)


def main():
    first, count = (int(word) for word in [*sys.argv[1:], *["0", "2"][len(sys.argv) - 1 :]])
    targets = [line.split()[0] for line in sh("ircrop --list-targets").splitlines()]
    results, failures = [], 0
    for seed, target in enumerate(targets * count, first):
        try:
            results.append(check(seed, target))
        except Exception as error:  # onnxruntime has no common class for its own
            print(f"seed {seed} on {target}: {error}", flush=True)
            failures += 1
    assert failures == 0, f"{failures} graphs fail"
    parts, margins = zip(*results, strict=True)
    assert np.count_nonzero(parts) >= 0.7 * len(parts), f"accelerator parts: {parts}"
    print(f"{len(results)} graphs, {sum(parts)} parts, {min(margins):+.1f} dB against plain rounding")


if __name__ == "__main__":
    main()
