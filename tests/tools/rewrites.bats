# What ircrop's rewrites and --extract make of whole models.
load common

# Writes m.onnx from a graph in ONNX's text syntax, at opset $1.
model() {
  "$PYTHON" -c 'import sys, onnx, onnx_support
onnx.save(onnx_support.model(sys.argv[1], sys.argv[2], ", \"ai.onnx.ml\": 3"), "m.onnx")' "$@"
}

# The names of the IR's inputs, then those of its outputs.
ports() {
  irreport -f json | "$PYTHON" -S -c 'import json, sys
model = json.load(sys.stdin)["model"]
print(*(port["name"] for port in model["inputs"]), "->", *(port["name"] for port in model["outputs"]))'
}

CHAIN='(float[1,4] x, float[1,2] z) => (float[1,2] y) {
  a = Relu(x) l, r = Split<axis = 1, num_outputs = 2>(a) s = Sin(l) m = Mul(s, r) y = Add(m, z) }'

@test "random graphs with masks and offsets keep every channel through each target's rewrites" {
  "$PYTHON" "$ROOT/tests/oracle/rewrites_random.py"
}

@test "the data beside a mask survives quantization, whether or not the chip has Max" {
  "$PYTHON" - << 'END'
import numpy as np
from onnx_support import exported, imported, model, normal, reference, tool

x = normal(4, 1, 16, 16, 16)
np.save("x.npy", x)
weights = {name: normal(16, 16, 3, 3 + i)[..., :3] / 12 for i, name in enumerate("uvw")}
for kind, size, target in ("Max", -1e9, "axelera-metis"), ("Min", 1e4, "rk3588"), ("Max", -np.inf, "stm32n6"):
    source = model(17, f"""(float[1,16,16,16] x) => (float[1,16,12,12] y) {{
        a = Conv(x, u) b = Conv(x, v) c = Add(b, mask) d = {kind}(a, c) y = Conv(d, w) }}""",
        mask=np.float32([0, size] * 8).reshape(16, 1, 1), **weights)
    cropped = tool("ircrop", "-t", target, "--keep-small", data=imported(source))
    quantized = exported(tool("irquant", "-c", "x.npy", "--method=minmax", data=cropped), "--qdq")
    assert any(node.op_type == "QuantizeLinear" for node in quantized.graph.node)
    want, got = (reference(m, {"x": x[0]})["y"] for m in (source, quantized))
    assert np.sum((want - got) ** 2) < 1e-3 * np.sum(want**2), target
END
}

@test "no export has an AveragePool whose pads onnxruntime miscounts" {
  "$PYTHON" - << 'END'
import itertools
import numpy as np
from onnx_support import exported, imported, model, normal, reference

for axes, ceil in (2, 0), (2, 1), (3, 0):
    x, cases = normal(1, 2, *[6] * axes), list(itertools.product((0, 1), repeat=2 * axes))[:: 9 if axes == 3 else 1][:: 9 if axes == 3 else 1]
    body = "".join(
        f"y{i} = AveragePool<kernel_shape = {[3] * axes}, strides = {[1 + ceil] * axes}, pads = {list(pads)},"
        f" ceil_mode = {ceil}, count_include_pad = 1>(x) " for i, pads in enumerate(cases))
    outputs = ", ".join(f"float[{','.join('?' * x.ndim)}] y{i}" for i in range(len(cases)))
    source = model(18, f"(float{list(x.shape)} x) => ({outputs}) {{ {body} }}")
    for opset in 17, 19:
        got = reference(exported(imported(source), f"--opset={opset}"), {"x": x})
        for i, pads in enumerate(cases):
            # The sum over zeros, divided by the taps that lie within the pads.
            widths = [(0, 0)] * 2 + list(zip(pads[:axes], pads[axes:]))
            padded = np.pad(x, widths)
            want = np.zeros(got[f"y{i}"].shape, np.float32)
            for at in np.ndindex(want.shape[2:]):
                window = padded[(..., *(slice(k * (1 + ceil), k * (1 + ceil) + 3) for k in at))]
                want[(..., *at)] = window.mean(tuple(range(2, x.ndim)))
            np.testing.assert_allclose(got[f"y{i}"], want, atol=1e-5, err_msg=f"{pads} at {opset}")
END
}

