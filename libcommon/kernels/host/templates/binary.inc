/* Two broadcast operands, each floats or codes. */

INLINE reals operate(enum ir_operation operation, reals a, reals b)
{
    switch (operation) {
    case IR_ADD:
        break;
    case IR_SUBTRACT:
        return a - b;
    case IR_MULTIPLY:
    case IR_AFFINE:
        return a * b;
    case IR_DIVIDE:
        return a / b;
    case IR_LARGER:
        return choose(is_nan(a), a, larger(a, b));
    case IR_SMALLER:
        return choose(is_nan(a), a, smaller(a, b));
    case IR_PRELU:
        return choose(a < 0, a * b, a);
    }
    return a + b;
}

INLINE words combine_in_fixed_point(const struct ir_combination *how, words a, words b)
{
    const struct irk_fixed_binary *scaling = &how->fixed;

    if (how->results != NULL)
        return gather_unaligned(how->results, (a << 8 | b) * 4);
    a -= how->left.zero;
    b -= how->right.zero;
    if (how->operation == IR_MULTIPLY || how->operation == IR_PRELU) {
        words product = scale_by(a * b, scaling->result, scaling->rounding);

        if (how->operation == IR_PRELU)
            product = choose_words(a < 0, product, scale_by(a, scaling->left, scaling->rounding));
        return code_of(how->result, product);
    }
    a = scale_by(a * (1 << scaling->headroom), scaling->left, scaling->rounding);
    b = scale_by(b * (1 << scaling->headroom), scaling->right, scaling->rounding);
    return code_of(how->result,
        scale_by(how->operation == IR_ADD ? a + b : a - b, scaling->result, scaling->rounding));
}

/* A stride of 0 repeats one element. */
INLINE void load_operand(reals x[BUNCH], struct ir_grid grid, const char *from, int64_t stride)
{
    if (stride != 0) {
        load_bunch(x, grid, from);
        return;
    }

    reals first = grid.scale == 0 ? load_reals(from) : dequantize(grid, load_on(grid, from));

    EACH (i)
        x[i] = splat(first[0]);
}

/* Runs along a binary's rows. The last operand is only for IR_AFFINE. */
struct runs {
    char *to;
    const char *left, *right, *addend;
    int64_t count, length;
};

static void combine_reals(const struct ir_binary *binary, struct runs runs)
{
    const struct ir_combination how = binary->combination;
    const struct ir_loop_axis run = binary->run, rows = binary->rows;
    const bool bounds = how.result.scale == 0 && (how.low != -INFINITY || how.high != INFINITY);

    for (int64_t row = 0; row < runs.count; row++) {
        for (int64_t at = 0; at < runs.length; at += BUNCH * LANES) {
            int64_t right = row * rows.strides[2] + at * run.strides[2];
            reals a[BUNCH], b[BUNCH];

            load_operand(a, how.left, runs.left + row * rows.strides[1] + at * run.strides[1],
                run.strides[1]);
            load_operand(b, how.right, runs.right + right, run.strides[2]);
            if (how.operation == IR_ADD)
                EACH (i)
                    a[i] += b[i];
            else if (how.operation == IR_MULTIPLY)
                EACH (i)
                    a[i] *= b[i];
            else if (how.operation == IR_DIVIDE)
                EACH (i)
                    a[i] /= b[i];
            else
                EACH (i)
                    a[i] = operate(how.operation, a[i], b[i]);
            if (runs.addend != NULL) {
                load_operand(b, (struct ir_grid){0}, runs.addend + right, run.strides[2]);
                EACH (i)
                    a[i] += b[i];
            }
            if (bounds)
                EACH (i)
                    a[i] = bound(a[i], how.low, how.high);
            store_bunch(runs.to + row * rows.strides[0] + at * run.strides[0], how.result, a,
                runs.length - at);
        }
    }
}

INLINE words load_code_operand(struct ir_grid grid, const char *from, int64_t at, int64_t stride)
{
    words codes = load_on(grid, from + at * stride);

    return stride != 0 ? codes : splat_word(codes[0]);
}

static void combine_codes_in_fixed_point(const struct ir_binary *binary, struct runs runs)
{
    const struct ir_combination how = binary->combination;
    const struct ir_loop_axis run = binary->run, rows = binary->rows;
    const int64_t size = 1 + how.result.is_wide;

    for (int64_t row = 0; row < runs.count; row++)
        for (int64_t at = 0; at < runs.length; at += LANES)
            store_elements(runs.to + row * rows.strides[0] + at * size,
                combine_in_fixed_point(&how,
                    load_code_operand(
                        how.left, runs.left + row * rows.strides[1], at, run.strides[1]),
                    load_code_operand(
                        how.right, runs.right + row * rows.strides[2], at, run.strides[2])),
                IR_MIN(LANES, runs.length - at), size);
}

static void binary(const struct ir_work *work)
{
    const struct ir_binary *binary = work->parameters;

    for (int64_t piece = work->first; piece < work->end; piece++) {
        struct ir_binary_piece at = ir_binary_piece_at(binary, piece);
        struct runs runs = {(char *)work->output + at.offsets[0],
            (const char *)work->inputs[0] + at.offsets[1],
            (const char *)work->inputs[1] + at.offsets[2], NULL, at.rows, at.length};

        if (binary->combination.operation == IR_AFFINE)
            runs.addend = (const char *)work->inputs[2] + at.offsets[2];
        (binary->combination.is_fixed ? combine_codes_in_fixed_point : combine_reals)(binary, runs);
    }
}
