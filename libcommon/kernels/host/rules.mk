# Each instruction set is compiled with its own flags, and only for the machines that can have it.
kernel_objects = $(call objects,$(wildcard libcommon/kernels/host/$(1)/*.c))

ifeq ($(MACHINE),x86_64)
# GCC clears a small struct with `rep stos`, which is slow to start. Other compilers lack the flag.
QUICK_CLEARING := -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign
ifeq ($(shell $(CC) $(QUICK_CLEARING) -fsyntax-only -x c /dev/null 2>&1),)
$(BUILD)/obj/libcommon/kernels/host/%.o: FILE_FLAGS += $(QUICK_CLEARING)
endif
$(call kernel_objects,avx2): FILE_FLAGS += -mavx2 -mfma -mtune=haswell
$(call kernel_objects,avx512): FILE_FLAGS += -mfma -mavx512bw -mavx512dq -mavx512vl -mavx512vnni \
	-mtune=skylake-avx512
else
LIBRARY_SOURCES := $(filter-out libcommon/kernels/host/avx%,$(LIBRARY_SOURCES))
endif

ifeq ($(MACHINE),aarch64)
$(call objects,libcommon/kernels/host/neon/dot.c): FILE_FLAGS += -march=armv8.2-a+dotprod
else
LIBRARY_SOURCES := $(filter-out libcommon/kernels/host/neon/%,$(LIBRARY_SOURCES))
endif

# The linter reads the NEON kernels as Arm's, whatever this machine is.
tidy/libcommon/kernels/host/neon/%.c: LANGUAGE = -std=c11 -I. --target=aarch64-linux-gnu -march=armv8.2-a+dotprod
