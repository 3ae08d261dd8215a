@ Rescaling, arithmetic, pools and copies with the DSP extension.
.ifndef irk_has_dsp_elements
.set irk_has_dsp_elements, 1

@ Stores the code for a doubled sum. r9 has the multiplier and r11 the shift. r10 has the zero
@ point and a half, before the shift. A sum that is `signed` rounds its ties away from zero.
.macro irk_dsp_code sum, twice, signed, low, high
    .if \twice
        smmlar r8, \sum, r9, r10
    .else
        smmla r8, \sum, r9, r10
    .endif
    .if \signed
        add r8, r8, \sum, asr #31
    .endif
    asr r8, r8, r11
    ssat r8, #8, r8
    .if \low > -128
        cmp r8, #\low
        it lt
        movlt r8, #\low
    .endif
    .if \high < 127
        cmp r8, #\high
        it gt
        movgt r8, #\high
    .endif
    strb r8, [r1], #1
.endm

.macro irk_dsp_channel needed, sum, uniform, rounding:vararg
    .if \needed
        .if \uniform
            ldr r8, [r12], #4
        .else
            ldm r12!, {r8-r11}
        .endif
        add \sum, r8, \sum, lsl #1
        irk_dsp_code \sum, \rounding
    .endif
.endm

.macro irk_dsp_channels count, how:vararg
    ldm r0!, {r4-r7}
    irk_dsp_channel 1, r4, \how
    irk_dsp_channel (\count>1), r5, \how
    irk_dsp_channel (\count>2), r6, \how
    irk_dsp_channel (\count>3), r7, \how
.endm

@ From the sums of `count` pixels to their codes.
.macro irk_dsp_finish channels, pixel_step, turn, uniform, twice, signed, low, high
    .if \uniform
        ldm r3!, {r9-r11}
    .endif
1:  mov r12, r3
    irk_repeat (\channels/4), \turn, lr, 0, irk_dsp_channels 4, \uniform, \twice, \signed, \low, \high
    .if \channels % 4
        irk_dsp_channels (\channels%4), \uniform, \twice, \signed, \low, \high
    .endif
    irk_add r1, (\pixel_step-\channels)
    subs r2, #1
    bne 1b
.endm

@ The left operand has the coarser grid, so a shift takes it to the common one.
.macro irk_dsp_sum right_shift, rounding:vararg
    ldrsb r8, [r3], #1
    add r8, r5, r8, lsl #21
    smmlar r4, r8, r6, r7
    .if \right_shift
        add r4, r4, r8, asr #31
        asr r4, r4, #\right_shift
    .endif
    ldrsb r8, [r0], #1
    add r8, r12, r8, lsl #20
    add r4, r8, r4, lsl #1
    irk_dsp_code r4, \rounding
.endm

.macro irk_dsp_product rounding:vararg
    ldrsb r8, [r3], #1
    ldrsb r4, [r0], #1
    add r8, r5, r8, lsl #1
    add r4, r12
    mul r4, r4, r8
    irk_dsp_code r4, \rounding
.endm

@ Adds or multiplies `count` rows of codes. The constants are the right operand.
.macro irk_dsp_pairs adds, length, right_step, turn, left_zero, right_zero, right_multiplier, right_shift, multiplier, shift, zero, signed, low, high
    irk_set r9, \multiplier
    irk_set r10, ((2*\zero+1)*(1<<(\shift-1)))
    movs r11, #\shift
    irk_set r12, (-(\left_zero)*(1<<(20*\adds)))
    irk_set r5, (-(\right_zero)*(2<<(20*\adds)))
    irk_set r6, \right_multiplier
    irk_set r7, ((1<<\right_shift)/2)
1:
    .if \adds
        irk_repeat \length, \turn, lr, 0, irk_dsp_sum \right_shift, 1, \signed, \low, \high
    .else
        irk_repeat \length, \turn, lr, 0, irk_dsp_product 1, \signed, \low, \high
    .endif
    irk_add r3, (\right_step-\length)
    subs r2, #1
    bne 1b
.endm

.macro irk_dsp_lowest
    mov r9, #0x80808080
.endm

.macro irk_dsp_keep_largest
    ldr r10, [r7]
    ssub8 r11, r10, r9
    sel r9, r10, r9
.endm

.macro irk_dsp_store_largest
    str r9, [r1], #4
.endm

.macro irk_dsp_pool_largest channels, row_step
    irk_pool \channels, \row_step, 4, irk_dsp_lowest, irk_dsp_keep_largest, irk_dsp_store_largest
.endm

.macro irk_dsp_clear_sums
    .irp sum, r9, r10, r11, r12
        mov \sum, #0
    .endr
.endm

.macro irk_dsp_add_codes
    ldr lr, [r7]
    sxtab r9, r9, lr
    sxtab r10, r10, lr, ror #8
    sxtab r11, r11, lr, ror #16
    sxtab r12, r12, lr, ror #24
.endm

.macro irk_dsp_store_sums
    stm r1!, {r9-r12}
.endm

.macro irk_dsp_pool_sums channels, row_step
    irk_pool \channels, \row_step, 4, irk_dsp_clear_sums, irk_dsp_add_codes, irk_dsp_store_sums
.endm

.macro irk_dsp_move fills, load, store, bytes
    .if \fills == 0
        \load r4, [r0], #\bytes
    .endif
    \store r4, [r1], #\bytes
.endm

@ Copies `count` bytes, or `fills` them with the one that `from` points at.
.macro irk_dsp_copy fills
    .if \fills
        ldrb r4, [r0]
        mov r5, #0x01010101
        mul r4, r4, r5
    .endif
    lsrs r3, r2, #5
    beq 2f
1:  .rept 8
        irk_dsp_move \fills, ldr, str, 4
    .endr
    subs r3, #1
    bne 1b
2:  ubfx r3, r2, #2, #3
    cbz r3, 4f
3:  irk_dsp_move \fills, ldr, str, 4
    subs r3, #1
    bne 3b
4:  ands r2, #3
    beq 6f
5:  irk_dsp_move \fills, ldrb, strb, 1
    subs r2, #1
    bne 5b
6:
.endm

.endif
