# Any microcontroller with this core. It runs whatever ir2c can write, and its scales also suit
# TFLite Micro.
name: cortex-m4
title: Arm Cortex-M4 (DSP instructions)
cpu_only: true
handover: tflite
