name: ethos-u65@3.10
extends: ethos-u55@3.10
title: Arm Ethos-U65 (Vela)

sizes:
  - macs: 256
    source: A
    hardware:
      array: {outputs: 8, pixels: 4, lanes: 8}
      buffer: 48 KiB
    recipe: {settings: {accelerator: ethos-u65-256}}
  - macs: 512 # two cores, which share a layer's output channels
    source: A
    hardware:
      array: {outputs: 16, pixels: 4, lanes: 16}
      buffer: 96 KiB
      calibration: {figures: 0}
    recipe: {settings: {accelerator: ethos-u65-512}}
