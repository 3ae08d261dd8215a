# A core, and no particular chip: its memories have no limit, and its clock is a common one.
machine: cpu
kernels: dsp
cpu:
  assumed: true
  clock_mhz: 120
  instruction_cycles: 1.4 # a load takes two cycles, and a taken branch up to three
  mac_cycles: 1.2
  depthwise_cycles: 4
  dense_cycles: 2
  element_cycles: 10
  layer_cycles: 500
  float_slowdown: 4
