name: ethos-u85
extends: ethos-u65
title: Arm Ethos-U85 (Vela)

sizes:
  - macs: 128
    assumed: [hardware]
    hardware:
      array: {outputs: 8, pixels: 2, lanes: 4}
      buffer: 24 KiB
    recipe: {settings: {accelerator: ethos-u85-128}}
  - macs: 256
    assumed: [hardware]
    hardware:
      array: {outputs: 8, pixels: 4, lanes: 8}
      buffer: 48 KiB
    recipe: {settings: {accelerator: ethos-u85-256}}
  - macs: 512
    assumed: [hardware]
    hardware:
      array: {outputs: 16, pixels: 4, lanes: 16}
      buffer: 64 KiB
    recipe: {settings: {accelerator: ethos-u85-512}}
  - macs: 1024
    assumed: [hardware]
    hardware:
      array: {outputs: 16, pixels: 8, lanes: 32}
      buffer: 96 KiB
    recipe: {settings: {accelerator: ethos-u85-1024}}
  - macs: 2048
    assumed: [hardware]
    hardware:
      array: {outputs: 16, pixels: 16, lanes: 64}
      buffer: 192 KiB
    recipe: {settings: {accelerator: ethos-u85-2048}}
