"""A compiler for an invented chip. It answers from a thread, so that a call costs only a shell."""

import os
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import onnx

COMMAND = 'echo {} > asked; read -r status words < answered; echo "$words"; exit "$status"'


def nodes(model):
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    shapes = {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    constants = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    makers = {name: node.op_type for node in graph.node for name in node.output}
    for node in graph.node:
        inputs = [name for name in node.input if name]
        yield SimpleNamespace(
            op=node.op_type,
            name=node.name,
            get=({a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}).get,
            shapes=[(shapes | constants)[name] for name in inputs],
            constant=[name in constants for name in inputs],
            output=shapes[node.output[0]],
            after=[makers.get(name) for name in inputs],
        )


@contextmanager
def compiler(objection):
    """`objection(model)` gives the words of a refusal, or None. Yields the models that it was given."""
    given = []

    def serve(asked, answered):
        while (path := asked.readline().strip()) != "end":
            given.append(onnx.load(path))
            try:
                onnx.checker.check_model(given[-1])
                words = objection(given[-1])
            except Exception as error:  # as a compiler crashes
                words = type(error).__name__
            os.write(answered, f"{int(words is not None)} {words or ''}\n".encode())

    for name in ("asked", "answered"):
        os.mkfifo(name)
    asked, answered = (os.open(name, os.O_RDWR) for name in ("asked", "answered"))
    thread = threading.Thread(target=serve, args=(os.fdopen(asked), answered), daemon=True)
    thread.start()
    try:
        yield given
    finally:
        os.write(asked, b"end\n")
        thread.join()
        for name in ("asked", "answered"):
            os.remove(name)
