"""Ports are int8 with channels last, padded before and after, and hold a sample for each core.

The outputs have no names, and come in the opposite order.
"""

import json
from pathlib import Path

import device
import numpy as np
import onnx


class TensorInfo:
    dtype, name = np.int8, ""

    def __init__(self, shape, grid, cores):
        self.scale, self.zero_point = grid
        self.unpadded_shape = device.to_last(np.empty((cores, *shape[1:]))).shape
        self.padding = [(0, 0)] * (len(shape) - 1) + [(1, 3)]
        self.shape = (*self.unpadded_shape[:-1], self.unpadded_shape[-1] + 4)


class Model:
    def __init__(self, path):
        self.graph = onnx.load(Path(path).with_name("core.onnx"))
        shapes = device.shapes([*self.graph.graph.input, *self.graph.graph.output])
        compiled = json.loads(Path(path).read_text())
        self.cores = compiled["cores"]
        self.ports = [TensorInfo(*each, self.cores) for each in zip(shapes, compiled["grids"], strict=True)]

    def inputs(self):
        return self.ports[:1]

    def outputs(self):
        return self.ports[:0:-1]

    def run(self, inputs, outputs):
        (codes,), port = inputs, self.ports[0]
        assert codes.shape == port.shape and (codes[..., -3:] == port.zero_point).all()
        array = device.to_first(device.decode(codes[:1, ..., 1:-3], port.scale, port.zero_point))
        results = device.run(self.graph, [array])[::-1]
        for result, room, port in zip(results, outputs, self.outputs(), strict=True):
            room[:1, ..., 1:-3] = device.encode(device.to_last(result), port.scale, port.zero_point)


class Connection:
    def load_model_instance(self, model, num_sub_devices, aipu_cores):
        assert num_sub_devices == aipu_cores == model.cores
        return model


class Context:
    load_model, free_cores = Model, 4

    def device_connect(self, device=None, num_sub_devices=1):
        self.free_cores -= num_sub_devices
        assert self.free_cores >= 0, "the chip has four cores"
        return Connection()
