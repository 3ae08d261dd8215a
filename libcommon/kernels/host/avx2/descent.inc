/*
 * The loop of a product's tile of two vectors, four words a trip, in order or by a list. The tile
 * is so small that a loop's own instructions tell, above all on a core that another thread shares.
 * It is assembler because it fills every register, and GCC keeps some of them in memory when it
 * unrolls the loop.
 */

/* clang-format off */
#define DESCENT_ROW(row, ...) ".if %c[count] > " #row "\n" __VA_ARGS__ ".endif\n"
#define EACH_DESCENT_ROW(text) \
    DESCENT_ROW(0, text(0, "%%r8", "%0", "%1")) \
    DESCENT_ROW(1, text(1, "%%r9", "%2", "%3")) \
    DESCENT_ROW(2, text(2, "%%r10", "%4", "%5")) \
    DESCENT_ROW(3, text(3, "%%r11", "%6", "%7")) \
    DESCENT_ROW(4, text(4, "%%r12", "%8", "%9")) \
    DESCENT_ROW(5, text(5, "%%r13", "%10", "%11"))

/* Here rax is the tile's left side, rcx its list of rows, and rsi and rdi its start and stride. */
#define BEGIN_ROW(row, left, first, second) \
    "mov 8*" #row "(%%rcx), " left "\n" \
    "add %%rax, " left "\n" \
    "vmovdqu (%%rsi), " first "\n" \
    "vmovdqu 32(%%rsi), " second "\n" \
    "add %%rdi, %%rsi\n"

/* Here rax is the word's offset, and ymm12 and ymm13 are its weights. */
#define ADD_REALS(row, left, first, second) \
    "vbroadcastss (" left ", %%rax), %%ymm14\n" \
    "vfmadd231ps %%ymm12, %%ymm14, " first "\n" \
    "vfmadd231ps %%ymm13, %%ymm14, " second "\n"
#define ADD_HALVES(row, left, first, second) \
    "vpbroadcastd (" left ", %%rax), %%ymm14\n" \
    "vpmaddwd %%ymm12, %%ymm14, %%ymm15\n" \
    "vpmaddwd %%ymm13, %%ymm14, %%ymm14\n" \
    "vpaddd %%ymm15, " first ", " first "\n" \
    "vpaddd %%ymm14, " second ", " second "\n"

/* rcx counts up to 0 through the items that end at rdx. rsi has the weights; rdi runs ahead. */
#define ADD_WORDS(add, count, ...) \
    ".irp k, " #__VA_ARGS__ "\n" \
    ".if %c[skips]\n" \
    "movslq 8*\\k+4(%%rdx, %%rcx), %%rax\n" \
    "vmovdqa (%%rsi, %%rax), %%ymm12\n" \
    "vmovdqa 32(%%rsi, %%rax), %%ymm13\n" \
    ".else\n" \
    "vmovdqa 64*\\k(%%rsi), %%ymm12\n" \
    "vmovdqa 64*\\k+32(%%rsi), %%ymm13\n" \
    ".endif\n" \
    "movslq %c[item]*\\k(%%rdx, %%rcx), %%rax\n" \
    EACH_DESCENT_ROW(add) \
    ".endr\n" \
    ".if !%c[skips]\n" \
    "add $64*" #count ", %%rsi\n" \
    ".endif\n" \
    "add $%c[item]*" #count ", %%rcx\n"

#define DESCEND(add, height, part, skipping) __asm__( \
    EACH_DESCENT_ROW(BEGIN_ROW) \
    "mov %[weights], %%rsi\n" \
    "mov %[ahead], %%rdi\n" \
    "mov %[end], %%rdx\n" \
    "mov %[offsets], %%rcx\n" \
    "sub %%rdx, %%rcx\n" \
    "1: test $3*%c[item], %%cl\n" \
    "jz 2f\n" \
    ADD_WORDS(add, 1, 0) \
    "jnz 1b\n" \
    "jmp 3f\n" \
    ".p2align 5\n" \
    "2: prefetcht1 (%%rdi)\n" \
    ".if %c[count] < 6 || %c[skips]\n" \
    "prefetcht1 64(%%rdi)\n" \
    ".endif\n" \
    "add %[step], %%rdi\n" \
    ADD_WORDS(add, 4, 0, 1, 2, 3) \
    "jnz 2b\n" \
    "3: mov %%rdi, %[ahead]\n" \
    : SUMS(0, part), SUMS(1, part), SUMS(2, part), SUMS(3, part), SUMS(4, part), SUMS(5, part), \
      "+&a"(left), "+&c"(list), "+&S"(start), "+&D"(stride), [ahead] "+rm"(tile->ahead) \
    : [count] "i"(height), [weights] "rm"(tile->weights), [offsets] "rm"(items), \
      [end] "rm"(end), [step] "rm"(IR_WORDS_A_TRIP * tile->ahead_step), [skips] "i"(skipping), \
      [item] "i"((skipping) ? sizeof *tile->live : sizeof *tile->offsets) \
    : "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory")
#define SUMS(row, part) "=x"(sums[row][0].part), "=x"(sums[row][1].part)
/* clang-format on */

INLINE bool descend_specially(
    struct sum sums[][TILE_VECTORS], struct tiles *tile, struct tile_form form, int rows)
{
    const char *left = tile->left;
    const int64_t *list = tile->rows;
    const words *start = tile->start;
    const void *items = tile->offsets, *end = tile->offsets_end;
    int64_t stride = tile->start_stride * VECTOR_BYTES;

#define DESCEND_IF(height, skipping) \
    if (rows == (height) && form.skips == (skipping) && form.word == IR_WORD_REAL) \
        DESCEND(ADD_REALS, height, real, skipping); \
    else if (rows == (height) && form.skips == (skipping)) \
    DESCEND(ADD_HALVES, height, integer, skipping)
    if (form.vectors != 2 || rows < 4)
        return false;
    if (form.skips) {
        items = tile->live + 1;
        end = tile->live += 1 + tile->live->left;
    }
    DESCEND_IF(4, 0);
    DESCEND_IF(5, 0);
    DESCEND_IF(6, 0);
    DESCEND_IF(4, 1);
    DESCEND_IF(5, 1);
    DESCEND_IF(6, 1);
    tile->start += rows * tile->start_stride;
    return true;
}
