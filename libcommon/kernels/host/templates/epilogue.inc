/* From a block of sums, still in the first cache, to a layer's output. */

struct block {
    words *sums; /* `vectors` of them a row */
    int64_t vectors, rows, columns, channel;
    char *output;
    const char *residual; /* NULL for none */
    int64_t stride; /* between the rows of those two, in bytes */
};

INLINE int64_t output_size(const struct ir_epilogue *epilogue)
{
    return epilogue->grid.scale != 0 ? 1 : 4;
}

INLINE words requantize(struct ir_grid grid, words sums, reals factors)
{
    return nearest_steps(grid, to_reals(sums) * factors) + grid.zero;
}

/* Whether `bound`, or `requantize` for integers, is all that there is to do. */
INLINE bool is_bare(const struct ir_epilogue *epilogue)
{
    return epilogue->integer ? epilogue->rounding == IRK_ROUND_FLOAT && epilogue->grid.scale != 0
                             : epilogue->function.kind == IR_FUNCTION_NONE;
}

static void finish_reals(const struct ir_epilogue *epilogue, struct block block)
{
    float *sums = (float *)block.sums, low = epilogue->low, high = epilogue->high;

    apply(epilogue->function, sums, sums, block.rows * block.vectors * LANES);
    for (int64_t row = 0; row < block.rows; row++, sums += block.vectors * LANES) {
        EACH_VECTOR(at, lanes, 0, block.columns, {
            int64_t offset = row * block.stride + 4 * at;
            reals values = load_reals(sums + at);

            if (block.residual != NULL)
                values += load_reals(block.residual + offset);
            store_reals(block.output + offset, bound(values, low, high), lanes);
        });
    }
}

/* The usual cases, each with a loop of its own. */
INLINE void finish_bare_codes(const struct ir_epilogue *epilogue, struct block block, bool adds)
{
    const struct ir_grid grid = epilogue->grid;
    const struct ir_combination how = epilogue->addition;

    EACH_VECTOR(at, lanes, 0, block.columns, {
        reals factors = load_reals(epilogue->factors + block.channel + at);
        const words *sums = block.sums + at / LANES;

        for (int64_t row = 0; row < block.rows; row++, sums += block.vectors) {
            int64_t offset = row * block.stride + at;
            words steps = nearest_steps(grid, to_reals(*sums) * factors), codes = steps + grid.zero;

            if (adds)
                codes = quantize(how.result,
                    to_reals(steps) * grid.scale
                        + dequantize(how.right, load_codes(block.residual + offset)));
            store_codes(block.output + offset, codes, lanes);
        }
    });
}

static words finish_code(const struct ir_epilogue *epilogue, words sums, int64_t channel)
{
    if (epilogue->rounding == IRK_ROUND_FLOAT)
        return requantize(epilogue->grid, sums, load_reals(epilogue->factors + channel));
    return code_of(epilogue->grid,
        scale_down(sums, load_words(epilogue->multipliers + channel),
            load_words(epilogue->shifts + channel), epilogue->rounding));
}

static void finish_any_integers(const struct ir_epilogue *epilogue, struct block block)
{
    const struct ir_combination *how = &epilogue->addition;

    for (int64_t row = 0; row < block.rows; row++) {
        for (int64_t at = 0; at < block.columns; at += LANES) {
            int64_t lanes = IR_MIN(LANES, block.columns - at), channel = block.channel + at;
            int64_t offset = row * block.stride + at * output_size(epilogue);
            words sums = block.sums[row * block.vectors + at / LANES];

            if (epilogue->keeps_sums) {
                store_words(block.output + offset, sums, lanes);
                continue;
            }
            if (epilogue->grid.scale == 0) {
                reals values = to_reals(sums) * load_reals(epilogue->factors + channel);

                if (epilogue->offsets != NULL)
                    values += load_reals(epilogue->offsets + channel);
                store_reals(
                    block.output + offset, bound(values, epilogue->low, epilogue->high), lanes);
                continue;
            }

            words codes = finish_code(epilogue, sums, channel);

            if (block.residual != NULL) {
                words other = load_codes(block.residual + offset);

                codes = how->is_fixed
                    ? combine_in_fixed_point(how, codes, other)
                    : quantize(
                        how->result, dequantize(how->left, codes) + dequantize(how->right, other));
            }
            store_codes(block.output + offset, codes, lanes);
        }
    }
}

static void finish(const struct ir_epilogue *epilogue, const struct block *block)
{
    if (!epilogue->integer)
        finish_reals(epilogue, *block);
    else if (!is_bare(epilogue) || epilogue->addition.is_fixed)
        finish_any_integers(epilogue, *block);
    else if (block->residual != NULL)
        finish_bare_codes(epilogue, *block, true);
    else
        finish_bare_codes(epilogue, *block, false);
}
