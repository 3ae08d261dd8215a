/*
 * Threads within one sample. Each claims portions of the current step, so a helper that the system
 * has put aside holds nobody up, and one with nothing to do gives its core to the rest of the pipe.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "libcommon/exec/plan.h"

enum { PORTIONS_A_THREAD = 3, YIELDS_BEFORE_SLEEP = 200 };

struct ir_team {
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    ir_host_kernel *kernel;
    struct ir_work work; /* what is not claimed yet */
    int64_t portion;
    int size;
    atomic_int postings, busy;
    bool dismissed;
};

struct ir_team *ir_team_new(struct ir_arena *arena, int size)
{
    struct ir_team *team = IR_NEW(arena, struct ir_team, 1);

    team->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    team->posted = team->finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    team->size = size;
    return team;
}

/* Called, and returns, with the lock held. */
static void take_pieces(struct ir_team *team, void *scratch)
{
    while (team->work.first < team->work.end) {
        struct ir_work work = team->work;
        ir_host_kernel *kernel = team->kernel;

        work.end = team->work.first = IR_MIN(work.first + team->portion, work.end);
        work.scratch = scratch;
        team->busy++;
        pthread_mutex_unlock(&team->lock);
        kernel(&work);
        pthread_mutex_lock(&team->lock);
        if (--team->busy == 0)
            pthread_cond_signal(&team->finished);
    }
}

/* Waking a thread costs more than most gaps between steps last, so this yields for a while. */
static void linger(struct ir_team *team, const atomic_int *counter, int seen)
{
    pthread_mutex_unlock(&team->lock);
    for (int turn = 0; turn < YIELDS_BEFORE_SLEEP && *counter == seen; turn++)
        sched_yield();
    pthread_mutex_lock(&team->lock);
}

void ir_team_share(struct ir_team *team, const struct ir_step *step, const struct ir_work *work)
{
    pthread_mutex_lock(&team->lock);
    team->kernel = step->kernel;
    team->work = *work;
    team->portion = IR_CEIL_DIV(step->pieces, team->size * PORTIONS_A_THREAD);
    team->postings++;
    pthread_cond_broadcast(&team->posted);
    take_pieces(team, work->scratch);
    if (team->busy > 0)
        linger(team, &team->busy, team->busy);
    while (team->busy > 0)
        pthread_cond_wait(&team->finished, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

void ir_team_serve(struct ir_team *team, void *scratch)
{
    pthread_mutex_lock(&team->lock);
    while (!team->dismissed) {
        take_pieces(team, scratch);

        int seen = team->postings;

        linger(team, &team->postings, seen);
        while (team->postings == seen && !team->dismissed)
            pthread_cond_wait(&team->posted, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
}

void ir_team_dismiss(struct ir_team *team)
{
    pthread_mutex_lock(&team->lock);
    team->dismissed = true;
    team->postings++;
    pthread_cond_broadcast(&team->posted);
    pthread_mutex_unlock(&team->lock);
}
