/* irk_softmax_fixed along dense rows. Its sums are integers, so their order is free. */

/* Each element's term goes to `terms`. */
INLINE int32_t sum_fixed_terms(const struct ir_rows *rows, const char *from, int32_t *terms)
{
    const int64_t size = ir_grid_bytes(rows->from);
    const words shift = splat_word(rows->fixed->exponentials != NULL ? 12 : 0);
    reals tops = splat(-INFINITY);
    int64_t sum = 0;

    EACH_VECTOR(at, lanes, 0, rows->length,
        tops = larger(
            first_lanes(to_reals(load_on(rows->from, from + at * size)), lanes, -INFINITY), tops));

    const int32_t top = (int32_t)fold_lanes(tops, true);

    for (int64_t first = 0; first < rows->length; first += IR_SPAN) {
        bits sums = {0};

        EACH_VECTOR(at, lanes, first, IR_MIN(first + IR_SPAN, rows->length), {
            words distances = (top - load_on(rows->from, from + at * size)) & lanes_below(lanes);
            words found = gather_unaligned(rows->fixed_terms, 4 * distances);

            store_words(terms + at, found, LANES);
            sums += (bits)(shift_right(found, shift) & lanes_below(lanes));
        });
        UNROLLED for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    }
    return irk_saturate(sum);
}

static void softmax_fixed(const struct ir_work *work)
{
    const struct ir_rows rows = *(const struct ir_rows *)work->parameters;
    const int64_t from_size = ir_grid_bytes(rows.from), to_size = ir_grid_bytes(rows.to);
    const bool from_table = rows.fixed->exponentials != NULL;
    int32_t *terms = work->scratch, shift;

    for (int64_t row = work->first * IR_ROW_GROUP; row < rows_end(work, IR_ROW_GROUP); row++) {
        const char *from = (const char *)work->inputs[0] + row * rows.length * from_size;
        char *to = (char *)work->output + row * rows.length * to_size;
        int32_t inverse =
            irk_fixed_inverse(rows.fixed, sum_fixed_terms(&rows, from, terms), &shift);

        EACH_VECTOR(at, lanes, 0, rows.length, {
            words term = load_words(terms + at);
            words share = from_table ? high_product(term, splat_word(inverse)) : term * inverse;

            store_elements(to + at * to_size,
                code_of(
                    rows.to, shift > 31 ? splat_word(0) : shift_right(share, splat_word(shift))),
                lanes, to_size);
        });
    }
}
