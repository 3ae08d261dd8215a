like: tflite
runs_float: true
weight_bits: [8, 4]
