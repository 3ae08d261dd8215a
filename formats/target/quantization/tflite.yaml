# What TFLite's integer kernels ask of the scales, for the targets that take TFLite.
source: LiteRT's 8-bit quantization specification, and its reference kernels
activations: int8
activation_bits: [8, 16]
per_channel: true
per_channel_dense: true
shared_scale: [MaxPool, AveragePool, GlobalMaxPool, ReduceMax, ReduceMin, Min, Max, Resize, Pad,
  Reshape, Flatten, Squeeze, Unsqueeze, Transpose, Concat, Slice, Split, Gather, Tile, Expand,
  DepthToSpace, SpaceToDepth]
fixed_scale:
  Softmax: &chance {scale: 0.00390625, zero_point: -128, scale_16: 0.000030517578125}
  Sigmoid: *chance
  Tanh: {scale: 0.0078125, zero_point: 0, scale_16: 0.000030517578125}
  LogSoftmax: {scale: 0.0625, zero_point: 127}
  LpNormalization: {scale: 0.0078125, zero_point: 0}
arithmetic: {rescale: litert, add: fixed-point, mean: fixed-point, softmax: fixed-point}
