"""What ir2tflite writes, read back and run by LiteRT's reference kernels."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from onnx_support import tool
from tflite_builder import interpreter

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def written(ir, *flags):
    return tool("ir2tflite", *flags, data=ir)


def unpacked(content):
    return schema.ModelT.InitFromPackedBuf(content)


def builtins(content):
    model = unpacked(content)
    codes = [NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in model.operatorCodes]
    return [codes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]


def run(content, feed, delegate=False):
    """With `delegate`, as LiteRT runs it by default: through XNNPACK."""
    runner = Interpreter(model_content=content) if delegate else interpreter(content)
    runner.allocate_tensors()
    for port in runner.get_input_details():
        runner.set_tensor(port["index"], feed[port["name"]])
    runner.invoke()
    return {port["name"]: runner.get_tensor(port["index"]) for port in runner.get_output_details()}


def run_channels_last(content, feed, like):
    """Takes and gives images of N x C x H x W. `like` has the outputs' shapes."""
    shapes = {port["name"]: tuple(port["shape"]) for port in interpreter(content).get_input_details()}
    turned = {k: v if v.shape == shapes[k] else v.transpose(0, 2, 3, 1) for k, v in feed.items()}
    got = run(content, turned)
    return {k: v if v.shape == like[k].shape else v.transpose(0, 3, 1, 2) for k, v in got.items()}


def random_codes(content, seed=0):
    rng, feed = np.random.default_rng(seed), {}
    for port in interpreter(content).get_input_details():
        if port["quantization"][0]:
            limits = np.iinfo(port["dtype"])
            feed[port["name"]] = rng.integers(limits.min, limits.max, port["shape"], port["dtype"])
        else:
            feed[port["name"]] = rng.standard_normal(port["shape"]).astype(port["dtype"])
    return feed
