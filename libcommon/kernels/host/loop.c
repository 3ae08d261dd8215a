#include "libcommon/kernels/host/loop.h"

void ir_loop_nest(struct ir_loop *loop, struct ir_loop_axis axis)
{
    bool merges = loop->rank > 0;

    if (axis.count == 1)
        return;
    for (int i = 0; merges && i < IR_LOOP_OPERANDS; i++)
        merges = loop->axes[loop->rank - 1].strides[i] == axis.count * axis.strides[i];
    if (merges)
        axis.count *= loop->axes[--loop->rank].count;
    loop->axes[loop->rank++] = axis;
}

struct ir_loop_axis ir_loop_remove(struct ir_loop *loop, int at)
{
    if (at < 0 || at >= loop->rank)
        return (struct ir_loop_axis){.count = 1};

    struct ir_loop_axis axis = loop->axes[at];

    for (loop->rank--; at < loop->rank; at++)
        loop->axes[at] = loop->axes[at + 1];
    return axis;
}

int64_t ir_loop_count(const struct ir_loop *loop)
{
    int64_t count = 1;

    for (int at = 0; at < loop->rank; at++)
        count *= loop->axes[at].count;
    return count;
}

struct ir_loop_position ir_loop_at(const struct ir_loop *loop, int64_t index)
{
    struct ir_loop_position position = {0};

    for (int at = loop->rank - 1; at >= 0 && index > 0; at--) {
        position.indices[at] = index % loop->axes[at].count;
        index /= loop->axes[at].count;
        for (int i = 0; i < IR_LOOP_OPERANDS; i++)
            position.offsets[i] += position.indices[at] * loop->axes[at].strides[i];
    }
    return position;
}
