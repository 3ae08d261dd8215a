@ Sums of products with the DSP extension, which multiplies two pairs of 16-bit numbers at once.
@ A step is four codes, which sxtb16 widens into the pairs (0, 2) and (1, 3).
.ifndef irk_has_dsp_products
.set irk_has_dsp_products, 1

.macro irk_dsp_mac first, sum, left, right
    .if \first
        smuad \sum, \left, \right
    .else
        smlad \sum, \left, \right, \sum
    .endif
.endm

.macro irk_dsp_widen step
    ldr r4, [r0], #4
    sxtb16 r5, r4
    sxtb16 r6, r4, ror #8
    strd r5, r6, [r1], #\step
.endm

@ Widens `count` windows into patches. Those of two pixels alternate step by step. The constants
@ are the first patch, which tells which of the two comes first.
.macro irk_dsp_gather pixels, pixel_step, rows, row_step, runs, run_step, steps, turn
    .set irk_patch, 8 * \pixels * \rows * \runs * \steps
    .if \pixels == 2
        irk_set r8, (-irk_patch)
        add r7, r8, #8
        subs r3, r1, r3
        tst r3, #8
        it ne
        subne r7, r8, r7
    .endif
1:  irk_window \rows, \row_step, \runs, \run_step, (4*\steps), irk_repeat \steps, \turn, r9, 0, irk_dsp_widen (8*\pixels)
    irk_add r0, (\pixel_step-irk_at)
    .if \pixels == 2
        add r1, r7
        sub r7, r8, r7
    .endif
    subs r2, #1
    bne 1b
.endm

@ One channel's four weights meet two pixels.
.macro irk_dsp_meet_two first, weights, left, right
    sxtb16 r2, \weights
    irk_dsp_mac \first, \left, r2, r8
    irk_dsp_mac \first, \right, r2, r10
    sxtb16 r2, \weights, ror #8
    smlad \left, r2, r9, \left
    smlad \right, r2, r11, \right
.endm

.macro irk_dsp_step_two first
    ldrd r12, lr, [r3], #8
    ldm r0!, {r8-r11}
    irk_dsp_meet_two \first, r12, r4, r6
    irk_dsp_meet_two \first, lr, r5, r7
.endm

@ From the patches of `count` pixels to their sums, two pixels and two channels at a time.
.macro irk_dsp_multiply_two groups, steps, turn, sums_step
    str r3, [sp]
    irk_add r3, (8*\steps*\groups)
    str r3, [sp, #8]
1:  str r2, [sp, #4]
    ldr r3, [sp]
2:  irk_dsp_step_two 1
    irk_repeat (\steps-1), \turn, r2, 1, irk_dsp_step_two 0
    strd r6, r7, [r1, #\sums_step]
    strd r4, r5, [r1], #8
    irk_add r0, (-16*\steps)
    ldr r2, [sp, #8]
    cmp r3, r2
    bne 2b
    irk_add r0, (16*\steps)
    irk_add r1, (2*\sums_step-8*\groups)
    ldr r2, [sp, #4]
    subs r2, #2
    bgt 1b
.endm

.macro irk_dsp_meet_one first, width, index, weights, sum
    .if \index < \width
        .if \width < 4
            ldr \weights, [r3], #4
        .endif
        sxtb16 r2, \weights
        irk_dsp_mac \first, \sum, r2, r12
        sxtb16 r2, \weights, ror #8
        smlad \sum, r2, lr, \sum
    .endif
.endm

.macro irk_dsp_step_one first, width, widened
    .if \widened
        ldrd r12, lr, [r0], #8
    .else
        ldr lr, [r0], #4
        sxtb16 r12, lr
        sxtb16 lr, lr, ror #8
    .endif
    .if \width == 4
        ldm r3!, {r8-r11}
    .endif
    irk_dsp_meet_one \first, \width, 0, r8, r4
    irk_dsp_meet_one \first, \width, 1, r9, r5
    irk_dsp_meet_one \first, \width, 2, r10, r6
    irk_dsp_meet_one \first, \width, 3, r11, r7
.endm

@ The same for one pixel, from its patch or its codes, and up to four channels at a time.
.macro irk_dsp_multiply_one width, groups, steps, turn, widened
    mov r2, r3
    irk_add r2, (4*\width*\steps*\groups)
    str r2, [sp, #8]
2:  irk_dsp_step_one 1, \width, \widened
    irk_repeat (\steps-1), \turn, r2, 1, irk_dsp_step_one 0, \width, \widened
    stm r1!, {r4-r7}
    irk_add r0, (-(4+4*\widened)*\steps)
    ldr r2, [sp, #8]
    cmp r3, r2
    bne 2b
.endm

@ Two taps of four channels, regrouped so that each channel's two codes make a pair.
.macro irk_dsp_two_taps first, runs, row_step, run_step
    irk_next_tap \runs, \row_step, \run_step, 0, 4095
    ldr r12, [r0, #irk_offset]
    irk_next_tap \runs, \row_step, \run_step, 0, 4095
    ldr lr, [r0, #irk_offset]
    ldm r3!, {r8-r11}
    pkhbt r2, r12, lr, lsl #16
    pkhtb lr, lr, r12, asr #16
    sxtb16 r12, r2
    irk_dsp_mac \first, r4, r12, r8
    sxtb16 r12, r2, ror #8
    irk_dsp_mac \first, r5, r12, r9
    sxtb16 r12, lr
    irk_dsp_mac \first, r6, r12, r10
    sxtb16 r12, lr, ror #8
    irk_dsp_mac \first, r7, r12, r11
.endm

.macro irk_dsp_last_tap runs, row_step, run_step
    irk_next_tap \runs, \row_step, \run_step, 0, 4095
    ldr lr, [r0, #irk_offset]
    ldm r3!, {r8-r11}
    sxtb16 r12, lr
    sxtb16 lr, lr, ror #8
    smlabb r4, r12, r8, r4
    smlabb r5, lr, r9, r5
    smlatb r6, r12, r10, r6
    smlatb r7, lr, r11, r7
.endm

@ From the windows of `count` pixels to their sums, four channels at a time.
.macro irk_dsp_depthwise groups, pixel_step, rows, row_step, runs, run_step
    .set irk_taps, \rows * \runs
    str r3, [sp]
    irk_add r3, ((irk_taps+1)/2*16*\groups)
    str r3, [sp, #8]
1:  str r2, [sp, #4]
    ldr r3, [sp]
    .set irk_at, 0
    .set irk_tap, 0
2:  irk_dsp_two_taps 1, \runs, \row_step, \run_step
    .rept irk_taps / 2 - 1
        irk_dsp_two_taps 0, \runs, \row_step, \run_step
    .endr
    .if irk_taps % 2
        irk_dsp_last_tap \runs, \row_step, \run_step
    .endif
    stm r1!, {r4-r7}
    irk_add r0, (4-irk_at)
    ldr r2, [sp, #8]
    cmp r3, r2
    bne 2b
    irk_add r0, (\pixel_step-4*\groups)
    ldr r2, [sp, #4]
    subs r2, #1
    bne 1b
.endm

.endif
