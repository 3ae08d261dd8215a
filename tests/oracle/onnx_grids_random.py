"""Seeded graphs whose trained ranges clamp hard keep their meaning in float and under other schemes."""

import sys

import numpy as np
from onnx_support import exported, imported, model, reference, simulated, tool

SYMMETRIC = ["--set", "quantization.symmetric_activations=true"]
CONVERSIONS = (
    ([], ["--activation-bits=16"]),
    (["-t", "ethos-u55"], []),
    (["-t", "ethos-u55"], ["--activation-bits=16"]),
    (["-t", "stm32n6", *SYMMETRIC], []),
)
CALLS = (
    "Conv<pads=[1,1,1,1]>({0}, w)",
    "Add({0}, {1})",
    "Mul({0}, {1})",
    "Max({0}, {1})",
    "Relu({0})",
    "Tanh({0})",
    "MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>({0})",
    "Transpose<perm=[0,1,3,2]>({0})",
)


def draw(random):
    constants = {"floats": np.float32(random.normal(size=(4, 4, 3, 3)) / 5)}
    constants |= {"ws": np.float32(0.005), "wz": np.int8(0)}
    body, names = "wq = QuantizeLinear(floats, ws, wz)  w = DequantizeLinear(wq, ws, wz)\n", []
    weighted = random.integers(1, 5)
    for step, name in enumerate("abcdy"):
        low, high = random.choice([0, -1, -1]) * random.uniform(0.3, 1), random.uniform(0.4, 1.2)
        scale, kind = (high - low) / 255, (np.int8, np.uint8)[random.integers(2)]
        constants |= {
            f"{name}s": np.float32(scale),
            f"{name}z": kind(round(-low / scale) + np.iinfo(kind).min),
        }
        call = CALLS[0] if step == weighted else random.choice(CALLS)
        call = call.format(names[-1], random.choice(names)) if step else "Identity(x)"
        body += f"""{name}r = {call}  {name}q = QuantizeLinear({name}r, {name}s, {name}z)
                    {name} = DequantizeLinear({name}q, {name}s, {name}z)\n"""
        names.append(name)
    return model(17, f"(float[1,4,6,6] x) => (float[1,4,6,6] y) {{ {body} }}", **constants)


for seed in range(int(sys.argv[1])):
    random = np.random.default_rng(seed)
    source, feed = draw(random), {"x": np.float32(random.normal(size=(1, 4, 6, 6)))}
    want, ir = reference(source, feed)["y"], imported(source)
    results = {"--float": reference(exported(ir, "--float"), feed)["y"]}
    for target, flags in CONVERSIONS:
        cut = tool("ircrop", "--keep-small", *target, data=ir) if target else ir
        results[" ".join(target + flags)] = simulated(tool("irquant", *flags, data=cut), feed)["y"]
    for how, got in results.items():
        # A few steps of about 0.007; a lost clamp costs tens of them.
        assert np.abs(got - want).max() < 0.05, (seed, how, np.abs(got - want).max())
