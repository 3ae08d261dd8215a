name: cortex-m33
extends: cortex-m4
title: Arm Cortex-M33 (DSP instructions)
