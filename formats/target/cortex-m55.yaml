name: cortex-m55
extends: cortex-m4
title: Arm Cortex-M55 (Helium)
