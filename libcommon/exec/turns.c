#include "libcommon/exec/turns.h"

#include <pthread.h>
#include <stdatomic.h>

enum { FARTHEST_AHEAD = 256 };

struct ir_turns {
    pthread_mutex_t lock;
    pthread_cond_t passed;
    _Atomic int64_t current;
    void *left[FARTHEST_AHEAD]; /* the parcels of turns that ended early */
    void (*hand_over)(void *context, void *parcel);
    void *context;
};

struct ir_turns *ir_turns_new(
    struct ir_arena *arena, void (*hand_over)(void *context, void *parcel), void *context)
{
    struct ir_turns *turns = IR_NEW(arena, struct ir_turns, 1);

    *turns = (struct ir_turns){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
        .hand_over = hand_over, .context = context};
    return turns;
}

bool ir_turn_has_come(const struct ir_turns *turns, int64_t turn)
{
    return turns->current >= turn;
}

void ir_turn_await(struct ir_turns *turns, int64_t turn)
{
    if (ir_turn_has_come(turns, turn))
        return;
    pthread_mutex_lock(&turns->lock);
    while (!ir_turn_has_come(turns, turn))
        pthread_cond_wait(&turns->passed, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
}

void ir_turn_end(struct ir_turns *turns, int64_t turn, void *parcel)
{
    ir_turn_await(turns, turn - FARTHEST_AHEAD + 1);
    pthread_mutex_lock(&turns->lock);
    turns->left[turn % FARTHEST_AHEAD] = parcel;
    for (; turns->current == turn && turns->left[turn % FARTHEST_AHEAD] != NULL; turn++) {
        parcel = turns->left[turn % FARTHEST_AHEAD];
        turns->left[turn % FARTHEST_AHEAD] = NULL;
        pthread_mutex_unlock(&turns->lock);
        turns->hand_over(turns->context, parcel);
        pthread_mutex_lock(&turns->lock);
        turns->current++;
        pthread_cond_broadcast(&turns->passed);
    }
    pthread_mutex_unlock(&turns->lock);
}
