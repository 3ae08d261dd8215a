# An Ethos-U65 in Arm's "High End" system, as in NXP's i.MX 93. The rest is as in ethos-u55.
assumed: [external_ram, call_us, cascade_layers]
macs: 256
clock_mhz: 1000 # INI
array:
  lane_cycles: 3.53 # fitted
  efficiency: 0.686 # fitted
sram: 384 KiB # INI: a cache ahead of the DRAM
sram_gb_s: 4.88 # fitted; INI gives a peak of 16
external_ram: 2 GiB
external_gb_s: 3.99 # fitted; INI gives 3.75
external_flash: 0
resident_weights: false
softmax_steps: 32 # fitted
layer_cycles: 49 # fitted
call_us: 100
cpu:
  # A Cortex-A55 with the dot-product extension.
  clock_mhz: 1700
  cores: 2
  mac_cycles: 0.12
  depthwise_cycles: 0.6
  dense_cycles: 0.3
  element_cycles: 2
  layer_cycles: 6000
  float_slowdown: 4
calibration: {figures: 1, median_error: 1.65, worst_error: 1.65,
  compiler: {name: Vela 5.2.0, figures: 28, median_error: 1.14, worst_error: 1.82}}
