kernels: helium
cpu:
  clock_mhz: 400
  instruction_cycles: 1.4 # a vector instruction takes two cycles, and can overlap another kind
  mac_cycles: 0.17
  depthwise_cycles: 0.8
  dense_cycles: 0.3
  element_cycles: 3.5
