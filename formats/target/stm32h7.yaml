# The device runs whatever ir2c can write. The rules here are those of ST's own importer.
name: stm32h7
extends: cortex-m7
title: STM32H7 (Cortex-M7, 2 MB of flash, on-chip RAM only)
sdk: "2.2"
sources:
  O: stedgeai-dc.st.com/assets/embedded-docs/supported_ops_onnx.html, for ST Edge AI Core 3.0.0
  O2: a third party's copy of that page for Core 2.2
  S: STMicroelectronics/stm32ai-modelzoo-services at 46924c0, common/quantization/onnx_quantizer.py

opsets: {min: 7, max: 20, source: O}
ir_version: 9
handover: qdq
assumed: [ir_version]

graph:
  source: O2
  require:
    - ranks <= 6
    - largest_dimension < 65536

x-shared:
  - &plain {source: O2}
  - &inside_input kernel[-1] <= width + pads_begin[-1] + pads_end[-1] and stride[-1] <= width

unlisted: {source: O2}
operators:
  Conv, ConvTranspose:
    source: O2
    require: [*inside_input]
  AveragePool, MaxPool:
    source: O2
    require: [*inside_input, dilation == 1, "attribute('storage_order', 0) == 0"]
  MatMul:
    source: O2
    require: [ranks <= 3]
  Einsum:
    source: O2
    require: [inputs == 2, input_ranks == 4]
  Softmax, LogSoftmax, Hardmax:
    source: O2
    require: [axis == 1]
  Concat, Flatten:
    source: O2
    require: [axis != 0]
  Transpose:
    source: O2
    require: ["perm[0] == 0"]
  DepthToSpace, Tile, Expand:
    source: O2
    require: [count(leading) == 1]
  Split:
    source: O2
    require: ["outputs == shape[axis]"]
  Gather, GatherElements:
    source: O2
    require: ["input_ranks[1] <= 3", "axis in [1, 2, 3]"]
  GatherND:
    source: O2
    require: ["input_ranks[1] <= 4", "attribute('batch_dims', 0) == 0"]
  ScatterND:
    source: O2
    require: [input_ranks <= 5]
  Resize:
    source: O2
    require:
      - mode != 'cubic'
      - coordinate_transformation_mode != 'half_pixel_symmetric'
      - attribute('axes', -99) == -99
      - attribute('antialias', 0) == 0 and attribute('keep_aspect_ratio_policy', 'stretch') == 'stretch'
  Pad:
    source: O2
    require: [listed_axes == 0, mode != 'wrap']
  Reshape:
    source: O2
    require: ["attribute('allowzero', 0) == 0"]
  PRelu:
    source: O2
    require: [constant_parameters]
  BatchNormalization:
    source: O2
    require: [outputs == 1]
  LSTM, GRU:
    source: O2
    require: [constant_parameters, outputs == 1, "attribute('layout', 0) == 0"]
  LpNormalization:
    source: O2
    require: ["attribute('p', 2) in [1, 2]"]
  Cast:
    source: O2
    require: ["types in ['bool', 'int8', 'uint8', 'float']"]
  QuantizeLinear, DequantizeLinear:
    source: O2
    require: ["attribute('block_size', 0) == 0"]
  Abs, Acos, Acosh, Add, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, BitShift, Ceil: *plain
  Clip, ConstantOfShape, Cos, Cosh, Div, Dropout, Elu, Equal, Erf, Exp, Floor, Gelu, Gemm: *plain
  GlobalAveragePool, GlobalMaxPool, Greater, GreaterOrEqual, HardSigmoid, HardSwish: *plain
  Identity, InstanceNormalization, LeakyRelu, Less, LessOrEqual, Log, LRN, Max, Mean, Min: *plain
  Mod, Mul, Neg, Not, Or, Pow, Range, Reciprocal, ReduceL1, ReduceL2, ReduceLogSumExp: *plain
  ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, Relu, Round: *plain
  Selu, Shape, Sigmoid, Sign, Sin, Sinh, Slice, Softplus, Softsign, SpaceToDepth, Sqrt: *plain
  Squeeze, Sub, Sum, Tan, Tanh, ThresholdedRelu, TopK, Unsqueeze, Where, Xor: *plain
  ArrayFeatureExtractor, LinearClassifier, Normalizer, Scaler, SVMClassifier, SVMRegressor: *plain
  TreeEnsembleClassifier, ZipMap: *plain

quantization:
  source: S
  assumed: [arithmetic, shared_scale]
  activation_bits: [8]
  weight_bits: [8]
  shared_scale: [MaxPool]
  fixed_scale: null
  arithmetic: {rescale: double-rounding, add: fixed-point, mean: fixed-point, softmax: fixed-point}
