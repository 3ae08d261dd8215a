"""Random graphs with masks and offsets go through each target's rewrites, and are judged channel by channel.

usage: rewrites_random.py [FIRST_SEED [GRAPHS_PER_TARGET]]
"""

import json
import sys

import numpy as np
import onnx
from onnx_support import reference, tool
from random_graphs import Grower


class HarshGrower(Grower):
    """Adds the steps that tempt a rewrite to cancel, and windows that are uneven or have three axes."""

    def along(self, shape, values):
        return self.constant(np.reshape(values, [-1, *[1] * (len(shape) - 2)]))

    def mask(self, x, shape):
        if shape[1] < 2:
            return None
        kind, size = self.pick("Max", "Min"), self.pick(1e4, 1e9, np.inf)
        masks = np.resize([0, -size if kind == "Max" else size], shape[1])
        other = self.pick(*[y for y in self.tensors if self.shapes[y] == shape])
        masked = self.op("Add", x, self.along(shape, masks))
        if self.pick(True, False, False):
            return self.op("Sub", x, self.op("Reduce" + kind, masked, self.ints(1)))
        return self.op(kind, *self.pick((masked, other), (other, masked)))

    def offset(self, x, shape):
        """Every other channel lies far away, and a Clip brings it back."""
        far = self.op("Add", x, self.along(shape, np.resize([0, self.pick(-3e4, 3e4)], shape[1])))
        bound = self.pick(3, 50)
        return self.op("Clip", far, self.constant(-bound), self.constant(bound))

    def mirror(self, x, shape):
        if len(shape) != 4 or min(shape[2:]) < 3:
            return None
        pads = [0, 0, self.pick(1, 2), 1, 0, 0, 1, self.pick(0, 2)]
        return self.op("Pad", x, self.ints(*pads), mode=self.pick("reflect", "edge"))

    def average(self, x, shape):
        if len(shape) != 4 or min(shape[2:]) < 3:
            return None
        pads = self.rng.integers(0, 3, 4).tolist()
        return self.op("AveragePool", x, kernel_shape=[3, 3], pads=pads, count_include_pad=self.pick(0, 1))

    def video(self, x, shape):
        if len(shape) != 4 or shape[1] % 4 or min(shape[2:]) < 3:
            return None
        x = self.op("Reshape", x, self.ints(shape[0], -1, 4, *shape[2:]))
        window = {"kernel_shape": [3, self.pick(1, 3), 3], "strides": [self.pick(1, 2), 1, 1]}
        window["pads"] = [1, 0, 1] * 2
        weights = self.random(2, shape[1] // 4, *window["kernel_shape"], fan_in=9)
        y = self.op(*self.pick(("Conv", x, weights), ("MaxPool", x), ("AveragePool", x)), **window)
        return self.op("Reshape", y, self.ints(shape[0], -1, *self.shapes[y][3:]))

    def harsh_step(self):
        x = self.tensors[-1]
        y = self.pick(self.mask, self.mask, self.offset, self.mirror, self.average, self.video)(
            x, self.shapes[x]
        )
        self.tensors += [y] if y else []


def harsh_model(seed, steps=10):
    grower = HarshGrower(seed)
    while len(grower.tensors) <= steps:
        grower.pick(grower.step, grower.step, grower.harsh_step)()
    read = {name for node in grower.nodes for name in node.input}
    return grower.model([y for y in grower.tensors if y not in read])


def by_channel(values):
    return np.moveaxis(np.float64(values), 1, 0).reshape(values.shape[1], -1)


def check(seed, target):
    """Gives the rewrites that were used."""
    model = harsh_model(seed)
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    x = np.random.default_rng(seed).standard_normal(shape, np.float32)
    want, nudged = reference(model, {"x": x}), reference(model, {"x": x * np.float32(1 + 1e-6)})
    cropped = tool(
        "ircrop", "-t", target, "--keep-small", data=tool("onnx2ir", data=model.SerializeToString())
    )
    got = reference(onnx.load_from_string(tool("ir2onnx", data=cropped)), {"x": x})
    for name, value in want.items():
        right = by_channel(value)
        # A channel is measured by its own spread, unless the graph itself magnifies rounding.
        slack = 1e-3 * right.std(1) + 2e-5 * (1 + np.abs(right).max(1))
        slack += 20 * np.abs(by_channel(nudged[name]) - right).max(1)
        errors = np.abs(by_channel(got[name]) - right).max(1)
        assert (errors <= slack).all(), f"{name}: channels are off by {errors}, and may be by {slack}"
    return {
        item["rule"] for item in json.loads(tool("irreport", "-f", "json", data=cropped))["crop"]["rewrites"]
    }


def main():
    first, count = (int(word) for word in [*sys.argv[1:], *["0", "3"][len(sys.argv) - 1 :]])
    targets = [line.split()[0] for line in tool("ircrop", "--list-targets").decode().splitlines()]
    used, failures = set(), 0
    for seed, target in enumerate(targets * count, first):
        try:
            used |= check(seed, target)
        except AssertionError as error:
            print(f"seed {seed} on {target}: {error}", flush=True)
            failures += 1
    assert failures == 0, f"{failures} graphs fail"
    assert len(used) >= 15, used
    print(f"{len(targets) * count} graphs, {len(used)} rewrites")


if __name__ == "__main__":
    main()
