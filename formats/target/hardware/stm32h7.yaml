# An STM32H743 with no external memory. Times are those of ST's runtime, to whose figures the
# "fitted" values are fitted by scripts/calibrate/fit.py.
source: >-
  STMicroelectronics/stm32ai-modelzoo-services at 46924c0, application_code/image_classification/
  STM32H7: STM32H747XIHx_CM7.ld, whose banks the H743 is taken to share
assumed: [ram_reserve, flash_reserve]
runtime: ST's runtime
flash: 2 MiB
flash_reserve: 64 KiB
ram_banks: [128 KiB, 512 KiB, 288 KiB, 64 KiB] # DTCM, AXI SRAM, SRAM1 to 3, SRAM4
ram_reserve: 32 KiB
cpu:
  assumed: [clock_mhz, cache, dense_cycles, layer_cycles, float_slowdown, instruction_cycles]
  clock_mhz: 400 # as in ST's benchmarks
  mac_cycles: 0.577 # fitted
  cache: 16 KiB
  miss_cycles: 0.435 # fitted
  depthwise_cycles: 1.99 # fitted
  dense_cycles: 1.2
  element_cycles: 22.1 # fitted
  layer_cycles: 2000
  float_slowdown: 4
calibration: {figures: 4, median_error: 1.11, worst_error: 1.87}
