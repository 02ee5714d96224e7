/* Loading and running jobs: streams, copies, weights, counters and recovery. */
#include <malloc.h>
#include <unistd.h>

#include "host/device/cluster.h"
#include "host/device/device.h"
#include "tests/mpi/job_fixture.h"

enum {
    SEVERAL_CHUNKS = 150001 /* floats */
};

static fixture *loaded_relay(int32_t ipus, int32_t replicas, int64_t batches, int64_t count) {
    fixture *f = fixture_open(ipus, replicas);
    add_relay(f, batches, count);
    assert_ok(fixture_load(f));
    return f;
}

static void copies_arrive_whole_and_are_counted(void **state) {
    (void)state;
    for (int compression = IPU_COMPRESSION_OFF; compression <= 1; compression++) {
        fixture *f = fixture_open(3, 1);
        f->options.compression = compression;
        add_relay(f, 5, SEVERAL_CHUNKS);
        assert_ok(fixture_load(f));
        assert_relays(f, 5 * SEVERAL_CHUNKS);
        const int64_t raw = 5 * SEVERAL_CHUNKS * (int64_t)sizeof(float);
        for (int32_t channel = 0; channel < 4; channel++) {
            const ipu_counters *sender = ipu_job_counters(f->job, channel - 1);
            if (compression == IPU_COMPRESSION_OFF || channel == 0 || channel == 3) {
                assert_int_equal(sender->wire_bytes.items[channel], raw);
            } else {
                assert_in_range(sender->wire_bytes.items[channel], raw / 3, raw / 2);
            }
            assert_int_equal(sender->rank, channel);
            assert_int_equal(sender->pid == getpid(), channel == 0 || !ipu_launched_ipu_count());
        }
        fixture_close(f);
    }
}

static void spans_cover_a_run_without_gaps(void **state) {
    (void)state;
    fixture *f = loaded_relay(2, 1, 3, 1000);
    assert_relays(f, 3000);
    for (int32_t ipu = IPU_HOST; ipu < 2; ipu++) {
        const ipu_counters *counters = ipu_job_counters(f->job, ipu);
        double end = 0;
        IPU_FOR_EACH (span, &counters->spans) {
            assert_true(span->begin_seconds == end && span->end_seconds >= end);
            end = span->end_seconds;
        }
        double sum = counters->compute_seconds + counters->codec_seconds + counters->wait_seconds;
        assert_true(counters->spans.count >= 6 && sum > end - 1e-9 && sum < end + 1e-9);
    }
    fixture_close(f);
}

static void replicas_take_units_in_turn(void **state) {
    (void)state;
    fixture *f = loaded_relay(2, 2, 150, 7);
    assert_relays(f, 150 * 2 * 7);
    fixture_close(f);
}

static void the_host_runs_ahead_only_with_leave_and_only_so_far(void **state) {
    (void)state;
    fixture *f = loaded_relay(2, 1, 1000, 4);
    assert_relays(f, 4000);
    assert_in_range(f->greatest_lead, 1, 3 * 66); /* three channels of 65 messages */
    f->is_never_ready = true;
    assert_relays(f, 4000);
    assert_int_equal(f->greatest_lead, 1);
    f->is_never_ready = f->prefetch = false;
    assert_relays(f, 4000);
    assert_int_equal(f->greatest_lead, 1);
    fixture_close(f);
}

static void weights_reach_every_replica(void **state) {
    (void)state;
    const int64_t count = 1200007; /* more than one piece on threads, and than MPI's window */
    fixture *f = fixture_open(1, 2);
    add_stream(f, &f->main, INPUT, add_variable(f, 0, IPU_FLOAT32, 1));
    add_stream(f, &f->main, OUTPUT, add_variable(f, 0, IPU_FLOAT32, count));
    const void *weights = f->graph.variables.items[1].initial = random_activations(f, count);
    assert_ok(fixture_load(f));
    char *outputs = IPU_NEW_ARRAY(f->arena, char, 8 * count);
    assert_ok(fixture_run(f, weights, outputs));
    assert_int_equal(memcmp(outputs, weights, 4 * count), 0);
    assert_int_equal(memcmp(outputs + 4 * count, weights, 4 * count), 0);
    fixture_close(f);
}

