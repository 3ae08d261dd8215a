name: cortex-m7
extends: cortex-m4
title: Arm Cortex-M7 (DSP instructions)
