/* Two broadcast operands, each floats or codes. */

INLINE words is_nan(reals values)
{
    return ~(values <= INFINITY);
}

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

INLINE words scale_down_by(words values, struct irk_multiplier by, enum irk_rounding rounding)
{
    return scale_down(values, splat_word(by.multiplier), splat_word(-by.shift), rounding);
}

static words combine_in_fixed_point(const struct ir_combination *how, words a, words b)
{
    const struct irk_fixed_binary *scaling = &how->fixed;

    a -= how->left.zero;
    b -= how->right.zero;
    if (how->operation == IR_MULTIPLY)
        return code_of(how->result, scale_down_by(a * b, scaling->result, scaling->rounding));
    a = scale_down_by(a * (1 << scaling->headroom), scaling->left, scaling->rounding);
    b = scale_down_by(b * (1 << scaling->headroom), scaling->right, scaling->rounding);
    return code_of(how->result,
        scale_down_by(
            how->operation == IR_ADD ? a + b : a - b, scaling->result, scaling->rounding));
}

/* The bits of floats, or codes. */
INLINE words load_operand(const char *from, int64_t stride, bool is_real)
{
    int32_t one = *(const uint8_t *)from;

    if (stride != 0)
        return is_real ? load_words(from) : load_codes(from);
    if (is_real)
        memcpy(&one, from, sizeof one);
    return splat_word(one);
}

/* Each of these gets a loop of its own, in which the tests of the grids fold away. */
enum operands { ALL_REALS, ALL_CODES, MIXED, FIXED_POINT };

INLINE bool is_real(enum operands operands, struct ir_grid grid)
{
    return operands == MIXED ? grid.scale == 0 : operands == ALL_REALS;
}

INLINE void combine_run(const struct ir_binary *binary, char *to, const char *const from[3],
    int64_t count, enum operands operands)
{
    const struct ir_combination how = binary->combination;
    const char *left = from[0], *right = from[1], *addend = from[2];
    int64_t left_stride = binary->run.strides[1], right_stride = binary->run.strides[2];
    bool left_real = is_real(operands, how.left), right_real = is_real(operands, how.right);

    EACH_VECTOR(at, lanes, 0, count, {
        words a = load_operand(left + at * left_stride, left_stride, left_real);
        words b = load_operand(right + at * right_stride, right_stride, right_real);
        reals result = operate(how.operation, left_real ? (reals)a : dequantize(how.left, a),
            right_real ? (reals)b : dequantize(how.right, b));

        if (operands != ALL_CODES && addend != NULL)
            result += (reals)load_operand(addend + at * right_stride, right_stride, true);
        if (operands == FIXED_POINT)
            store_codes(to + at, combine_in_fixed_point(&binary->combination, a, b), lanes);
        else if (is_real(operands, how.result))
            store_reals(to + 4 * at, bound(result, how.low, how.high), lanes);
        else
            store_codes(to + at, quantize(how.result, result), lanes);
    });
}

static void binary(const struct ir_work *work)
{
    const struct ir_binary *binary = work->parameters;
    const struct ir_combination *how = &binary->combination;
    const int64_t *strides = binary->run.strides;
    int coded = (how->left.scale != 0) + (how->right.scale != 0) + (how->result.scale != 0);
    int64_t spans = IR_CEIL_DIV(binary->run.count, IR_SPAN), first = work->first % spans * IR_SPAN;
    struct ir_loop_position at = ir_loop_at(&binary->outer, work->first / spans);

    for (int64_t piece = work->first; piece < work->end; piece++) {
        char *to = (char *)work->output + at.offsets[0] + first * strides[0];
        const char *from[] = {(const char *)work->inputs[0] + at.offsets[1] + first * strides[1],
            (const char *)work->inputs[1] + at.offsets[2] + first * strides[2], NULL};
        int64_t count = IR_MIN(IR_SPAN, binary->run.count - first);

        if (how->operation == IR_AFFINE)
            from[2] = (const char *)work->inputs[2] + at.offsets[2] + first * strides[2];
        if (how->is_fixed)
            combine_run(binary, to, from, count, FIXED_POINT);
        else if (coded == 0)
            combine_run(binary, to, from, count, ALL_REALS);
        else if (coded == 3)
            combine_run(binary, to, from, count, ALL_CODES);
        else
            combine_run(binary, to, from, count, MIXED);
        first += IR_SPAN;
        if (first >= binary->run.count) {
            first = 0;
            ir_loop_advance(&binary->outer, &at);
        }
    }
}
