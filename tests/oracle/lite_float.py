"""lite_float.py [FIRST_SEED END_SEED]: ir2tflite on float models, LiteRT against onnxruntime."""

import re
import subprocess
import sys

import lite_support as lite
import numpy as np
import onnx_support as support
from onnx_support import normal
from operator_cases import all_cases
from random_graphs import Grower, random_model


def agrees(source, feed=None, slack=1e-4):
    """In both layouts. Gives the builtins of the one with channels last."""
    feed = feed or support.inputs_for(source)
    want, ir = support.reference(source, feed), support.imported(source)
    content = lite.written(ir)
    support.assert_same(want, lite.run(content, feed, delegate=True), slack)
    got = lite.run(content, feed)
    assert list(got) == list(want)
    support.assert_same(want, got, slack)
    turned = lite.written(ir, "--channels-last")
    if all(
        len(set(value.shape[1:])) > 1
        for value in [*feed.values(), *want.values()]
        if value.ndim == 4 and value[0].size > 1
    ):
        support.assert_same(want, lite.run_channels_last(turned, feed, want), slack)
    return lite.builtins(turned)


# What is left out here has a type, a shape or a loop that TFLite lacks.
MAY_BE_REFUSED = (
    "float64|int64|ReduceL.*int32|Slice|Unique|NonMax|Range|MaxUnpool|Roi|RNN|GRU|LSTM|Tree|SVMClassifier"
)


def test_single_operators_agree_or_are_refused_by_name():
    wrong = []
    for name, source, feed in all_cases():
        done = subprocess.run(["ir2tflite"], input=support.imported(source), capture_output=True, check=False)
        if done.returncode != 0:
            assert (done.returncode, done.stdout) == (1, b""), (name, done)
            assert re.search(MAY_BE_REFUSED, name.partition("),")[0]), (name, done)
            continue
        try:
            want = support.reference(source, feed)
            halves = any(value.dtype == np.float16 for value in want.values())
            for delegate in (False, True):
                support.assert_same(want, lite.run(done.stdout, feed, delegate), 0.1 if halves else 1e-4)
        except (AssertionError, RuntimeError, ValueError) as failure:
            wrong.append(f"{name}: {' '.join(str(failure).split())[:200]}")
    assert not wrong, "\n".join(wrong)


def test_operators_that_are_spelled_out():
    unary = ("Sign", "Tan", "Sinh", "Cosh", "Asin", "Acos", "Atan", "Erf", "IsNaN")
    results = [f"{'bool' if op == 'IsNaN' else 'float'}[1, 5, 2, 3] y{op}" for op in (*unary, "LRN", "Least")]
    source = support.model(
        17,
        f"""(float[1, 5, 2, 3] x) => ({", ".join(results)}, int64[1, 5, 2, 3] halves) {{
        {" ".join(f"y{op} = {op}(x)" for op in unary)}
        yLRN = LRN<size = 3, alpha = 0.5>(x)
        yLeast, places = TopK<largest = 0>(x, three)
        halves = Div(places, two)
    }}""",
        three=np.int64([3]),
        two=np.int64(2),
    )
    agrees(source, {"x": np.linspace(1, -1, 30, dtype=np.float32).reshape(1, 5, 2, 3) ** 3})


def test_branches_within_branches():
    source = support.model(
        17,
        """(float[3] x, bool outer, bool inner) => (float[3] y) {
        y = If(outer) <
            then_branch = a () => (float[3] p) {
                p = If(inner) <
                    then_branch = b () => (float[3] q) { q = Sqrt(x) },
                    else_branch = c () => (float[3] r) { r = Neg(x) }>
            },
            else_branch = d () => (float[3] s) { s = Abs(x) }>
    }""",
    )
    for outer, inner in ((True, False), (False, True)):
        agrees(source, {"x": np.float32([-1, 4, 9]), "outer": np.array(outer), "inner": np.array(inner)})


