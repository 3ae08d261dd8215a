# An Ethos-U85 in Arm's "SYS DRAM Mid" system. The rest is as in ethos-u65.
assumed: [fuses_elementwise]
macs: 256
array:
  lane_cycles: 3.25 # fitted
  efficiency: 0.625 # fitted
sram_gb_s: 9.53 # fitted; INI gives a peak of 32
external_gb_s: 5.51 # fitted; INI gives a peak of 12
fuses_elementwise: true
softmax_steps: 32 # fitted
layer_cycles: 89.1 # fitted
calibration: {figures: 0,
  compiler: {name: Vela 5.2.0, figures: 70, median_error: 1.23, worst_error: 2.31}}
