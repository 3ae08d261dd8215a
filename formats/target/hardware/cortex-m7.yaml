cpu:
  clock_mhz: 400
  instruction_cycles: 0.9 # it can issue two at once, but only one that multiplies
  mac_cycles: 0.7
  depthwise_cycles: 2.5
  dense_cycles: 1.2
  element_cycles: 6
