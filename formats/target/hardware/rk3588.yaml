# The RK3588's NPU. "Fitted" values are written by scripts/calibrate/fit.py.
source: >-
  jas-hacks.blogspot.com/2023, quoting the reference manual (JAS); mtx512/rk3588-npu at 7da9561,
  include/npu_hw.h (HW); airockchip/rknn-toolkit2 at 59a913d, the operator list (OPS)
assumed: [external_ram, call_us]
machine: tiled
clock_mhz: 1000 # JAS
cores: 3 # JAS
array:
  # JAS gives 1,024 MACs a cycle, but not their shape.
  assumed: true
  inputs: 32
  outputs: 32
  lanes: 16
  efficiency: 0.78 # shared by the tiled machines
buffer: 384 KiB # HW
external_ram: 4 GiB
external_gb_s: 11.4 # fitted
fuses_elementwise: true # OPS
layer_cycles: 1580 # shared by the tiled machines
call_us: 100
cpu:
  # A Cortex-A76 with the dot-product extension.
  assumed: true
  clock_mhz: 2256
  cores: 4
  mac_cycles: 0.05
  depthwise_cycles: 0.3
  dense_cycles: 0.12
  element_cycles: 1
  layer_cycles: 5000
  float_slowdown: 4
calibration: {figures: 3, median_error: 1.15, worst_error: 1.36}