static void a_failure_in_any_callback_leaves_the_job_usable(void **state) {
    (void)state;
    fixture *f = loaded_relay(3, 1, 4, 70000);
    float *units = random_activations(f, 8 * 70000);
    for (int64_t callback = 1; callback <= 16; callback++) {
        f->failing_callback = callback;
        assert_fails(fixture_run(f, units, units + 4 * 70000), IPU_INVALID, "out of paper");
        assert_int_equal(f->callbacks, callback);
        f->failing_callback = 0;
        assert_relays(f, 4 * 70000);
    }
    fixture_close(f);
}

/* A transport's functions can be replaced, which is how these tests spoil a payload. */
static void (*honest_send)(ipu_transport *, ipu_packet *);
static ipu_packet_kind spoiled_kind;

static void spoiling_send(ipu_transport *transport, ipu_packet *packet) {
    if (packet->envelope.kind == (int32_t)spoiled_kind) {
        packet->payload[packet->size - 1] ^= 4;
        transport->send = honest_send;
    }
    honest_send(transport, packet);
}

static void spoil_next(ipu_transport *transport, ipu_packet_kind kind) {
    honest_send = transport->send;
    spoiled_kind = kind;
    transport->send = spoiling_send;
}

static void a_corrupt_payload_is_an_error_that_passes(void **state) {
    (void)state;
    fixture *f = fixture_open(3, 1);
    add_relay(f, 3, 5000);
    f->graph.variables.items[2].initial = random_activations(f, 5000);
    ipu_device *device = scenario_device(3, 0);
    ipu_cluster *cluster = NULL;
    assert_ok(ipu_device_cluster(device, &cluster, &test_error));
    if (!cluster->hub) {
        spoil_next(cluster->transport, IPU_PACKET_WEIGHTS);
        assert_fails(fixture_load_on(f, device), IPU_FAULT, "IPU 2: receiving 'v' from the host");
    }
    assert_ok(fixture_load_on(f, device));
    float *units = random_activations(f, 30000);
    spoil_next(cluster->transport, IPU_PACKET_DATA);
    assert_fails(fixture_run(f, units, units + 15000), IPU_FAULT,
                 "IPU 0: receiving 'in' from the host: the payload is corrupt");
    if (cluster->hub) {
        spoil_next(ipu_thread_hub_end(cluster->hub, 2), IPU_PACKET_DATA);
        assert_fails(fixture_run(f, units, units + 15000), IPU_FAULT,
                     "IPU 2: receiving 'v' from IPU 1: the payload is corrupt");
    }
    assert_relays(f, 15000);
    ipu_device_release(device);
    fixture_close(f);
}

static void jobs_and_devices_live_side_by_side(void **state) {
    (void)state;
    ipu_device *devices[] = {scenario_device(4, 0), scenario_device(3, 0)};
    fixture *jobs[4];
    for (int i = 0; i < 4; i++) {
        jobs[i] = fixture_open(4 - i, 1);
        add_relay(jobs[i], 2, 10 + i);
        assert_ok(fixture_load_on(jobs[i], devices[i % 2]));
    }
    ipu_device_release(devices[0]);
    ipu_device_release(devices[1]);
    for (int first = 0; first < 4; first++) {
        for (int i = first; i < 4; i++) {
            assert_relays(jobs[i], 2 * (10 + i));
        }
        fixture_close(jobs[first]);
    }
}

static fixture *bystander;

static ipu_status meddle(void *context, int32_t stream, ipu_error *error) {
    if (bystander) {
        assert_fails(fixture_run(bystander, NULL, NULL), IPU_INVALID, "in the middle of a run");
        fixture_close(bystander);
        bystander = NULL;
    }
    return complete_unit(context, stream, error);
}

