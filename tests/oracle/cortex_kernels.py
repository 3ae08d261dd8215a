"""cortex_kernels.py edges|SEED[,int4|,int16] TARGET BUILD...: a core's kernels against LiteRT's bytes.

A BUILD is a core with GCC, "clang" for the target's own core, or "host" for the plain C in their place.
TARGET may be followed by ircrop's flags.
"""

import sys
from pathlib import Path

import numpy as np
from generated_c import STRICT, expect_same, on_core, run_as_c, shell
from tflite_builder import Builder, options

SAME, VALID = 0, 1
NONE, RELU, RELU_1, RELU_6 = range(4)


class Image:
    def __init__(self, b, index, shape):
        self.b, self.index, self.shape = b, index, shape

    def then(self, name, inputs, table, shape, grid="any"):
        return Image(self.b, self.b.op(name, [self.index, *inputs], table, grid=grid), shape)

    def slid(self, kernel, stride, padding, dilation=(1, 1)):
        reach = (np.array(kernel) - 1) * dilation * (padding == VALID)
        return self.shape[0], *map(int, -(-(self.shape[1:3] - reach) // stride))

    def conv(self, channels, kernel, stride=(1, 1), padding=SAME, dilation=(1, 1), groups=1, **how):
        """No `channels` makes it depthwise. `edit` may change the weights' codes, scales and bias."""
        b, inputs = self.b, self.shape[3]
        shape = (channels, *kernel, inputs // groups) if channels else (1, *kernel, inputs)
        w = b.weights(*shape, axis=0 if channels else 3, kind=b.weight_kind)
        bias = b.bias(channels or inputs, self.index, w)
        if "edit" in how and b.kind == b.weight_kind:
            how["edit"](b, w, bias)
        table = options(
            "Conv2D" if channels else "DepthwiseConv2D",
            padding=padding,
            strideH=stride[0],
            strideW=stride[1],
            dilationHFactor=dilation[0],
            dilationWFactor=dilation[1],
            fusedActivationFunction=how.get("activation", NONE),
            **({} if channels else {"depthMultiplier": 1}),
        )
        result = (*self.slid(kernel, stride, padding, dilation), channels or inputs)
        return self.then(
            "CONV_2D" if channels else "DEPTHWISE_CONV_2D", [w, bias], table, result, how.get("grid", "any")
        )

    def pool(self, name, kernel, stride, padding):
        table = options(
            "Pool2D",
            padding=padding,
            filterHeight=kernel[0],
            filterWidth=kernel[1],
            strideH=stride[0],
            strideW=stride[1],
        )
        shape = (*self.slid(kernel, stride, padding), self.shape[3])
        return self.then(name, [], table, shape, self.b.grid_of(self.index))

    def mean(self):
        shape = (self.shape[0], 1, 1, self.shape[3])
        return self.then(
            "MEAN", [self.b.ints([1, 2])], options("Reducer", keepDims=True), shape, self.b.grid(-2, 2)
        )

    def dense(self, channels, axis=None, activation=NONE, rows=None):
        rows = rows or self.shape[0]
        w = self.b.weights(channels, int(np.prod(self.shape)) // rows, axis=axis, kind=self.b.weight_kind)
        table = options("FullyConnected", fusedActivationFunction=activation)
        return self.then(
            "FULLY_CONNECTED", [w, self.b.bias(channels, self.index, w)], table, (rows, channels)
        )

    def pair(self, name, other, activation=NONE):
        table = options(name.title(), fusedActivationFunction=activation)
        return self.then(name, [other.index], table, np.maximum(self.shape, other.shape).tolist())

    def join(self, other):
        shape = (*self.shape[:3], self.shape[3] + other.shape[3])
        table = options("Concatenation", axis=3)
        return self.then("CONCATENATION", [other.index], table, shape, self.b.grid_of(self.index))


def image(b, *shape):
    return Image(b, b.input(*shape), shape)


def contents(b, index, kind):
    buffer = b.model.buffers[b.graph.tensors[index].buffer]
    buffer.data = buffer.data.copy()
    return buffer.data.view(kind)


def scaled(factor, sums=None):
    """Scales the first channel's multiplier, and perhaps sets its bias."""

    def edit(b, w, bias):
        for index in (w, bias):
            b.graph.tensors[index].quantization.scale[0] *= factor
        if sums is not None:
            contents(b, bias, np.int32)[0] = sums

    return edit


def lowest_weights(b, w, _):
    contents(b, w, np.int8)[:] = np.where(contents(b, w, np.int8) < 60, -128, 127)


def edges(b):
    """Sizes below, at and above each tile, and multipliers at and beyond what the loops take."""
    for inputs, channels, width in [(1, 1, 1), (3, 7, 3), (4, 8, 2), (17, 9, 5), (16, 130, 4)]:
        x = image(b, 1, 3, width, inputs)
        yield x.conv(channels, (1, 1), activation=RELU, grid=b.grid(0, 4))
        yield x.conv(channels, (3, 3), (1, 2), activation=RELU_1)
    for channels in (3, 4, 8, 13, 264):
        x = image(b, 1, 4, 5, channels)
        yield x.conv(0, (3, 3), activation=RELU_6, grid=b.grid(-1, 7))
        yield x.conv(0, (2, 2), (2, 2), VALID).pool("MAX_POOL_2D", (2, 2), (1, 1), SAME)
        yield x.pool("AVERAGE_POOL_2D", (3, 2), (2, 1), SAME).mean()
    x = image(b, 2, 7, 6, 8)
    yield x.conv(6, (3, 2), dilation=(2, 3), groups=2)
    yield x.conv(0, (3, 3), dilation=(2, 2), edit=lowest_weights)
    for edit in (scaled(1e-7, 1 << 30), scaled(1e-7, -(1 << 30)), scaled(1e-3), scaled(40), scaled(3000)):
        yield x.conv(4, (1, 1), edit=edit)
    for factor in (200, 400):
        yield x.conv(4, (1, 1), edit=scaled(factor), activation=RELU)
    y = x.conv(8, (3, 3))
    yield y.pair("ADD", x).pair("ADD", y, RELU).pair("MUL", y)
    yield y.dense(5, axis=0)
    x = image(b, 1, 3, 3, 7).conv(7, (2, 2))
    yield x.mean().pair("MUL", x).pair("ADD", x.mean())
    yield x.join(x.conv(3, (1, 1), grid=b.grid_of(x.index))).conv(2, (3, 3))
    for depth, channels in [(3, 1), (16, 4), (333, 6), (1200, 3), (20, 270)]:
        yield image(b, 1, depth).dense(channels, activation=depth % 2)
    yield image(b, 1, 1, 700, 5).conv(9, (1, 5))
    yield image(b, 1, 1, 900, 1).conv(5, (1, 801), (1, 30), VALID)
    yield image(b, 1, 40, 22, 1).conv(3, (30, 20), (5, 1), VALID)
    yield image(b, 1, 4, 300, 16).conv(0, (3, 3), padding=VALID).conv(2, (2, 9), (1, 20))


def random_layer(x, random):
    def two(most):
        return tuple(map(int, random.randint(1, most + 1, 2)))

    kernel, stride, activation = two(4), two(2), int(random.randint(4))
    padding = int(random.randint(2)) if min(x.shape[1:3]) >= 7 else SAME
    choice = random.randint(8)
    if choice < 4:
        channels = int(random.randint(1, 40)) * (choice > 0)
        kernel = (1, 1) if choice == 1 else kernel
        return x.conv(channels, kernel, stride, padding, two(2), activation=activation)
    if choice < 6:
        return x.pool(("MAX_POOL_2D", "AVERAGE_POOL_2D")[choice - 4], kernel, stride, padding)
    other = x.conv(0, kernel) if random.randint(2) else x.mean()
    return x.pair(("ADD", "MUL")[choice - 6], other, activation)


def random_networks(b):
    for _ in range(6):
        x = image(b, *map(int, b.random.randint(1, (3, 14, 14, 24))))
        for _ in range(3):
            x = random_layer(x, b.random)
            if b.random.randint(2):
                yield x
        yield x.dense(int(b.random.randint(1, 20)), axis=b.random.choice([0, None]))


def command(build, core):
    if build == "host":
        return f"cc {STRICT} -fsanitize=address,undefined c/*.c -o run && ./run < in.bin > out.bin"
    if build != "clang":
        return on_core(build)
    headers = "$(dirname $(arm-none-eabi-gcc -print-file-name=libc.a))/../include"
    return (
        f"clang --target=arm-none-eabi -mcpu={core} -mfloat-abi=hard -fshort-enums -O1 {STRICT}"
        f" -isystem {headers} -c c/model.c && {on_core(core, '-z noexecstack model.o c/main.c')}"
    )


def main(cases, target, *builds):
    cases, _, kind = cases.partition(",")
    b = Builder("int16" if kind == "int16" else "int8", 0 if cases == "edges" else int(cases))
    b.weight_kind = "int4" if kind == "int4" else "int8"
    b.graph.outputs = [x.index for x in (edges if cases == "edges" else random_networks)(b)]
    Path("m.tflite").write_bytes(b.serialize())
    samples, want = b.run(2)
    shell(f"tflite2ir -q m.tflite | ircrop -q -t {target} | irmap -q -o m.ir")
    for build in builds:
        expect_same(want, run_as_c("m.ir", samples, want, command(build, target.split()[0])))


if __name__ == "__main__":
    main(*sys.argv[1:])
