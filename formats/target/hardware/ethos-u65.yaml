# An Ethos-U65-256 in Arm's "High End" system, as in NXP's i.MX 93. The rest is as in ethos-u55.
assumed: [external_ram, call_us, cascade_layers]
macs: 256
clock_mhz: 1000 # INI
array:
  efficiency: 0.685 # shared by the tiled machines
sram: 384 KiB # INI: a cache ahead of the DRAM
sram_gb_s: 16 # INI
external_ram: 2 GiB
external_gb_s: 4.14 # fitted; INI gives 3.75
external_flash: 0
resident_weights: false
layer_cycles: 1680 # shared by the tiled machines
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
calibration: {figures: 1, median_error: 0, worst_error: 0}
