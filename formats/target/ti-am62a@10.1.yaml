name: ti-am62a@10.1
extends: ti-am62a@11.0
sdk: "10.1"
sources:
  O101: TexasInstruments/edgeai-tidl-tools at 54090c4, docs/supported_ops_rts_versions.md
operators:
  Softmax: {source: O101, require: [axis == rank - 1]}
  Div:
    source: O101
    require: ["constant[1] and (by_scalar or by_channel or by_column)"]
  Gather:
    source: O101
    require: ["not constant[0] and rank >= 2 and real_ranks <= 2", "input_ranks[1] == 1", axis == rank - 2]
  Transpose: {source: O101, require: ["perm[0] == 0 if rank >= 4"]}
  DepthToSpace, SpaceToDepth, InstanceNormalization, Unsqueeze: &absent {source: O101, supported: false}
  Neg, Cos, Tan, Acos, Atan, Sinh, Cosh: *absent
