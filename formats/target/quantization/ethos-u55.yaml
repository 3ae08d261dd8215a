like: tflite
arithmetic: {rescale: double-rounding} # in dense layers too
