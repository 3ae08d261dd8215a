#include "libcommon/quant/tables.h"

#include <math.h>

#include "libcommon/exec/finite.h"
#include "libcommon/ops/op.h"
#include "libcommon/quant/statistics.h"

/* Below the first, a table is not worth a rounding; below the second, a scale outweighs a row. */
enum { LEAST_ELEMENTS = 1 << 14, LEAST_ROW = 16 };

/* Rows get scales if the usual one is under this share of the table's width. */
#define UNEVEN_SHARE 0.5

static const struct ir_value *table_of(const struct ir_node *node)
{
    const struct ir_value *table = ir_input(node, 0);

    return ir_has_trait(node, IR_GATHERS) && ir_is_constant(table) && table->type == IR_F32 ? table
                                                                                            : NULL;
}

const struct ir_value *ir_large_table_of(const struct ir_node *node)
{
    const struct ir_value *table = table_of(node);

    return table != NULL && ir_tensor_elements(&table->tensor) >= LEAST_ELEMENTS ? table : NULL;
}

static bool even_rows(struct ir_node *gather, struct ir_error *error)
{
    struct ir_builder b = ir_builder_at(gather, "even-rows", error);
    const struct ir_value *table = gather->inputs[0];
    int64_t rows = table->shape.dims[0], length = table->shape.dims[1];
    struct ir_value *widths = ir_build_zeros(&b, IR_F32, IR_SHAPE(rows, 1));
    struct ir_tensor even = {IR_F32, table->shape};
    double widest = 0, usual = 0;

    for (int64_t row = 0; widths != NULL && row < rows; row++) {
        float low, high;

        ir_ends_of_reals((float *)table->data + row * length, length, &low, &high);

        float width = ((float *)widths->data)[row] = fmaxf(-low, high);

        widest = fmax(widest, width);
        usual += width / (double)rows;
    }
    if (widths == NULL || !(usual < UNEVEN_SHARE * widest) || !ir_all_finite(&table->tensor)
        || !ir_tensor_allocate(b.graph->arena, &even, gather, error))
        return error->status == IR_EXIT_OK;
    for (int64_t row = 0; row < rows; row++) {
        float width = ((float *)widths->data)[row], factor = isnormal(width) ? 1 / width : 0;

        for (int64_t i = row * length; i < (row + 1) * length; i++)
            ((float *)even.data)[i] = ((const float *)table->data)[i] * factor;
    }

    struct ir_value *found =
        IR_OP(&b, "Gather", ir_constant_new(b.graph, table->name, &even), gather->inputs[1]);

    b.step = IR_RESTORES_ROWS;
    return ir_build_replace(
        &b, IR_OP(&b, "Mul", found, IR_OP(&b, "Gather", widths, gather->inputs[1])));
}

bool ir_even_table_rows(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph) {
        const struct ir_value *table = table_of(node);

        if (table != NULL && ir_is(node, "Gather") && table->use_count == 1
            && table->shape.rank == 2 && ir_get_axis(node) == 0 && table->shape.dims[1] >= LEAST_ROW
            && !even_rows(node, error))
            return false;
    }
    return true;
}