static void a_callback_can_destroy_another_job_but_not_run_it(void **state) {
    (void)state;
    ipu_device *device = scenario_device(2, 0);
    fixture *f = fixture_open(2, 1);
    bystander = fixture_open(2, 1);
    add_relay(f, 3, 1);
    add_relay(bystander, 1, 1);
    assert_ok(fixture_load_on(f, device));
    assert_ok(fixture_load_on(bystander, device));
    int32_t inputs[] = {1, 2, 3};
    int32_t outputs[3];
    f->arrays[INPUT] = (char *)inputs;
    f->arrays[OUTPUT] = (char *)outputs;
    ipu_stream_port port = {f, true, next_input, meddle, next_unit, complete_unit};
    assert_ok(ipu_job_run(f->job, 0, &port, false, &test_error));
    assert_memory_equal(outputs, inputs, sizeof inputs);
    ipu_device_release(device);
    fixture_close(f);
}

static void too_few_ranks_or_ipus_say_what_is_needed(void **state) {
    (void)state;
    fixture *f = fixture_open(6, 1);
    add_relay(f, 1, 1);
    assert_fails(fixture_load(f), ipu_launched_ipu_count() ? IPU_INVALID : IPU_OK,
                 "6 IPUs need 7 ranks: use mpirun -n 7");
    ipu_job_destroy(f->job);
    f->options.ipu_count = 2;
    assert_fails(fixture_load(f), IPU_INVALID, "needs 6 IPUs, but the device has 2");
    fixture_close(f);
}

static void steps_and_loads_leave_no_memory_behind(void **state) {
    (void)state;
    fixture *f = loaded_relay(2, 1, 1, 1);
    float units[2] = {1};
    size_t before = 0;
    for (int step = 0; step < 2000; step++) {
        before = step == 200 ? mallinfo2().uordblks : before;
        if (step % 100 == 0) {
            ipu_job_destroy(f->job);
            assert_ok(fixture_load(f));
        }
        assert_ok(fixture_run(f, units, units + 1));
    }
    assert_true(mallinfo2().uordblks < before + 32000);
    fixture_close(f);
}

/* It needs about 3 GiB. */
static void a_message_may_exceed_two_gibibytes(void **state) {
    (void)state;
    if (!getenv("IPUEMU_TEST_HUGE")) {
        skip();
    }
    const int64_t count = (INT64_C(1) << 29) + 1000;
    fixture *f = fixture_open(2, 1);
    ipu_runs source = add_variable(f, 0, IPU_INT32, count);
    ipu_runs destination = add_variable(f, 1, IPU_INT32, count);
    ipu_run ends[] = {{0, 0, 2, count - 1}, {1, 0, 2, count - 1}};
    add_stream(f, &f->main, INPUT, (ipu_runs){&ends[0], 1, 1});
    add_step(f, &f->main, IPU_STEP_COPY, source, destination);
    add_stream(f, &f->main, OUTPUT, (ipu_runs){&ends[1], 1, 1});
    assert_ok(fixture_load(f));
    assert_relays(f, 2);
    fixture_close(f);
}

SCENARIO_MAIN(cmocka_unit_test(copies_arrive_whole_and_are_counted),
              cmocka_unit_test(spans_cover_a_run_without_gaps),
              cmocka_unit_test(replicas_take_units_in_turn),
              cmocka_unit_test(the_host_runs_ahead_only_with_leave_and_only_so_far),
              cmocka_unit_test(weights_reach_every_replica),
              cmocka_unit_test(a_failure_in_any_callback_leaves_the_job_usable),
              cmocka_unit_test(a_corrupt_payload_is_an_error_that_passes),
              cmocka_unit_test(jobs_and_devices_live_side_by_side),
              cmocka_unit_test(a_callback_can_destroy_another_job_but_not_run_it),
              cmocka_unit_test(too_few_ranks_or_ipus_say_what_is_needed),
              cmocka_unit_test(steps_and_loads_leave_no_memory_behind),
              cmocka_unit_test(a_message_may_exceed_two_gibibytes))
