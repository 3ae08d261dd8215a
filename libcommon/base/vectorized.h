/* Plain loops that the compiler vectorizes for the CPU at hand. Results are the same on each. */
#ifndef IR_BASE_VECTORIZED_H
#define IR_BASE_VECTORIZED_H

#ifdef __x86_64__
#define IR_VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define IR_VECTORIZED
#endif

#endif
