settings:
  system: Ethos_U65_High_End
  memory: Dedicated_Sram
