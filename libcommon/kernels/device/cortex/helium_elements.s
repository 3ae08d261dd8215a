@ Rescaling, arithmetic, pools and copies with Helium.
.ifndef irk_has_helium_elements
.set irk_has_helium_elements, 1

@ A sum that is `signed` rounds its ties away from zero, for which r6 holds 1.
.macro irk_helium_scale sums, multipliers, shifts, twice, signed
    .if \twice
        vqrdmulh.s32 \sums, \sums, \multipliers
    .else
        vqdmulh.s32 \sums, \sums, \multipliers
    .endif
    .if \signed
        vpt.s32 lt, \sums, zr
        vsubt.i32 \sums, \sums, r6
    .endif
    vrshl.s32 \sums, \sums, \shifts
.endm

.macro irk_helium_even_and_odd even, odd
    vld20.32 {\even, \odd}, [r3]
    vld21.32 {\even, \odd}, [r3]!
.endm

@ From the sums of `count` pixels to their codes, eight channels at a time.
.macro irk_helium_finish channels, pixel_step, sums_step, uniform, twice, signed, zero, low, high
    vpush {d8-d15}
    irk_set r4, \channels
    irk_set r5, (\zero&0xffff)
    movs r6, #1
    irk_set r11, (\low&0xffff)
    irk_set r8, (\high&0xffff)
    .if \uniform
        irk_helium_even_and_odd q2, q3
        irk_helium_even_and_odd q4, q5
    .endif
1:  irk_helium_even_and_odd q6, q7
    .if \uniform == 0
        irk_helium_even_and_odd q2, q3
        irk_helium_even_and_odd q4, q5
    .endif
    mov r10, r0
    mov r7, r1
    dls lr, r2
2:  vld20.32 {q0, q1}, [r10]
    .if \sums_step == 32
        vld21.32 {q0, q1}, [r10]!
    .else
        vld21.32 {q0, q1}, [r10]
        irk_add r10, \sums_step
    .endif
    vadd.i32 q0, q0, q6
    irk_helium_scale q0, q2, q4, \twice, \signed
    vadd.i32 q1, q1, q7
    irk_helium_scale q1, q3, q5, \twice, \signed
    vqmovnb.s32 q0, q0
    vqmovnt.s32 q0, q1
    vqadd.s16 q0, q0, r5
    vqmovnb.s16 q0, q0
    .if \low > -128
        vdup.8 q1, r11
        vmax.s8 q0, q0, q1
    .endif
    .if \high < 127
        vdup.8 q1, r8
        vmin.s8 q0, q0, q1
    .endif
    .if \channels % 8
        vctp.16 r4
        vpst
        vstrbt.16 q0, [r7]
        irk_add r7, \pixel_step
    .elseif \pixel_step < 128
        vstrb.16 q0, [r7], #\pixel_step
    .else
        vstrb.16 q0, [r7]
        irk_add r7, \pixel_step
    .endif
    le lr, 2b
    adds r0, #32
    adds r1, #8
    subs r4, #8
    bgt 1b
    vpop {d8-d15}
.endm

.macro irk_helium_spread vector, number
    irk_set r4, \number
    vdup.32 \vector, r4
.endm

@ Adds or multiplies `count` rows of codes. The constants are the right operand. In a sum the left
@ one has the coarser grid, so a shift takes it to the common one.
.macro irk_helium_pairs adds, length, right_step, turn, left_zero, right_zero, right_multiplier, right_shift, multiplier, shift, zero, signed, low, high
    .set irk_beyond, (\length + 3) / 4 * 4 - \length
    vpush {d8-d11}
    irk_helium_spread q2, \low
    irk_helium_spread q3, \high
    irk_helium_spread q4, (-\shift)
    irk_helium_spread q5, (-\right_shift)
    irk_set r4, \length
    irk_set r5, \zero
    movs r6, #1
    irk_set r7, \left_zero
    irk_set r8, \right_zero
    irk_set r9, \multiplier
    irk_set r10, \right_multiplier
    mov r11, #(1 << 19)
1:  dlstp.32 lr, r4
2:  vldrb.s32 q0, [r3], #4
    vsub.i32 q0, q0, r8
    vldrb.s32 q1, [r0], #4
    vsub.i32 q1, q1, r7
    .if \adds
        vshl.i32 q0, q0, #20
        irk_helium_scale q0, r10, q5, 1, \right_shift
        vmla.s32 q0, q1, r11
    .else
        vmul.i32 q0, q0, q1
    .endif
    irk_helium_scale q0, r9, q4, 1, \signed
    vadd.i32 q0, q0, r5
    vmax.s32 q0, q0, q2
    vmin.s32 q0, q0, q3
    vstrb.32 q0, [r1], #4
    letp lr, 2b
    irk_add r0, (-irk_beyond)
    irk_add r1, (-irk_beyond)
    irk_add r3, (\right_step-\length-irk_beyond)
    subs r2, #1
    bne 1b
    vpop {d8-d11}
.endm

.macro irk_helium_lowest
    vctp.8 r4
    vmov.i8 q0, #0x80
.endm

.macro irk_helium_keep_largest
    vpst
    vldrbt.8 q1, [r7]
    vmax.s8 q0, q0, q1
.endm

.macro irk_helium_store_largest
    vpst
    vstrbt.8 q0, [r1], #16
.endm

.macro irk_helium_pool_largest channels, row_step
    irk_pool \channels, \row_step, 16, irk_helium_lowest, irk_helium_keep_largest, irk_helium_store_largest
.endm

.macro irk_helium_clear_sums
    vctp.32 r4
    vmov.i32 q0, #0
.endm

.macro irk_helium_add_codes
    vpst
    vldrbt.s32 q1, [r7]
    vadd.i32 q0, q0, q1
.endm

.macro irk_helium_store_sums
    vstrw.32 q0, [r1], #16
.endm

.macro irk_helium_pool_sums channels, row_step
    irk_pool \channels, \row_step, 4, irk_helium_clear_sums, irk_helium_add_codes, irk_helium_store_sums
.endm

@ Copies `count` bytes, or `fills` them with the one that `from` points at.
.macro irk_helium_copy fills
    .if \fills
        ldrb r4, [r0]
        vdup.8 q0, r4
    .endif
    wlstp.8 lr, r2, 2f
1:
    .if \fills == 0
        vldrb.8 q0, [r0], #16
    .endif
    vstrb.8 q0, [r1], #16
    letp lr, 1b
2:
.endm

.endif
