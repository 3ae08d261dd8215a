# The rules of the Vela that NXP ships, from its documents alone.
name: ethos-u55@3.10
extends: ethos-u55
sdk: "3.10"
sources:
  S3: nxp-imx/ethos-u-vela at a6f6566, SUPPORTED_OPS.md

graph:
  source: S3
  require:
    - ranks <= 4
    - ranks >= 1 if op != 'QuantizeLinear'
    - largest_dimension <= 65535
    - types == 'float' if op != 'ArgMax'
    - >-
      shape[0] == 1 if rank == 4
      and op not in ['Reshape', 'Flatten', 'Squeeze', 'Slice', 'Split', 'Softmax', 'MatMul']

x-shared:
  - &plain {source: S3}
  - &planes rank == 4
  - &one_full full[0] or full[1]
  - &window kernel[0] <= 256 and product(kernel) <= 65536

unlisted: {source: S3}
operators:
  Conv:
    source: S3
    require:
      - *planes
      - constant_parameters
      - extent[0] <= 64 and product(extent) <= 4096
      - (stride[0] <= 3 or output_shape[2] == 1 and not depthwise) and stride[1] <= 3
      - output_shape[1] == channels if depthwise
  ConvTranspose:
    source: S3
    require:
      - *planes
      - constant_parameters
      - extent[0] <= 64 and product(extent) <= 4096
      - stride == 1 or stride == 2 or stride == [1, 2] and height == 1 and kernel[0] == 1
      - {check: group == 1 and dilation == 1, assumed: true}
  Gemm:
    source: S3
    require:
      - constant_parameters
      - transA == 0 and alpha == 1 and beta == 1
      - product(third_shape) == output_shape[1] if inputs == 3
  MatMul:
    source: S3
    require: ["constant[1] and input_ranks[1] == 2"]
  MaxPool:
    source: S3
    require: [*planes, stride <= 3, *window, dilation == 1]
  AveragePool:
    source: S3
    require:
      - *planes
      - stride <= 3 or output_shape[2] == 1 and output_shape[3] == 1
      - *window
      - kernel <= 8 if pads != 0
      - dilation == 1
  GlobalMaxPool:
    source: S3
    require: [*planes, *window]
  GlobalAveragePool:
    source: S3
    require: [*planes, width <= 4096 and height * width <= 16777216]
  ReduceMean:
    source: S3
    require:
      - rank >= 2 and axes not in [0]
      - axes in [2, 3] or channels == 1 or height == 1 or width == 1 if rank == 4
      - largest_dimension <= 4096
  Add, Sub, Mul:
    source: S3
    require: [*one_full]
  Min, Max:
    source: S3
    require: [inputs == 2, *one_full]
  Reshape, Flatten, Squeeze, Unsqueeze, Split, PRelu:
    source: S3
    require: [constant_parameters]
  Pad:
    source: S3
    require: [mode == 'constant' and value == 0, pads >= 0, "axes in [2, 3] and rank == 4"]
  Resize:
    source: S3
    require:
      - *planes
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
  Transpose:
    source: S3
    require:
      - check: >-
          rank == 2 or perm == [0, 2, 1] or perm == [0, 1, 3, 2]
          or perm == [0, 3, 2, 1] and height == 1 or perm == [0, 2, 1, 3] and width == 1
          or perm == [0, 3, 1, 2] or perm == [0, 2, 3, 1]
        assumed: true
  Slice:
    source: S3
    require: [constant_parameters, steps == 1]
  ArgMax:
    source: S3
    require: ["axis == 1 and rank == 4 or axis == rank - 1 and rank != 4", "shape[axis] <= 127"]
  Softmax:
    source: S3
    require: [axis == rank - 1 or axis == 1 and rank == 4]
  Clip:
    source: S3
    require: ["bounds == [0, 6] or bounds == [-1, 1] or bounds == [0, inf]"]
  Relu, LeakyRelu, Sigmoid, Tanh, HardSwish, Exp, Abs, Concat: *plain
  QuantizeLinear: *plain
  LSTM:
    supported: false
    source: S3
    assumed: true
    fix: Vela takes only TFLite's own quantized LSTM
  ReduceSum, ReduceMax, ReduceMin, Tile, Elu, Gelu, Log, Sqrt, Reciprocal, Gather: null

quantization: {per_channel_dense: false}
