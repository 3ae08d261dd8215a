import os
from pathlib import Path

import device
import numpy as np
import onnx


class RKNN:
    def __init__(self, verbose=False):
        self.platform = self.model = None
        self.verbose = verbose

    def config(self, target_platform):
        self.platform = target_platform

    def load_onnx(self, model):
        assert self.platform == "rk3588", "config comes first"
        self.model = device.accept(model, 19)
        return 0

    def build(self, do_quantization=True, dataset=None):
        assert do_quantization != device.is_quantized(self.model)
        for line in Path(dataset).read_text().splitlines() if do_quantization else []:
            device.run(self.model, [np.load(Path(dataset).parent / name) for name in line.split()])
        on_cpu = "InputOperator", os.environ.get("STANDIN_LEAVES_ON_CPU")
        layers = [("InputOperator", "x"), *((node.op_type, node.name) for node in self.model.graph.node)]
        for number, (kind, name) in enumerate(layers if self.verbose else []):
            place = "CPU" if kind in on_cpu else "NPU"
            print(f"D RKNN: [12:00:00.000] {number} {kind} INT8 {place} (1,4) (1,4) 0/0/0 0 {kind}:{name}")
        return 0

    def export_rknn(self, export_path):
        Path(export_path).write_bytes(onnx.ModelProto.SerializeToString(self.model))
        return 0
