/* Steps for the integer layers that are a function of one code. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/kernels/device/move.h"
#include "libcommon/program/lowering.h"

static bool maps_codes(const struct ir_planner *p, const struct ir_layer *layer)
{
    const struct ir_value *output = layer->outputs.items[0];

    return layer->inputs.count == 1 && ir_holds_codes(p, layer->inputs.items[0])
        && ir_holds_codes(p, output)
        && ir_shape_equal(&layer->inputs.items[0]->shape, &output->shape);
}

const uint8_t *ir_table_for(struct ir_planner *p, const struct ir_layer *layer)
{
    if (!maps_codes(p, layer))
        return NULL;

    struct irk_format from = ir_format_of(layer->inputs.items[0]);
    struct irk_format to = ir_format_of(layer->outputs.items[0]);
    const uint8_t *entries = irk_size(from.type) == 1 && irk_size(to.type) == 1
        ? ir_table_of(&p->temporary, layer)
        : NULL;
    uint8_t *table = entries != NULL ? IR_NEW(p->arena, uint8_t, 256) : NULL;

    for (int code = 0; table != NULL && code < 256; code++)
        table[code ^ (from.type == IRK_I8 ? 0x80 : 0)] =
            entries[code] ^ (to.type == IRK_I8 ? 0x80 : 0);
    return table;
}

/* With 16 bits on either side. The layer's own program is given every code, so any profile is
 * right. */
static const uint16_t *wide_table(struct ir_planner *p, const struct ir_layer *layer)
{
    struct ir_arena arena = {0};
    const struct ir_program *program = ir_program_of(&arena, layer, &(struct ir_error){0});
    int32_t from = ir_format_of(layer->inputs.items[0]).type;
    int32_t to = ir_format_of(layer->outputs.items[0]).type, codes = 1 << 8 * irk_size(from);
    int64_t count = ir_shape_elements(&layer->inputs.items[0]->shape);
    uint16_t *table = IR_NEW(p->arena, uint16_t, codes + 1);
    void *inputs = IR_NEW(&arena, uint16_t, count), *outputs = IR_NEW(&arena, uint16_t, count);
    void *scratch = IR_NEW(&arena, int64_t, layer->scratch_bytes / 8 + 1);
    bool ok = program != NULL;

    for (int64_t first = 0; ok && first < codes; first += count) {
        int64_t some = IR_MIN(count, codes - first);

        for (int64_t i = 0; i < some; i++)
            irk_store_code(from, inputs, i, (int32_t)(first + i) - (from == IRK_I8 ? 128 : 0));
        ok = ir_program_run(program, (const void *[]){inputs}, &outputs, scratch);
        for (int64_t i = 0; i < some; i++)
            table[first + i] = (uint16_t)(irk_load_code(to, outputs, i) + (to == IRK_I8 ? 128 : 0));
    }
    ir_arena_clear(&arena);
    return ok ? table : NULL;
}

const void *ir_table_of_move(struct ir_planner *p, const struct irk_move *move)
{
    int32_t from = move->input.type, to = move->output.type, codes = 1 << 8 * irk_size(from);
    int32_t entry = irk_size(from) + irk_size(to) > 2 ? IRK_U16 : IRK_U8;
    void *table = IR_NEW(p->arena, uint16_t, codes + 1);

    for (int32_t stored = 0; stored < codes; stored++) {
        int64_t input = 0, output = 0;

        irk_store_code(from, &input, 0, stored - (from == IRK_I8 ? 128 : 0));
        irk_move_run(move, &input, &output, (struct irk_run){.count = 1});
        irk_store_code(
            entry, table, stored, irk_load_code(to, &output, 0) + (to == IRK_I8 ? 128 : 0));
    }
    return table;
}

bool ir_plan_table(struct ir_planner *p, const struct ir_layer *layer)
{
    if (!maps_codes(p, layer))
        return false;

    const struct ir_value *input = layer->inputs.items[0], *output = layer->outputs.items[0];
    struct ir_map map = {.from = ir_stored_grid(p, input), .to = ir_stored_grid(p, output)};
    bool is_wide = map.from.is_wide || map.to.is_wide;

    map.table = is_wide ? (const void *)wide_table(p, layer) : ir_table_for(p, layer);
    if (map.table != NULL)
        ir_define_stored(p, output,
            ir_add_map(p, is_wide ? p->kernels->look_up_wide : p->kernels->look_up, map,
                ir_stored(p, input), ir_type_on(map.to, output)));
    return map.table != NULL;
}
