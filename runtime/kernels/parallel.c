#include "runtime/kernels/parallel.h"

#include <omp.h>

/* A few microseconds: several times the cost of handing work to a thread that is spinning. */
#define MIN_COST_PER_THREAD 32768.0

void ipu_parallel_for(int threads, int64_t count, int64_t item_cost, ipu_parallel_body *body,
                      void *context) {
    double shares = (double)count * (double)item_cost / MIN_COST_PER_THREAD;
    if (threads < 2 || count < 2 || shares < 2) {
        body(context, 0, count, 0);
        return;
    }
    /* A team that keeps its size keeps its threads, so those without a share just pass through. */
#pragma omp parallel num_threads(threads)
    {
        int64_t workers = omp_get_num_threads();
        workers = shares < (double)workers ? (int64_t)shares : workers;
        int thread = omp_get_thread_num();
        int64_t begin = count * thread / workers;
        int64_t end = count * (thread + 1) / workers;
        if (thread < workers && begin < end) {
            body(context, begin, end, thread);
        }
    }
}