def test_litert_overwrites_no_tensor_that_is_still_needed():
    source = support.model(
        17,
        """(float[4, 6] x) => (float[4, 6] y) {
        a = Tanh(x)
        b = Add(a, row)
        c = Reshape(b, halves)
        d = Softmax(c)
        e = Reshape(d, whole)
        y = Mul(e, b)
    }""",
        row=normal(6),
        halves=np.int64([8, 3]),
        whole=np.int64([4, 6]),
    )
    agrees(source)


def test_random_graphs():
    for seed in SEEDS:
        try:
            agrees(random_model(seed, 10), slack=1e-3)
        except Exception as failure:
            raise AssertionError(f"seed {seed}") from failure


class Shuffler(Grower):
    """Mostly steps that renumber the elements, between those that care where they lie."""

    def regroup(self, x, shape):
        factors, dims, left = [], [1] * self.pick(2, 3, 4, 4, 5, 6), int(np.prod(shape))
        for prime in (2, 3, 5, 7):
            while left % prime == 0:
                factors.append(prime)
                left //= prime
        for factor in [*factors, left]:
            dims[self.rng.integers(len(dims))] *= factor
        return self.op("Reshape", x, self.ints(*dims))

    def permute(self, x, shape):
        return self.op("Transpose", x, perm=self.rng.permutation(len(shape)).tolist())

    def broadcast(self, x, shape):
        kept = [size if self.pick(0, 1) else 1 for size in shape][self.pick(0, 0, 1) :]
        mean = self.op("ReduceMean", x, self.ints(self.rng.integers(len(shape))))
        return self.op(self.pick("Add", "Mul", "Max"), x, self.pick(self.random(*kept), mean))

    def along_axis(self, x, shape):
        axis = int(self.rng.integers(len(shape)))
        places = self.rng.integers(-shape[axis], shape[axis], self.pick((), (2,), (3,)))
        return self.pick(
            lambda: self.op("Softmax", x, axis=axis),
            lambda: self.op("Concat", x, self.op("Neg", x), axis=axis),
            lambda: self.op("Gather", x, self.constant(places, np.int64), axis=axis) if len(shape) > 2 else x,
            lambda: self.op("Slice", x, self.ints(-1), self.ints(-999), self.ints(axis), self.ints(-2)),
            lambda: self.op("Pad", x, self.ints(1, 0), "", self.ints(axis)),
            lambda: self.op("CumSum", x, self.constant(axis, np.int64)),
            lambda: self.op("ReduceMax", x, self.ints(axis), keepdims=int(len(shape) < 3)),
        )()

    def multiply(self, x, shape):
        swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        return self.pick(
            lambda: self.op("MatMul", x, self.random(shape[-1], 3, fan_in=shape[-1])),
            lambda: self.op("MatMul", self.random(2, shape[-2], fan_in=shape[-2]), x),
            lambda: (
                self.op("MatMul", self.op("Tanh", x), self.op("Transpose", x, perm=swap))
                if len(shape) < 6
                else x
            ),
        )()

    def mix(self, x, shape):
        size = self.pick(1, 3)
        weights = self.random(4, shape[1], size, size, fan_in=shape[1] * size * size)
        return self.op("Conv", x, weights, pads=[size // 2] * 4) if len(shape) == 4 else None

    def step(self):
        x = self.pick(*self.tensors[-2:], self.tensors[-1], self.tensors[-1])
        steps = (
            self.regroup,
            self.permute,
            self.permute,
            self.broadcast,
            self.along_axis,
            self.multiply,
            self.mix,
        )
        before, y = len(self.nodes), self.pick(*steps)(x, self.shapes[x])
        if y and y != x and np.prod(self.shapes[y]) <= 6000:
            self.tensors.append(y)
        else:
            del self.nodes[before:]


def test_random_layouts():
    for seed in SEEDS:
        grower = Shuffler(seed)
        while len(grower.tensors) <= 12:
            grower.step()
        read = {name for node in grower.nodes for name in node.input}
        try:
            agrees(grower.model([y for y in grower.tensors if y not in read]), slack=1e-2)
        except Exception as failure:
            raise AssertionError(f"seed {seed}") from failure


def test_a_classifier_is_one_builtin_a_layer():
    source = support.model(
        17,
        """(float[1, 3, 8, 6] x) => (float[1, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w)
        b = Relu(a)
        c = Conv<group = 4, pads = [0, 0, 1, 1], strides = [2, 2]>(b, d)
        e = Clip(c, zero, six)
        f = Flatten(e)
        y = Gemm(f, m)
    }""",
        w=normal(4, 3, 3, 3),
        d=normal(4, 1, 3, 3),
        m=normal(48, 5),
        zero=np.float32(0),
        six=np.float32(6),
    )
    assert agrees(source) == ["CONV_2D", "DEPTHWISE_CONV_2D", "RESHAPE", "FULLY_CONNECTED"]


def test_padding_that_is_not_same_is_a_pad():
    source = support.model(
        17,
        """(float[1, 3, 8, 12] x) => (float[1, 4, 2, 3] y) {
        a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)
        y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(a)
    }""",
        w=normal(4, 3, 3, 3) - 1,
    )
    assert agrees(source) == ["PAD", "CONV_2D", "PADV2", "MAX_POOL_2D"]


def test_a_channel_shuffle_costs_no_transpose():
    for before, after, want in (
        ("Abs(x)", "Conv(d, w)", ["ABS", "CONV_2D"]),
        ("Conv(x, w)", "Conv<group = 6>(d, each)", ["CONV_2D", "DEPTHWISE_CONV_2D"]),
        ("MaxPool<kernel_shape = [1, 1]>(x)", "Conv<group = 6>(d, each)", None),
    ):
        source = support.model(
            17,
            f"""(float[1, 6, 4, 5] x) => (float[1, 6, 4, 5] y) {{
            m = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)
            a = {before.replace("(x", "(m")}
            b = Reshape(a, groups)
            c = Transpose<perm = [0, 2, 1, 3, 4]>(b)
            d = Reshape(c, image)
            y = {after}
        }}""",
            w=normal(6, 6, 1, 1),
            each=normal(6, 1, 1, 1),
            groups=np.int64([1, 2, 3, 4, 5]),
            image=np.int64([1, 6, 4, 5]),
        )
        used = agrees(source)[1:]
        assert used == want if want else used[-2:] == ["GATHER", "DEPTHWISE_CONV_2D"], used


def test_the_file_has_a_signature_and_aligned_buffers():
    source = support.model(
        17,
        "(float[2, 3] b, float[2, 3] a) => (float[2, 5] z, float[2, 3] y, float[2, 3] a)"
        "{ y = Identity(b) z = MatMul(a, w) }",
        w=normal(3, 5),
    )
    agrees(source)
    content, feed = lite.written(support.imported(source)), support.inputs_for(source)
    got = lite.interpreter(content).get_signature_runner("serving_default")(**feed)
    support.assert_same(support.reference(source, feed), got)
    assert content.index(normal(3, 5).T.tobytes()) % 16 == 0
    assert {code.version for code in lite.unpacked(content).operatorCodes} == {1}


def test_what_cannot_be_written_is_refused_by_name():
    for text, words in (
        ("(float[4] x) => (int64[1, N] y) { [where] y = NonZero(x) }", 'NonZero "where"'),
        ("(double[4] x) => (double[4] y) { [root] y = Sqrt(x) }", "Sqrt of float64"),
    ):
        assert words in support.refusal(1, "ir2tflite", data=support.imported(support.model(17, text)))


def test_the_advice_on_a_refusal_leads_to_a_file():
    source = support.model(
        17,
        "(float[2, 3] x) => (int64[2, N] y) { a = MatMul(x, w) b = Relu(a) y = NonZero(b) }",
        w=normal(3, 5),
    )
    source.graph.node[1].output[0] = source.graph.node[2].input[0] = "it's $(b)"
    ir = support.imported(source)
    command = re.search(r"ircrop --extract .*(?=, and )", support.refusal(1, "ir2tflite", data=ir))[0]
    assert lite.builtins(lite.written(support.tool("bash", "-c", command, data=ir))) == ["FULLY_CONNECTED"]


SEEDS = range(*map(int, sys.argv[1:] or [12]))
support.run_tests(globals())
