@ What the loops for Cortex-M cores share. ir2c gives a template the numbers of one layer, which
@ makes a function of the type irk_loop_function: r0 from, r1 to, r2 count, r3 constants.
.syntax unified
.thumb
.ifndef irk_has_loops
.set irk_has_loops, 1

@ Four words of stack are the template's. The last is for irk_repeat.
.macro irk_begin name
    .pushsection .text.\name, "ax", %progbits
    .balign 4
    .global \name
    .type \name, %function
    .thumb_func
\name:
    push {r4-r11, lr}
    sub sp, #16
.endm

.macro irk_end name
    add sp, #16
    pop {r4-r11, pc}
    .size \name, . - \name
    .popsection
.endm

.macro irk_set register, number
    movw \register, #((\number) & 0xffff)
    .if (\number) >> 16
        movt \register, #(((\number) >> 16) & 0xffff)
    .endif
.endm

.macro irk_in_parts operation, register, amount
    .irp mask, 0xfff, 0xff000, 0xff00000, 0x70000000
        .if (\amount) & \mask
            \operation \register, \register, #((\amount) & \mask)
        .endif
    .endr
.endm

@ Adds any constant, with no other register.
.macro irk_add register, amount
    .if (\amount) < 0
        irk_in_parts sub, \register, (-(\amount))
    .else
        irk_in_parts add, \register, (\amount)
    .endif
.endm

@ The body `count` times, unrolled `turn` at a time. A body that overwrites the counter `spills`.
.macro irk_repeat count, turn, counter, spills, body:vararg
    .set irk_rest, \count
    .if (\count) / \turn > 1
        .set irk_rest, (\count) % \turn
        irk_set \counter, ((\count)/\turn)
9:
        .if \spills
            str \counter, [sp, #12]
        .endif
        .rept \turn
            \body
        .endr
        .if \spills
            ldr \counter, [sp, #12]
        .endif
        subs \counter, #1
        bne 9b
    .endif
    .rept irk_rest
        \body
    .endr
.endm

@ Copies the window at r0, whose rows hold `runs` runs each, and leaves r0 irk_at into it. The body
@ copies one run, and moves r0 on by `read`.
.macro irk_window rows, row_step, runs, run_step, read, body:vararg
    .if \rows > 1
        irk_set r10, \rows
    .endif
7:
    .if \runs > 1
        irk_set r11, \runs
8:
        \body
        irk_add r0, (\run_step-\read)
        subs r11, #1
        bne 8b
        .set irk_at, \runs * \run_step
    .else
        \body
        .set irk_at, \read
    .endif
    .if \rows > 1
        irk_add r0, (\row_step-irk_at)
        subs r10, #1
        bne 7b
        .set irk_at, \rows * \row_step
    .endif
.endm

@ Sets irk_offset, from r0 to the next tap of a window. r0 is irk_at into the window, and moves
@ when the tap lies further `ahead` than a load reaches, which also reaches `back`.
.macro irk_next_tap runs, row_step, run_step, back, ahead
    .set irk_offset, irk_tap / \runs * \row_step + irk_tap % \runs * \run_step - irk_at
    .set irk_tap, irk_tap + 1
    .if irk_offset > \ahead
        irk_add r0, (irk_offset+\back)
        .set irk_at, irk_at + irk_offset + \back
        .set irk_offset, -\back
    .endif
.endm

@ Pools `count` columns of as many rows as the constants say, `lanes` channels at a time. r4 has
@ the channels that are left, and the tap is at r7.
.macro irk_pool channels, row_step, lanes, start, take, store
    ldr r3, [r3]
    irk_set r4, \channels
1:  \start
    mov r5, r0
    mov r6, r3
2:  mov r7, r5
    mov r8, r2
3:  \take
    irk_add r7, \channels
    subs r8, #1
    bne 3b
    irk_add r5, \row_step
    subs r6, #1
    bne 2b
    \store
    adds r0, #\lanes
    subs r4, #\lanes
    bgt 1b
.endm

.endif
