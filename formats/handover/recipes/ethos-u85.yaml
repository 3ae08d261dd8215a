settings:
  system: Ethos_U85_SYS_DRAM_Mid
  memory: Dedicated_Sram_384KB
