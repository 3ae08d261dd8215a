# The kernel tests on instruction sets that this machine may lack.
#   make test-neon     cross-built for 64-bit Arm and run under qemu-user
#   make test-avx512   AVX-512 emulated by SIMDe, on any x86-64 with AVX2
ARM_CC ?= aarch64-linux-gnu-gcc
QEMU_ARM ?= qemu-aarch64

# The executor needs the folders above it. Those that only plan are quicker to build unoptimized.
sources_in = $(filter $(addsuffix /%,$(addprefix libcommon/,$(1))),$(LIBRARY_SOURCES))
PLANNING_SOURCES := $(call sources_in,decompose simplify layout layers memory program)
KERNEL_TESTS := $(basename $(notdir $(wildcard tests/unit/kernels*.c)))
KERNEL_TEST_SOURCES := $(addprefix tests/support/,parse.c results.c trials.c) \
	$(PLANNING_SOURCES) $(call sources_in,base graph ops kernels exec)
EMULATED_SOURCES := libcommon/kernels/host/kernels.c libcommon/kernels/host/avx512/avx512.c

ifeq ($(CC),$(ARM_CC))
$(call objects,$(PLANNING_SOURCES)): FILE_FLAGS += -O0
endif

$(BUILD)/tests/static/%: $(BUILD)/obj/tests/unit/%.o $(call objects,$(KERNEL_TEST_SOURCES))
	@mkdir -p $(@D)
	$(LINK) -static -o $@ $^ -lm

$(BUILD)/obj/emulated/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -O1 -mavx2 -mfma -Wno-psabi -isystem tests/isa/simde \
		'-D__builtin_cpu_supports(feature)=1' -MMD -MP -c $< -o $@

$(BUILD)/tests/emulated/%: $(BUILD)/obj/tests/unit/%.o \
		$(call objects,$(addprefix emulated/,$(EMULATED_SOURCES)) \
		$(filter-out $(EMULATED_SOURCES),$(KERNEL_TEST_SOURCES)))
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(LIBRARIES)

.PHONY: test-neon test-avx512
test-neon:
	$(MAKE) BUILD=$(BUILD)/aarch64 CC=$(ARM_CC) PKG_CONFIG=true CPPFLAGS="-Itests/isa/cross -DXXH_INLINE_ALL" \
		$(KERNEL_TESTS:%=$(BUILD)/aarch64/tests/static/%)
	for cpu in max cortex-a53; do for test in $(KERNEL_TESTS); do \
		$(QEMU_ARM) -cpu $$cpu $(BUILD)/aarch64/tests/static/$$test || exit; done; done

test-avx512: $(KERNEL_TESTS:%=$(BUILD)/tests/emulated/%)
	for test in $^; do $$test || exit; done
