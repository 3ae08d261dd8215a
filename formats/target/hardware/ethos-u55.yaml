# An Ethos-U55-256 in Arm's "High End Embedded" system, as in Renesas's RA8P1.
# "Fitted" values are written by scripts/calibrate/fit.py.
source: >-
  nxp-imx/ethos-u-vela at a6f6566: ethosu/vela/architecture_features.py (ARCH) and
  ethosu/config_files/Arm/vela.ini (INI)
assumed: [sram, external_flash, resident_weights, cascade_layers, call_us]
machine: tiled
macs: 256 # its sizes give the rest of the array, and the buffer
clock_mhz: 500 # INI
array:
  assumed: [packs_kernel]
  inputs: 8 # ARCH
  packs_kernel: true
  efficiency: 0.471 # fitted
sram: 2 MiB
sram_gb_s: 2.59 # fitted; INI gives a peak of 4
external_flash: 64 MiB
flash_gb_s: 0.5 # INI
resident_weights: true
prefetches_weights: true
cascade_layers: 8
layer_cycles: 470 # fitted
call_us: 10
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
calibration: {figures: 4, median_error: 1.23, worst_error: 1.47}
