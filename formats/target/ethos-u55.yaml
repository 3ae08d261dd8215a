# Vela reads TFLite, channels last. Its rules are restated here for ONNX's operators, channels first,
# as ir2tflite writes them. scripts/compare/vela_verdicts.py sets each beside Vela's own verdict.
name: ethos-u55
title: Arm Ethos-U55 (Vela)
sdk: "5.2"
sources:
  S: ethos-u-vela 5.2.0, the SUPPORTED_OPS.md that its --supported-ops-report writes
  V: that release's verdicts on small files from ir2tflite
  A: that release's ethosu/vela/architecture_features.py

handover: tflite

graph:
  source: S, V
  require:
    - ranks <= 6
    - types == 'float' if op != 'ArgMax'

x-shared:
  - &plain {source: S}
  - &planes rank in [3, 4]
  - &window kernel[0] <= 256 and product(kernel) <= 65536

unlisted: {source: S}
operators:
  Conv:
    source: S
    require:
      - *planes
      - constant_parameters
      - stride <= 3 if depthwise
      - stride <= 3 or dilation == 1
  ConvTranspose:
    source: S
    require:
      - rank == 4
      - constant_parameters
      - stride == 1 or stride == 2 or stride == [1, 2] and height == 1 and kernel[0] == 1
      - group == 1 and dilation == 1
  Gemm:
    source: S
    require:
      - constant_parameters
      - transA == 0 and alpha == 1 and beta == 1
      - product(third_shape) == output_shape[1] if inputs == 3
  MatMul:
    source: S
    require: [input_ranks >= 2]
  MaxPool:
    source: S
    require: [*planes, *window, dilation == 1]
  AveragePool:
    source: S
    require: [*planes, *window, kernel <= 8 if pads != 0, dilation == 1]
  GlobalMaxPool, GlobalAveragePool:
    source: S
    require: [*planes]
  ReduceMean:
    source: S
    require:
      - rank >= 2 and axes not in [0]
      - axes in [2, 3] or channels == 1 or height == 1 or width == 1 if rank == 4
  ReduceSum, ReduceMax, ReduceMin: *plain
  Add, Sub, Mul: *plain
  Min, Max:
    source: S
    require: [inputs == 2]
  Reshape, Flatten, Squeeze, Unsqueeze, Split, PRelu, Tile:
    source: S
    require: [constant_parameters]
  Pad:
    source: S
    require: ["mode in ['constant', 'reflect']", pads >= 0, constant_parameters]
  Resize:
    source: S
    require:
      - rank == 4
      - axes not in [0, 1]
      - mode in ['nearest', 'linear']
      - >-
        height == 1 and width == 1 or same(scale) and scale in [1, 2, 4, 8]
        if coordinate_transformation_mode != 'align_corners'
      - >-
        (output_shape[2] - 1) / (height - 1) in [1, 2, 4, 8]
        and (output_shape[2] - 1) * (width - 1) == (output_shape[3] - 1) * (height - 1)
        or height == 1 and width == 1 if coordinate_transformation_mode == 'align_corners'
      - >-
        scale <= 2 or height == 1 and width == 1
        if mode == 'linear' and coordinate_transformation_mode in ['half_pixel', 'pytorch_half_pixel']
  Transpose: *plain
  Slice:
    source: S
    require: [constant_parameters, steps >= 1]
  ArgMax:
    source: S
    require: ["axis == 1 and rank == 4 or axis == rank - 1 and rank != 4", "shape[axis] <= 127"]
  Softmax: *plain
  Relu, Clip, LeakyRelu, Elu, Gelu, Sigmoid, Tanh, HardSwish, Exp, Log, Abs, Concat: *plain
  QuantizeLinear: *plain
  LSTM:
    supported: false
    source: S
    assumed: true
    fix: Vela takes only TFLite's own quantized LSTM

sizes:
  - macs: 32
    source: A
    hardware:
      array: {outputs: 4, pixels: 1, lanes: 1}
      buffer: 16 KiB
      calibration: {figures: 0}
    recipe: {settings: {accelerator: ethos-u55-32}}
  - macs: 64
    source: A
    hardware:
      array: {outputs: 8, pixels: 1, lanes: 2}
      buffer: 16 KiB
      calibration: {figures: 0}
    recipe: {settings: {accelerator: ethos-u55-64}}
  - macs: 128
    source: A
    hardware:
      array: {outputs: 8, pixels: 2, lanes: 4}
      buffer: 24 KiB
      calibration: {figures: 0}
    recipe: {settings: {accelerator: ethos-u55-128}}
  - macs: 256
    source: A
    hardware:
      array: {outputs: 8, pixels: 4, lanes: 8}
      buffer: 48 KiB
    recipe: {settings: {accelerator: ethos-u55-256}}
