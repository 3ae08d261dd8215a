/* Work that threads finish in any order, and that is handed over in its own. */
#ifndef IR_EXEC_TURNS_H
#define IR_EXEC_TURNS_H

#include "libcommon/base/arena.h"

struct ir_turns;

/* Turns count from 0. `hand_over` gets each parcel in its turn, on whichever thread is there. */
struct ir_turns *ir_turns_new(
    struct ir_arena *arena, void (*hand_over)(void *context, void *parcel), void *context);
/* Once it has come, a turn lasts until it is ended. */
bool ir_turn_has_come(const struct ir_turns *turns, int64_t turn);
void ir_turn_await(struct ir_turns *turns, int64_t turn);
/* A turn that has not come leaves its parcel, and waits only if it is very far ahead. */
void ir_turn_end(struct ir_turns *turns, int64_t turn, void *parcel);

#endif
