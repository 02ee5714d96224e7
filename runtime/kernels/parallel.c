/* A step has hundreds of short loops. Were each a parallel region, each would end in a barrier, and
 * on a busy machine that waits a time slice for any thread that is not running. So one region lasts
 * for many loops, and a loop waits only for threads that hold some of its work.
 *
 * Each thread has a share, which keeps the same data in its cache from loop to loop. It takes from
 * the front of that, and then from the back of the others'. */
#include "runtime/kernels/parallel.h"

#include <math.h>
#include <omp.h>
#include <sched.h>

#include "runtime/base/doorbell.h"
#include "runtime/base/limits.h"
#include "runtime/base/number.h"

/* A few microseconds: several times the cost of handing work to a thread that is awake. */
#define MIN_COST_PER_THREAD 32768.0
#define MIN_COST_PER_GRAIN 16384.0
#define MAX_GRAINS_PER_THREAD 16

/* A helper that takes longer over its last range may be waiting for the leader's processor. */
#define PATIENCE_SECONDS 500e-6

typedef struct grain_range {
    _Alignas(8) int32_t begin;
    int32_t end;
} grain_range;

typedef struct member {
    _Alignas(64) _Atomic grain_range share;
    _Alignas(64) ipu_doorbell bell;
} member;

typedef struct loop {
    ipu_parallel_body *body;
    void *context;
    int64_t count;
    int grains;
    int workers;
} loop;

typedef struct team {
    int size;
    loop loop; /* changes only while it is closed and no helper is inside */
    atomic_bool is_open;
    atomic_int helpers_inside;
    atomic_bool is_dismissed;
    member members[IPU_MAX_THREADS];
} team;

static _Thread_local team *led_team;

/* Takes half of what is left, so that ranges are few and the last ones short. */
static bool take(member *owner, bool from_front, grain_range *out_taken) {
    grain_range left = atomic_load(&owner->share);
    while (left.begin < left.end) {
        int32_t half = (left.end - left.begin + 1) / 2;
        int32_t cut = from_front ? left.begin + half : left.end - half;
        grain_range front = {left.begin, cut};
        grain_range back = {cut, left.end};
        if (atomic_compare_exchange_weak(&owner->share, &left, from_front ? back : front)) {
            *out_taken = from_front ? front : back;
            return true;
        }
    }
    return false;
}

static int64_t first_item(const loop *l, int32_t grain) {
    return l->count / l->grains * grain + l->count % l->grains * grain / l->grains;
}

static void work(team *t, int thread) {
    const loop *l = &t->loop;
    for (int i = 0; i < l->workers; i++) {
        grain_range taken;
        while (take(&t->members[(thread + i) % l->workers], i == 0, &taken)) {
            l->body(l->context, first_item(l, taken.begin), first_item(l, taken.end), thread);
        }
    }
}

static void help(team *t, int thread) {
    double idle_since = ipu_now_seconds();
    while (!t->is_dismissed) {
        bool stays_awake = ipu_now_seconds() - idle_since < IPU_STAY_AWAKE_SECONDS;
        if (ipu_doorbell_wait(&t->members[thread].bell, stays_awake ? 0 : INFINITY)) {
            t->helpers_inside++;
            if (t->is_open && thread < t->loop.workers) {
                work(t, thread);
            }
            t->helpers_inside--;
            idle_since = ipu_now_seconds();
        }
    }
}

static void lead_loop(void *context) {
    team *t = led_team;
    loop *l = &t->loop;
    *l = *(const loop *)context;
    l->workers = (int)ipu_min(l->workers, t->size);
    for (int i = 0; i < l->workers; i++) {
        t->members[i].share =
            (grain_range){l->grains * i / l->workers, l->grains * (i + 1) / l->workers};
    }
    t->is_open = true;
    for (int i = 1; i < l->workers; i++) {
        ipu_doorbell_ring(&t->members[i].bell);
    }
    work(t, 0);
    t->is_open = false;
    double start = ipu_now_seconds();
    while (t->helpers_inside > 0) {
        if (ipu_now_seconds() - start > PATIENCE_SECONDS) {
            sched_yield();
        }
    }
}

void ipu_parallel_for(int threads, int64_t count, int64_t item_cost, ipu_parallel_body *body,
                      void *context) {
    double cost = (double)count * (double)item_cost;
    if (threads < 2 || count < 2 || cost < 2 * MIN_COST_PER_THREAD) {
        body(context, 0, count, 0);
        return;
    }
    int workers = (int)fmin((double)ipu_min(threads, count), cost / MIN_COST_PER_THREAD);
    int grains_each = (int)fmin(cost / MIN_COST_PER_GRAIN / workers, MAX_GRAINS_PER_THREAD);
    loop l = {body, context, count, (int)ipu_min(grains_each * workers, count), workers};
    if (led_team) {
        lead_loop(&l);
    } else {
        ipu_parallel_team(threads, lead_loop, &l);
    }
}

void ipu_parallel_team(int threads, void (*lead)(void *context), void *context) {
    team t;
    for (int i = 1; i < threads; i++) {
        ipu_doorbell_init(&t.members[i].bell, false);
    }
    /* These come last, since ThreadSanitizer sees the order that they make but not OpenMP's. */
    t.helpers_inside = 0;
    t.is_open = t.is_dismissed = false;
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() > 0) {
        help(&t, omp_get_thread_num());
    } else {
        t.size = omp_get_num_threads();
        led_team = &t;
        lead(context);
        led_team = NULL;
        t.is_dismissed = true;
        for (int i = 1; i < t.size; i++) {
            ipu_doorbell_ring(&t.members[i].bell);
        }
    }
    for (int i = 1; i < threads; i++) {
        ipu_doorbell_destroy(&t.members[i].bell);
    }
}
