cpu:
  clock_mhz: 160
  instruction_cycles: 1.3
