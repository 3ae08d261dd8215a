#include "libcommon/probe/knobs.h"

#define VALUES(...) \
    .values = (const struct ir_knob_value[]){__VA_ARGS__}, \
    .count = IR_COUNT(((const struct ir_knob_value[]){__VA_ARGS__}))

#define KERNELS \
    VALUES({1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}, {11}, {13}, {15}, {16}, {25}, {31})
#define STRIDES VALUES({1}, {2}, {3}, {4}, {5}, {7}, {8}, {16})
#define SPREADS VALUES({1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {12}, {15}, {16}, {24}, {32})
#define SIZES \
    VALUES({4}, {7}, {8}, {16}, {24}, {32}, {48}, {64}, {96}, {128}, {192}, {255}, {256}, {320}, \
        {384}, {512}, {640}, {768}, {1023}, {1024}, {1536}, {2047}, {2048}, {3072}, {4095}, \
        {4096}, {6144}, {8191}, {8192})
#define AXES VALUES({IR_PLANE_AXES}, {0}, {1}, {2}, {3}, {4})
#define FIXED "(constant[0] or constant[1])"

#define DENSE .context = {{IR_SET_GROUPS, IR_DENSE}}, .guard = "not depthwise"
#define DEPTHWISE .context = {{IR_SET_GROUPS, IR_DEPTHWISE}}, .guard = "depthwise"
#define STRIDED .context = {{IR_SET_STRIDE, 2}}, .guard = "stride > 1"
#define AT_RANK(rank) .context = {{IR_SET_RANK, rank}}, .guard = "rank == " #rank