@test "--extract makes the cut points the model's ports, and without it they stay inside" {
  model 18 "$CHAIN"
  onnx2ir m.onnx > m.ir
  [ "$(ircrop --extract --outputs s,r m.ir | ports)" = "x -> s r" ]
  [ "$(ircrop -q --extract --inputs l m.ir | ports)" = "l x z -> y" ]
  [ "$(ircrop -t stm32h7 --extract --inputs a --outputs m m.ir | ports)" = "a -> m" ]
  [ "$(ircrop -t stm32h7 --inputs a --outputs m m.ir | ports)" = "x z -> y" ]
}

@test "a cut point may have commas in its name" {
  model 18 '(float[2] x) => (float[2] y) { s = Sin(x) c = Cos(x) y = Add(s, c) }'
  "$PYTHON" -c 'import onnx
model = onnx.load("m.onnx")
model.graph.node[0].output[0] = model.graph.node[2].input[0] = "sine(0,1)"
onnx.save(model, "m.onnx")'
  [ "$(onnx2ir m.onnx | ircrop --extract --outputs 'sine(0,1),c' | ports)" = "x -> sine(0,1) c" ]
}

@test "--extract cuts a cropped model again, for its own target" {
  model 18 "$CHAIN"
  onnx2ir m.onnx | ircrop -t stm32h7 --inputs a --deny Add > m.ir
  ircrop --extract --inputs s,r --outputs m m.ir | irmap | ir2c --dir c --main
  cc -o run c/*.c -lm
  "$PYTHON" -c 'import numpy as np, subprocess
result = subprocess.run("./run", input=np.float32([2, 3, 5, 7]).tobytes(), stdout=subprocess.PIPE).stdout
assert list(np.frombuffer(result, np.float32)) == [10, 21]'
}

@test "--extract refuses cut points that leave nothing, or that nothing needs" {
  model 18 "$CHAIN"
  onnx2ir m.onnx > m.ir
  run -2 ircrop --extract m.ir -o out.ir
  run -2 ircrop --extract --outputs nowhere m.ir -o out.ir
  run -1 ircrop --extract --inputs s --outputs s m.ir -o out.ir
  run -1 ircrop --extract --inputs m --outputs s m.ir -o out.ir
  [[ $output == *'no output is computed from "m"'* && ! -e out.ir ]]
}

@test "a dropped input takes its column names with it" {
  model 18 '(float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, 2, 3, 4}> { a = Tanh(x) y = MatMul(a, w) }'
  printf 'pressure,flow\n1,2\n3,5\n' > table.csv
  onnx2ir m.onnx | irsim -q -i table.csv > m.ir
  grep -q pressure m.ir
  ircrop --extract --outputs a m.ir | grep -c pressure
  ircrop --extract --inputs a m.ir > rest.ir
  run -1 grep pressure rest.ir
}

@test "a quantized tensor is a cut point under its own name and its DequantizeLinear's" {
  model 18 '(float[1,4] x) => (float[1,4] seen, float[1,4] y) <float s = {0.1}, int8 z = {0}> {
    t = Tanh(x) q = QuantizeLinear(t, s, z) seen = DequantizeLinear(q, s, z)
    inner = DequantizeLinear(q, s, z) y = Sin(inner) }'
  onnx2ir m.onnx > m.ir
  for name in t seen inner; do
    ircrop -t stm32h7 --outputs $name m.ir | irreport -f json | grep -c 'outside --inputs'
    [ "$(ircrop --extract --outputs $name m.ir | ports)" = "x -> $name" ]
  done
}

@test "the guard of an input fork stays on the accelerator through irquant, and is not doubled" {
  "$PYTHON" - << 'END'
import json
from onnx_support import imported, model, normal, tool

source = model(17, "(float[1,32,16,16] x) => (float[1,32,14,14] y) { a = Conv(x, u) b = Conv(x, v) y = Add(a, b) }",
    u=normal(32, 32, 3, 3), v=normal(32, 32, 3, 4)[..., :3])
cropped = tool("ircrop", "-t", "axelera-metis", "--keep-small", data=imported(source))
quantized = tool("irquant", "-c", "random", "--method=minmax", data=cropped)
nodes = json.loads(tool("irreport", "-f", "json", data=quantized))["nodes"]
assert [node["place"] for node in nodes if node["op"] == "Conv"] == ["accelerator"] * 3, nodes
END
}
