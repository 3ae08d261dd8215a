# ir2c copies these into what it writes. kernels.h only declares them to the library.
EMBEDDED += $(filter-out %/kernels.h,$(wildcard libcommon/kernels/device/*.[ch]))
EMBEDDED += $(wildcard libcommon/kernels/device/cortex/*.s)