const struct ir_knob ir_knobs[] = {
    {IR_KNOB_CASES, IR_SET_OPERAND,
        VALUES({IR_FULL_TENSOR, FIXED " or not full"},
            {IR_CHANNEL_TENSOR, FIXED " or full or not by_channel"},
            {IR_PIXEL_TENSOR, "full or by_scalar or by_channel or by_column"},
            {IR_SAME_TENSOR, "not same_operand"},
            {IR_SCALAR_CONSTANT, "not (by_scalar and " FIXED ")"},
            {IR_CHANNEL_CONSTANT, "full or by_scalar or not (by_channel and " FIXED ")"},
            {IR_COLUMN_CONSTANT, "full or by_scalar or by_channel or not by_column"},
            {IR_FULL_CONSTANT, "not (full and " FIXED ")"},
            {IR_CONSTANT_FIRST, "not constant[0]"})},
    {IR_KNOB_CASES, IR_SET_LEVEL, .traits = IR_BROADCASTS,
        .context = {{IR_SET_OPERAND, IR_SCALAR_CONSTANT}}, .guard = "by_scalar and constant[1]",
        VALUES({1, "value != 0.5"}, {2, "value != 3"}, {3, "value in [0.5, 2, 3]"})},
    {IR_KNOB_CASES, IR_SET_LEVEL, .traits = IR_CLAMPS,
        VALUES({0, "bounds != [0, 6]"}, {1, "bounds != [-1, 1]"}, {2, "bounds != [0, 1]"},
            {3, "bounds == [0, 6] or bounds == [-1, 1] or bounds == [0, 1]"})},
    {IR_KNOB_CASES, IR_SET_LEVEL, .traits = IR_PADS, VALUES({3, "value == 0"})},
    {IR_KNOB_CASES, IR_SET_WEIGHTS,
        VALUES({IR_FIXED_WEIGHTS, "not constant[1]"}, {IR_COMPUTED_WEIGHTS, "constant_parameters"},
            {IR_NO_BIAS, "inputs == 3"})},
    {IR_KNOB_CASES, IR_SET_GROUPS,
        VALUES({IR_DENSE, "group > 1"}, {IR_DEPTHWISE, "not depthwise"},
            {IR_GROUPED, "group == 1 or depthwise"},
            {IR_MULTIPLIED, "not depthwise or output_shape[1] == channels"})},

    {IR_KNOB_LEVELS, IR_SET_KERNEL, "kernel", KERNELS, .traits = IR_POOLS},
    {IR_KNOB_LEVELS, IR_SET_STRIDE, "stride", STRIDES, .traits = IR_POOLS},
    {IR_KNOB_LEVELS, IR_SET_DILATION, "dilation", SPREADS, .traits = IR_POOLS},
    {IR_KNOB_LEVELS, IR_SET_KERNEL, "kernel", KERNELS, .traits = IR_CONVOLVES, DENSE},
    {IR_KNOB_LEVELS, IR_SET_KERNEL, "kernel", KERNELS, .traits = IR_CONVOLVES, DEPTHWISE},
    {IR_KNOB_LEVELS, IR_SET_STRIDE, "stride", STRIDES, .traits = IR_CONVOLVES, DENSE},
    {IR_KNOB_LEVELS, IR_SET_STRIDE, "stride", STRIDES, .traits = IR_CONVOLVES, DEPTHWISE},
    {IR_KNOB_LEVELS, IR_SET_DILATION, "dilation", SPREADS, .traits = IR_CONVOLVES, DENSE},
    {IR_KNOB_LEVELS, IR_SET_DILATION, "dilation", SPREADS, .traits = IR_CONVOLVES, DEPTHWISE},
    {IR_KNOB_LEVELS, IR_SET_KERNEL, "kernel", KERNELS, STRIDED},
    {IR_KNOB_LEVELS, IR_SET_DILATION, "dilation", SPREADS, STRIDED},
    {IR_KNOB_LEVELS, IR_SET_KERNEL, "kernel", KERNELS, .traits = IR_CONVOLVES,
        .context = {{IR_SET_STRIDE, 2}, {IR_SET_GROUPS, IR_DEPTHWISE}},
        .guard = "depthwise and stride > 1"},
    {IR_KNOB_LEVELS, IR_SET_KERNEL, "kernel", KERNELS, .context = {{IR_SET_DILATION, 2}},
        .guard = "dilation > 1"},
    {IR_KNOB_LEVELS, IR_SET_PADS, "pads", SPREADS,
        .context = {{IR_SET_WINDOW, IR_KERNEL_SPANS_PADS}}},
    {IR_KNOB_LEVELS, IR_SET_PADS, "pads", SPREADS,
        .context = {{IR_SET_WINDOW, IR_DILATION_SPANS_PADS}}},
    {IR_KNOB_CASES, IR_SET_WINDOW,
        VALUES({IR_ONE_ROW, "kernel[0] >= kernel[-1]"}, {IR_ONE_COLUMN, "kernel[0] <= kernel[-1]"},
            {IR_UNEVEN_STRIDES, "same(stride)"}, {IR_UNEVEN_PADS, "pads_begin == pads_end"},
            {IR_PADS_BEYOND_WINDOW, "pads_begin < extent and pads_end < extent"})},

    {IR_KNOB_LEVELS, IR_SET_COUNT, "inputs", .traits = IR_JOINS,
        VALUES({2}, {3}, {4}, {5}, {6}, {8}, {16})},
    {IR_KNOB_LEVELS, IR_SET_COUNT, "outputs", .traits = IR_CUTS, VALUES({2}, {4}, {8}, {16})},
    {IR_KNOB_LEVELS, IR_SET_STEP, "steps", VALUES({1}, {2}, {3}, {4})},
    {IR_KNOB_CASES, IR_SET_STEP, VALUES({-1, "steps > 0"})},
    {IR_KNOB_LEVELS, IR_SET_SCALE, "scale", VALUES({2}, {3}, {4}, {5}, {8}, {16}, {32})},
    {IR_KNOB_CASES, IR_SET_SCALING,
        VALUES({IR_SHRINKS, "scale >= 1"}, {IR_BY_A_FRACTION, "scale % 1 == 0 or scale < 1"},
            {IR_ALONG_ONE_AXIS, "same(scale)"})},
    {IR_KNOB_CASES, IR_SET_ORDER, AT_RANK(4),
        VALUES({10132, "perm != [0, 1, 3, 2]"}, {10213, "perm != [0, 2, 1, 3]"},
            {10231, "perm != [0, 2, 3, 1]"}, {10312, "perm != [0, 3, 1, 2]"},
            {10321, "perm != [0, 3, 2, 1]"}, {12013, "perm[0] == 0"})},

    {IR_KNOB_RANKS, IR_SET_RANK, VALUES({1}, {2}, {3}, {4}, {5})},
    {IR_KNOB_RANKS, IR_SET_RANK, .traits = IR_MOVES, VALUES({6})},
    {IR_KNOB_RANKS, IR_SET_OUTPUT_RANK, VALUES({2}, {3}, {5}, {6})},
    {IR_KNOB_AXES, IR_SET_AXIS, AXES, AT_RANK(4)},
    {IR_KNOB_AXES, IR_SET_AXIS, AXES, AT_RANK(2)},
    {IR_KNOB_AXES, IR_SET_AXIS, AXES, AT_RANK(3)},
    {IR_KNOB_AXES, IR_SET_AXIS, AXES, AT_RANK(5)},
    {IR_KNOB_TYPES, IR_SET_TYPE, .traits = IR_MOVES | IR_ADDS, VALUES({IR_I32}, {IR_I64})},

    {IR_KNOB_CASES, IR_SET_BATCH, AT_RANK(4), VALUES({2, "shape[0] == 1"}), .is_general = true},
    {IR_KNOB_CASES, IR_SET_BATCH, AT_RANK(2), VALUES({8, "shape[0] == 1"}),
        .traits = IR_MULTIPLIES_MATRICES},
    {IR_KNOB_CASES, IR_SET_CHANNELS, AT_RANK(4), .traits = IR_CONVOLVES | IR_JOINS | IR_POOLS,
        VALUES({3, "channels != 3"}, {5, "channels % 2 == 0 or channels <= 3"},
            {6, "channels % 4 == 0 or channels <= 3"}, {12, "channels % 8 == 0 or channels <= 3"})},
    {IR_KNOB_SIZES, IR_SET_CHANNELS, "channels", SIZES, .is_general = true,
        .context = {{IR_SET_RANK, 4}, {IR_SET_HEIGHT, 4}}, .guard = "rank == 4"},
    {IR_KNOB_SIZES, IR_SET_WIDTH, "width", SIZES, .is_general = true,
        .context = {{IR_SET_RANK, 4}, {IR_SET_HEIGHT, 4}}, .guard = "rank == 4"},
    {IR_KNOB_SIZES, IR_SET_HEIGHT, "height", SIZES, .is_general = true,
        .context = {{IR_SET_RANK, 4}, {IR_SET_WIDTH, 4}}, .guard = "rank == 4"},
    {IR_KNOB_SIZES, IR_SET_FILTERS, "output_shape[1]", SIZES, .traits = IR_CONVOLVES, DENSE},
    {IR_KNOB_SIZES, IR_SET_FILTERS, "output_shape[-1]", SIZES, .traits = IR_MULTIPLIES_MATRICES},
    {IR_KNOB_SIZES, IR_SET_WIDTH, "width", SIZES, AT_RANK(2),
        .traits = IR_MULTIPLIES_MATRICES | IR_ALONG_ROWS},
};
const int ir_knob_count = IR_COUNT(ir_knobs);

