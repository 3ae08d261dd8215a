name: axelera-metis
title: Axelera Metis (Voyager SDK)
sdk: "1.9"
sources:
  OPS: axelera-ai-hub/voyager-sdk at 366a1df, docs/reference/compiler/onnx-opset17-support.md
  SUM: the same commit, docs/reference/compiler/onnx-support.md
  CFG: the same repository at b37429f, docs/reference/compiler/compiler-config-ref.md
  RT: the same repository at 739ce45, docs/reference/apis/axruntime-py.md
  ISSCC: the abstract of ISSCC 2024 paper 11.3, openreview.net/forum?id=3Dgr0R2XrH
  F: one user's report on Axelera's forum, of a QuantizationError with Cellpose cyto3

opsets: {min: 14, max: 17, source: SUM}
ir_version: 8
handover: float
assumed: [ir_version]

graph:
  source: F, RT
  assumed: [cuts_at_input_fork]
  max_segments: 4 # each needs a core of its own
  max_inputs: 1
  cuts_at_input_fork: true
  require:
    - {check: types == 'float', source: ISSCC}
    - check: leading == 1
      source: RT, where dimension 0 is the number of cores that a model takes
      fix: import the model with a batch of 1

x-shared:
  - &plain {source: OPS}
  - &planes {check: rank == 4, assumed: true}
  - &written auto_pad == 'NOTSET'
  - &ahead_of_gemm keep the tensor at rank 4 until a Gemm reads it, or to the model's end
  - &pair >-
    full and not constant[0] and not constant[1]
    or rank == 4 and (by_scalar or by_channel and input_ranks == 4)
  # The attention block of YOLO11, by the path from its queries to its result.
  - &attention
    check: >-
      inside('Reshape Split Transpose MatMul Mul Softmax Transpose MatMul Reshape')
    means: it to be part of an attention block like YOLO11's
    fix: write the attention as YOLO11 does, or leave it on the host

unlisted: {source: SUM}
operators:
  Relu, LeakyRelu, HardSwish, Sigmoid, Tanh: *plain
  BatchNormalization:
    source: OPS
    require: [constant_parameters]
  GlobalAveragePool, GlobalMaxPool:
    source: OPS
    require: [*planes]
  Conv:
    source: OPS
    require:
      - *planes
      - {check: constant_parameters, assumed: true}
      - *written
      - same(kernel) and same(stride) and same(dilation) if group > 1
      - product(extent) < 128 if group > 1
  ConvTranspose:
    source: OPS
    require:
      - *planes
      - {check: constant_parameters, assumed: true}
      - *written
      - group == 1
      - pads_begin == pads_end
      - attribute('output_shape', 0) == 0
  Gemm:
    source: OPS
    require: [transA == 0, {check: constant_parameters, source: CFG}]
  MaxPool:
    source: OPS
    require: [*planes, *written, "attribute('storage_order', 0) == 0"]
  AveragePool:
    source: OPS
    require:
      - *planes
      - *written
      - pads_begin == pads_end and 2 * pads_begin <= kernel
      - count_include_pad == 1 if pads != 0
      - check: >-
          (output_shape[2] - 1) * stride[0] + kernel[0] >= height + 2 * pads_begin[0]
          and (output_shape[3] - 1) * stride[1] + kernel[1] >= width + 2 * pads_begin[1] if ceil_mode == 1
        source: OPS, since the export writes a dropped last window as unequal pads
        fix: use ceil_mode 0
  Add:
    source: OPS
    require: [*pair]
  Mul:
    source: OPS
    require: [*pair, not same_operand]
  Sub:
    source: OPS
    require: ["rank == 4 and full[0] and (by_scalar or by_channel and input_ranks == 4)"]
  Clip:
    source: OPS
    require: ["bounds == [0, 6] or bounds == [-1, 1]"]
  HardSigmoid:
    source: OPS
    require: [alpha == 1 / 6 and beta == 0.5]
  Selu:
    source: OPS
    require: [alpha == 1.67326 and gamma == 1.0507]
  PRelu:
    source: OPS
    require: [constant_parameters, by_scalar or by_channel]
  Concat:
    source: OPS
    require: [rank == 4, axis != 0]
  Split:
    source: OPS
    require: ["attribute('axis', 0) > 0", not first]
  Slice:
    source: OPS
    require:
      - count(axes) == 1 and listed_axes == 1
      - steps > 0
      - steps == 1 and channels % 64 == 0 if axis != 1
  Pad:
    source: OPS
    require:
      - mode == 'constant' and value == 0
      - pads >= 0
      - axes not in [0]
      - pads_begin[1] % 64 == 0 and pads_end[1] % 64 == 0
  Resize:
    source: OPS
    require:
      - *planes
      - axes not in [0, 1]
      - mode in ['nearest', 'linear']
      - coordinate_transformation_mode in ['half_pixel', 'pytorch_half_pixel'] if mode == 'linear'
      - same(scale) and scale % 1 == 0 if mode == 'linear'
      - >-
        coordinate_transformation_mode == 'asymmetric' and nearest_mode == 'floor'
        or coordinate_transformation_mode in ['half_pixel', 'pytorch_half_pixel']
        and nearest_mode in ['round_prefer_floor', 'round_prefer_ceil'] if mode == 'nearest'
      - (output_shape[2] + 1) % height <= 2 and (output_shape[3] + 1) % width <= 2 if mode == 'nearest'
  Reshape:
    source: OPS
    require:
      - attribute('allowzero', 0) == 0
      - check: >-
          shape == output_shape
          or inside('Reshape Split Transpose MatMul Mul Softmax Transpose MatMul Reshape')
          or inside('Softmax Transpose MatMul Reshape') or inside('Reshape Split Reshape Conv Add')
        means: the shape to stay the same, except in an attention block like YOLO11's
        fix: keep tensors at rank 4, or reshape only at the model's ends
  Flatten:
    source: OPS
    require:
      - attribute('axis', 1) >= 0
      - {check: inside('Flatten Gemm') or last, fix: *ahead_of_gemm}
  Squeeze:
    source: OPS
    require:
      - {check: inside('Squeeze Gemm') or last, fix: *ahead_of_gemm}
  Transpose:
    source: OPS
    require:
      - check: >-
          perm == [0, 1, 2, 3] or perm == [0, 1, 3, 2]
          and inside('Reshape Split Transpose MatMul Mul Softmax Transpose MatMul Reshape')
        means: the axes to stay in order, except for the last two in an attention block like YOLO11's
  MatMul, Softmax:
    source: OPS
    require: [*attention]
  QuantizeLinear, DequantizeLinear: {assumed: true}

quantization:
  source: ISSCC, CFG
  assumed: [arithmetic, shared_scale]
  activations: int8
  per_channel: true
  shared_scale: [MaxPool]
  arithmetic: {rescale: float}
