source: >-
  STMicroelectronics/STM32N6-GettingStarted-ImageClassification for stedgeai; ST Edge AI Core's page
  on AiRunner
tool: ST Edge AI Core
time_limit_s: 1800
settings:
  series: stm32h7
command: |
  part=${1%.onnx}
  exec "${STEDGEAI:-stedgeai}" generate --model "$1" --target {{series}} --name "$(basename "$part")" \
    --output "$part.st" --workspace "$part.workspace"
files:
  adapter.py: |
    """Talks to a board that runs ST's validation firmware with these parts. ST_RUNNER names the link."""

    import atexit
    import os
    from pathlib import Path

    import numpy as np
    from run import channels_last, dequantize, quantize, refuse, require


    def long_axes(shape):
        return [size for size in shape if size != 1]


    def to_device(array, port):
        if long_axes(array.shape) != long_axes(port["shape"]):
            array = channels_last(array)
        return quantize(array, port["type"], port["scale"], port["zero_point"]).reshape(port["shape"])


    def from_device(array, port, shape):
        if len(shape) == 4 and long_axes(array.shape) != long_axes(shape):
            array = np.moveaxis(array.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
        return dequantize(array, port["scale"], port["zero_point"])


    def load_part(runner, part, tensors):
        name = Path(part["file"]).stem
        if name not in runner.names:
            refuse(f"the firmware holds {runner.names}, and not {name}")
        model = runner.session(name)
        shapes = [tensors[output]["shape"] for output in part["outputs"]]

        def step(inputs):
            outputs, _ = model.invoke([to_device(*pair) for pair in zip(inputs, model.get_input_infos())])
            return [from_device(*each) for each in zip(outputs, model.get_output_infos(), shapes)]

        return step


    def load(parts, tensors):
        runner = require("stm_ai_runner").AiRunner()
        runner.connect(os.environ.get("ST_RUNNER", "serial"))
        if not runner.is_connected:
            refuse(f"no board answers: {runner.get_error()}")
        atexit.register(runner.disconnect)
        return [load_part(runner, part, tensors) for part in parts]