#define ON_IMAGES (IR_ELEMENTWISE | IR_CHANNELS_FIRST | IR_RESIZES)

const struct ir_second_chance ir_second_chances[] = {
    {{{IR_SET_COMPANY, IR_BETWEEN_CONVOLUTIONS}}, IR_MOVES | IR_PADS},
    {{{IR_SET_OPERAND, IR_SCALAR_CONSTANT}}},
    {{{IR_SET_OPERAND, IR_CHANNEL_CONSTANT}}, IR_ACTIVATES},
    {{{IR_SET_KERNEL, 2}, {IR_SET_STRIDE, 2}}},
    {{{IR_SET_KERNEL, 1}}, IR_CONVOLVES},
    {{{IR_SET_HEIGHT, 4}, {IR_SET_WIDTH, 4}}, IR_GLOBAL | IR_AVERAGES},
    {{{IR_SET_AXIS, 1}}},
    {{{IR_SET_AXIS, IR_LAST_AXIS}}},
    {{{IR_SET_ORDER, 10231}}},
    {{{IR_SET_OUTPUT_RANK, 2}}},
    {{{IR_SET_RANK, 2}, {IR_SET_COMPANY, IR_ALONE}}, 0, ON_IMAGES},
    {{{IR_SET_RANK, 3}, {IR_SET_COMPANY, IR_ALONE}},
        IR_MULTIPLIES_MATRICES | IR_NORMALIZES | IR_ALONG_ROWS | IR_MOVES},
    {{{IR_SET_RANK, 4}}, IR_MULTIPLIES_MATRICES},
};
const int ir_second_chance_count = IR_COUNT(ir_second_chances);
