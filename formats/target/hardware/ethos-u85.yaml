# An Ethos-U85 in Arm's "SYS DRAM Mid" system. The rest is as in ethos-u65.
macs: 256
sram_gb_s: 32 # INI
external_gb_s: 12 # INI
calibration: {figures: 0}
