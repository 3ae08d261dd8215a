/* Rescaling by integer multipliers, which rounds exactly as device/arithmetic.h does. */

INLINE words bound_words(words values, words low, words high)
{
    return choose_words(values < low, low, choose_words(values > high, high, values));
}

/* irk_code. */
INLINE words code_of(struct ir_grid grid, words steps)
{
    return bound_words(steps, splat_word(grid.low - grid.zero), splat_word(grid.high - grid.zero))
        + grid.zero;
}

/* irk_shift_right. */
INLINE words shift_right(words values, words shifts)
{
    words mask = (words)(((bits)splat_word(1) << (bits)shifts) - 1);

    return (values >> shifts) - ((values & mask) > (mask >> 1) - (values < 0));
}

/* irk_scale, for multipliers below 1: `shifts` holds how far each moves to the right. */
INLINE words scale_down(words values, words multipliers, words shifts, enum irk_rounding rounding)
{
    words high = high_product(values, multipliers);

    if (rounding != IRK_ROUND_ONCE)
        return shift_right(high, shifts);

    /* Bit 30 of the product is the one that `high` was rounded by. */
    words floor = high - (words)((bits)values * (bits)multipliers >> 30 & 1);
    words doubled = floor >> ((shifts - 1) & 31);

    return choose_words(shifts == 0, high, (doubled >> 1) + (doubled & 1));
}

/* For any multipliers. A result past 2^28 is only sure to be past that, as no code or cell is. */
INLINE words scale(words values, words multipliers, words shifts, enum irk_rounding rounding)
{
    words lifts = -shifts & (shifts < 0), limits = splat_word(INT32_MAX) >> lifts;

    return scale_down((words)((bits)bound_words(values, ~limits, limits) << (bits)lifts),
        multipliers, shifts + lifts, rounding);
}

INLINE words scale_by(words values, struct irk_multiplier by, enum irk_rounding rounding)
{
    if (by.shift > 0)
        return scale(values, splat_word(by.multiplier), splat_word(-by.shift), rounding);
    return scale_down(values, splat_word(by.multiplier), splat_word(-by.shift), rounding);
}

/* irk_saturate, for numbers below 2^62. */
INLINE words saturated(const wide_words *values)
{
    words high = __builtin_convertvector(*values >> 31, words);

    return choose_words(high > 0, splat_word(INT32_MAX),
        choose_words(high < -1, splat_word(INT32_MIN), __builtin_convertvector(*values, words)));
}
