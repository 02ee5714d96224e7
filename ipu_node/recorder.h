/* Keeps one participant's counters during a run, like a stopwatch with laps. */
#ifndef IPU_NODE_RECORDER_H
#define IPU_NODE_RECORDER_H

#include <stdbool.h>

#include "runtime/program/counters.h"

typedef struct ipu_recorder {
    ipu_counters counters;
    ipu_arena *arena;
    bool records_spans;
    double start_seconds;
    double lap_seconds; /* when the latest lap ended, from the start */
} ipu_recorder;

void ipu_recorder_init(ipu_recorder *recorder, ipu_arena *arena, int32_t rank,
                       size_t channel_count);

/* Forgets the previous run, but keeps its memory. */
void ipu_recorder_start(ipu_recorder *recorder, bool records_spans);
void ipu_counters_clear(ipu_counters *counters);

/* Puts the time since the previous lap down to `activity`. */
void ipu_recorder_lap(ipu_recorder *recorder, ipu_wall_activity activity, int32_t origin,
                      int32_t channel);

void ipu_recorder_decide(ipu_recorder *recorder, int64_t outcome);

#endif
