# An Ethos-U55 in Arm's "High End Embedded" system, as in Renesas's RA8P1. "Fitted" values are
# written by scripts/calibrate/vela.py, but call_us by fit.py.
source: >-
  ethos-u-vela 5.2.0: ethosu/vela/architecture_features.py (ARCH) and
  ethosu/config_files/Arm/vela.ini (INI)
assumed: [sram, external_flash, resident_weights, cascade_layers]
machine: tiled
macs: 256 # its sizes give the rest of the array, and the buffer
clock_mhz: 500 # INI
array:
  assumed: [packs_kernel]
  inputs: 8 # ARCH
  packs_kernel: true
  lane_cycles: 1.23 # fitted
  efficiency: 0.695 # fitted
sram: 2 MiB
sram_gb_s: 2.92 # fitted; INI gives a peak of 4
external_flash: 64 MiB
flash_gb_s: 0.573 # fitted; INI gives 0.5, and Vela compresses the weights
resident_weights: true
prefetches_weights: true
chains_in_steps: true
softmax_steps: 32 # fitted
cascade_layers: 8
layer_cycles: 391 # fitted
call_us: 36.3 # fitted
cpu:
  # A Cortex-M85 with Helium.
  assumed: true
  clock_mhz: 1000
  mac_cycles: 0.3
  depthwise_cycles: 1
  dense_cycles: 0.5
  element_cycles: 3
  layer_cycles: 2000
  float_slowdown: 4
calibration: {figures: 4, median_error: 1.13, worst_error: 1.41,
  compiler: {name: Vela 5.2.0, figures: 70, median_error: 1.17, worst_error: 2.09}}
