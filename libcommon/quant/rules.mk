# These files pass over every weight and every activation.
$(call objects,$(addprefix libcommon/quant/,statistics.c weights.c weight_sums.c matrix.c \
	rounding.c compensate.c influence.c tables.c noise.c)): \
	FILE_FLAGS = -O3 -fno-trapping-math
