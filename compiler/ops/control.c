/* Operators that run a subgraph. Short loops are unrolled, which lets their shapes depend on the
 * iteration; longer ones stay loops. */
#include <inttypes.h>

#include "compiler/lowering/transfers.h"
#include "compiler/lowering/updates.h"
#include "compiler/primitives/loops.h"
#include "runtime/base/number.h"

enum {
    MOST_UNROLLED_NODES = 2048
};

typedef IPU_VEC(ipu_value) value_list;

static const ipu_graph *subgraph(const ipu_op *op, const char *name, size_t output_count) {
    const ipu_graph *graph = ipu_required_attribute(op, name, IPU_ATTRIBUTE_GRAPH)->graph;
    IPU_REQUIRE(op->lowering, graph->outputs.count >= output_count,
                "'%s' gives %zu outputs, where %zu are needed", name, graph->outputs.count,
                output_count);
    return graph;
}

static ipu_value *new_values(ipu_lowering *l, size_t count) {
    return IPU_NEW_ARRAY(l->arena, ipu_value, count);
}

static void copy_values(ipu_value *to, const ipu_value *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

/* For a loop that can have more results than the node asks for. */
static void set_output(ipu_op *op, size_t index, ipu_value value) {
    if (index < op->output_count) {
        op->outputs[index] = value;
    }
}

static ipu_value as_scalar(ipu_lowering *l, ipu_value value, ipu_dtype dtype, const char *what) {
    IPU_REQUIRE(l, value.dtype == dtype && ipu_count(value) == 1, "its %s must be one %s", what,
                ipu_dtype_name(dtype));
    return ipu_reshape(l, value, IPU_SCALAR);
}

static bool is_known_as(ipu_lowering *l, ipu_value condition, bool truth) {
    return ipu_is_constant(l, condition) && (ipu_constant_ints(l, condition)[0] != 0) == truth;
}

static bool can_unroll(const ipu_lowering *l, const ipu_graph *body, int64_t count) {
    int64_t nodes = ipu_mul_saturated(count, (int64_t)body->nodes.count + 1);
    return nodes <= MOST_UNROLLED_NODES - l->walk->expansion;
}

static void lower_if(ipu_lowering *l, ipu_op *op) {
    ipu_value condition = as_scalar(l, op->inputs[0], IPU_BOOL, "condition");
    const ipu_graph *if_true = subgraph(op, "then_branch", op->output_count);
    const ipu_graph *if_false = subgraph(op, "else_branch", op->output_count);
    if (ipu_is_constant(l, condition)) {
        const ipu_graph *taken = is_known_as(l, condition, true) ? if_true : if_false;
        copy_values(op->outputs, ipu_walk_subgraph(l, op, taken, NULL, 0), op->output_count);
        return;
    }
    ipu_steps *outer = l->steps;
    ipu_step *branch = ipu_step_append(l->arena, outer, IPU_STEP_SWITCH, l->origin);
    branch->from = ipu_runs_of(l, condition);
    ipu_vec_push(l->arena, &branch->cases, (ipu_case){.value = 0});

    l->steps = &branch->body;
    const ipu_value *results = ipu_walk_subgraph(l, op, if_true, NULL, 0);
    for (size_t i = 0; i < op->output_count; i++) {
        op->outputs[i] = ipu_mutable(l, results[i]);
    }
    l->steps = &branch->cases.items[0].body;
    results = ipu_walk_subgraph(l, op, if_false, NULL, 0);
    for (size_t i = 0; i < op->output_count; i++) {
        if (!ipu_shape_equal(&results[i].shape, &op->outputs[i].shape)) {
            ipu_constant_ints(l, condition); /* refuses, since only the condition tells the shape */
        }
        ipu_assign(l, op->outputs[i], results[i]);
    }
    l->steps = outer;
}

/* What the iterations of an unrolled loop gave, along a new first axis. */
static ipu_value stacked(ipu_lowering *l, value_list *items) {
    IPU_FOR_EACH (item, items) {
        *item = ipu_unsqueeze(l, *item, 0);
    }
    return ipu_concat(l, items->items, items->count, 0);
}

/* The body takes the iteration, the condition and the states. It gives the condition, the states
 * and the scan outputs. */
typedef struct counted_loop {
    const ipu_graph *body;
    size_t state_count;
    size_t scan_count;
    ipu_value limit; /* or absent */
    bool heeds_condition;
    ipu_value *arguments;
    int64_t done;
} counted_loop;

static const ipu_value *run_body(ipu_lowering *l, const ipu_op *op, counted_loop *loop,
                                 ipu_value iteration, ipu_value *out_condition) {
    ipu_value yes = ipu_scalar(l, IPU_BOOL, 1);
    loop->arguments[0] = iteration;
    loop->arguments[1] = yes; /* or the body would not run */
    const ipu_value *results =
        ipu_walk_subgraph(l, op, loop->body, loop->arguments, 2 + loop->state_count);
    *out_condition = loop->heeds_condition ? as_scalar(l, results[0], IPU_BOOL, "condition") : yes;
    return results + 1;
}

static void keep_rolled(ipu_lowering *l, ipu_op *op, counted_loop *loop, ipu_value condition,
                        int64_t count) {
    bool is_counted = ipu_is_constant(l, loop->limit) && is_known_as(l, condition, true);
    ipu_loop *rolled = ipu_loop_open(l, count - loop->done, loop->arguments + 2, loop->state_count);
    ipu_value goes_on = ipu_loop_mutable(l, rolled, condition);
    copy_values(loop->arguments + 2, rolled->states, loop->state_count);
    ipu_value done = ipu_integer(l, IPU_INT64, loop->done);
    const ipu_value *results =
        run_body(l, op, loop, ipu_add(l, ipu_loop_iteration(l, rolled), done), &condition);
    is_counted = count == 0 || (is_counted && is_known_as(l, condition, true));
    if (loop->scan_count > 0 && (!is_counted || loop->done > 0)) {
        ipu_refuse(l, "the length of its scan outputs depends on run-time data, and shapes on an "
                      "IPU are static");
    }
    for (size_t i = 0; i < loop->state_count + loop->scan_count; i++) {
        set_output(op, i,
                   i < loop->state_count ? rolled->states[i]
                                         : ipu_loop_collect(l, rolled, results[i]));
    }
    ipu_assign(l, goes_on, condition);
    ipu_step *step = ipu_loop_close(l, rolled, results);
    if (!is_counted) {
        ipu_steps *outer = l->steps;
        *step = (ipu_step){.kind = IPU_STEP_WHILE, .origin = step->origin, .body = step->body};
        l->steps = &step->condition;
        if (ipu_is_present(loop->limit)) {
            goes_on =
                ipu_and(l, goes_on, ipu_less(l, ipu_add(l, rolled->iteration, done), loop->limit));
        }
        step->from = ipu_runs_of(l, goes_on);
        l->steps = outer;
    }
}

static void lower_loop(ipu_lowering *l, ipu_op *op) {
    counted_loop loop = {.body = subgraph(op, "body", 1 + op->output_count),
                         .state_count = op->input_count > 2 ? op->input_count - 2 : 0,
                         .heeds_condition = ipu_is_present(ipu_input(op, 1))};
    loop.scan_count =
        subgraph(op, "body", 1 + loop.state_count)->outputs.count - 1 - loop.state_count;
    loop.arguments = new_values(l, 2 + loop.state_count);
    for (size_t i = 2; i < op->input_count; i++) {
        loop.arguments[i] = op->inputs[i];
    }
    ipu_value condition = loop.heeds_condition ? as_scalar(l, op->inputs[1], IPU_BOOL, "condition")
                                               : ipu_scalar(l, IPU_BOOL, 1);
    if (ipu_is_present(ipu_input(op, 0))) {
        loop.limit = as_scalar(l, op->inputs[0], IPU_INT64, "trip count");
    }
    bool has_limit = ipu_is_present(loop.limit);
    IPU_REQUIRE(l, has_limit || loop.heeds_condition,
                "it has neither a trip count nor a condition, so it would never end");
    /* Scan outputs have a shape only if the count and the first condition are known. */
    int64_t count = INT64_MAX;
    if (has_limit && (loop.scan_count > 0 || ipu_is_constant(l, loop.limit))) {
        count = ipu_max(ipu_constant_ints(l, loop.limit)[0], 0);
    }
    if ((loop.scan_count > 0 || ipu_is_constant(l, condition)) &&
        ipu_constant_ints(l, condition)[0] == 0) {
        count = 0;
    }

    value_list *scans = IPU_NEW_ARRAY(l->arena, value_list, loop.scan_count);
    bool is_short = can_unroll(l, loop.body, count);
    bool is_open_ended = count >= INT32_MAX && (!has_limit || ipu_is_constant(l, loop.limit));
    while (loop.done < count && is_known_as(l, condition, true) &&
           (is_short ||
            (is_open_ended && can_unroll(l, loop.body, 1) && loop.done < MOST_UNROLLED_NODES))) {
        const ipu_value *results =
            run_body(l, op, &loop, ipu_integer(l, IPU_INT64, loop.done++), &condition);
        copy_values(loop.arguments + 2, results, loop.state_count);
        for (size_t i = 0; i < loop.scan_count; i++) {
            ipu_vec_push(l->arena, &scans[i], results[loop.state_count + i]);
        }
    }
    bool has_ended = loop.done == count || is_known_as(l, condition, false);
    if (!has_ended || (loop.done == 0 && loop.scan_count > 0)) {
        keep_rolled(l, op, &loop, condition, count);
        return;
    }
    for (size_t i = 0; i < loop.state_count + loop.scan_count; i++) {
        set_output(op, i,
                   i < loop.state_count ? loop.arguments[2 + i]
                                        : stacked(l, &scans[i - loop.state_count]));
    }
}

/* Runs a Scan's body along the first axis of the inputs that follow the states. */
static ipu_value *scan(ipu_lowering *l, const ipu_op *op, const ipu_graph *body,
                       const ipu_value *inputs, size_t input_count, size_t state_count) {
    int64_t count = ipu_dim(l, inputs[state_count], 0);
    for (size_t i = state_count; i < input_count; i++) {
        IPU_REQUIRE(l, ipu_dim(l, inputs[i], 0) == count, "its scan inputs differ in length");
    }
    size_t output_count = body->outputs.count;
    ipu_value *outputs = new_values(l, output_count);
    ipu_value *arguments = ipu_arena_copy(l->arena, inputs, input_count, sizeof *inputs);
    if (count > 0 && can_unroll(l, body, count)) {
        value_list *scans = IPU_NEW_ARRAY(l->arena, value_list, output_count);
        for (int64_t t = 0; t < count; t++) {
            for (size_t i = state_count; i < input_count; i++) {
                arguments[i] = ipu_index(l, inputs[i], 0, t);
            }
            const ipu_value *results = ipu_walk_subgraph(l, op, body, arguments, input_count);
            copy_values(arguments, results, state_count);
            for (size_t i = state_count; i < output_count; i++) {
                ipu_vec_push(l->arena, &scans[i], results[i]);
            }
        }
        for (size_t i = 0; i < output_count; i++) {
            outputs[i] = i < state_count ? arguments[i] : stacked(l, &scans[i]);
        }
        return outputs;
    }
    ipu_loop *loop = ipu_loop_open(l, count, inputs, state_count);
    copy_values(arguments, loop->states, state_count);
    for (size_t i = state_count; i < input_count; i++) {
        ipu_shape one_item = inputs[i].shape;
        one_item.dims[0] = 1;
        arguments[i] = count > 0 ? ipu_take(l, inputs[i], ipu_loop_iteration(l, loop), 0)
                                 : ipu_index(l, ipu_full(l, inputs[i].dtype, one_item, 0), 0, 0);
    }
    const ipu_value *results = ipu_walk_subgraph(l, op, body, arguments, input_count);
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = i < state_count ? loop->states[i] : ipu_loop_collect(l, loop, results[i]);
    }
    ipu_loop_close(l, loop, results);
    return outputs;
}

/* Entry `index` of an attribute that has one for each of `count` scan inputs or outputs. */
static int64_t scan_setting(const ipu_op *op, const char *name, size_t index, size_t count) {
    ipu_ints settings = ipu_attribute_ints(op, name);
    IPU_REQUIRE(op->lowering, settings.count == 0 || settings.count == count,
                "its attribute '%s' must have %zu entries", name, count);
    return settings.count > 0 ? settings.items[index] : 0;
}

static ipu_value *scan_along_axes(ipu_lowering *l, const ipu_op *op, const ipu_graph *body,
                                  ipu_value *inputs, size_t input_count, size_t scanned) {
    size_t state_count = input_count - scanned;
    const char *directions = op->opset < 9 ? "directions" : "scan_input_directions";
    for (size_t i = 0; i < scanned; i++) {
        ipu_value *input = &inputs[state_count + i];
        *input = ipu_move_axis(l, *input, scan_setting(op, "scan_input_axes", i, scanned), 0);
        *input = scan_setting(op, directions, i, scanned) ? ipu_reverse(l, *input, 0) : *input;
    }
    ipu_value *outputs = scan(l, op, body, inputs, input_count, state_count);
    size_t collected = body->outputs.count - state_count;
    for (size_t i = 0; i < collected; i++) {
        ipu_value *output = &outputs[state_count + i];
        if (scan_setting(op, "scan_output_directions", i, collected)) {
            *output = ipu_reverse(l, *output, 0);
        }
        *output = ipu_move_axis(l, *output, 0, scan_setting(op, "scan_output_axes", i, collected));
    }
    return outputs;
}

static void lower_scan(ipu_lowering *l, ipu_op *op) {
    /* In opset 8 the lengths come first, and every tensor has a batch axis. */
    size_t first = op->opset < 9;
    if (first && ipu_is_present(ipu_input(op, 0))) {
        ipu_refuse(l, "sequence lengths are not supported");
    }
    int64_t scanned = ipu_required_attribute(op, "num_scan_inputs", IPU_ATTRIBUTE_INT)->ints[0];
    IPU_REQUIRE(l, scanned > 0 && scanned <= (int64_t)op->input_count - (int64_t)first,
                "it cannot scan %" PRId64 " of its inputs", scanned);
    size_t count = op->input_count - first;
    subgraph(op, "body", count - scanned);
    const ipu_graph *body = subgraph(op, "body", op->output_count);
    ipu_value *inputs = ipu_arena_copy(l->arena, op->inputs + first, count, sizeof *inputs);
    if (!first) {
        copy_values(op->outputs, scan_along_axes(l, op, body, inputs, count, scanned),
                    op->output_count);
        return;
    }
    value_list *batches = IPU_NEW_ARRAY(l->arena, value_list, op->output_count);
    for (int64_t b = 0; b < ipu_dim(l, op->inputs[1], 0); b++) {
        for (size_t i = 0; i < count; i++) {
            inputs[i] = ipu_index(l, op->inputs[1 + i], 0, b);
        }
        const ipu_value *outputs = scan_along_axes(l, op, body, inputs, count, scanned);
        for (size_t i = 0; i < op->output_count; i++) {
            ipu_vec_push(l->arena, &batches[i], outputs[i]);
        }
    }
    for (size_t i = 0; i < op->output_count; i++) {
        op->outputs[i] = stacked(l, &batches[i]);
    }
}

static void lower_call(ipu_lowering *l, ipu_op *op) {
    const ipu_graph *callee = subgraph(op, "callee", op->output_count);
    copy_values(op->outputs, ipu_walk_subgraph(l, op, callee, op->inputs, op->input_count),
                op->output_count);
}

static void lower_repeat(ipu_lowering *l, ipu_op *op) {
    const ipu_graph *body = subgraph(op, "body", op->output_count);
    size_t state_count = body->outputs.count;
    IPU_REQUIRE(l, state_count <= op->input_count && op->input_count == body->inputs.count,
                "its body takes %zu inputs and gives %zu outputs, but it has %zu inputs",
                body->inputs.count, state_count, op->input_count);
    ipu_value *arguments = ipu_arena_copy(l->arena, op->inputs, op->input_count, sizeof *arguments);
    int32_t own_ipu = l->ipu;
    for (size_t i = 0; i < state_count; i++) {
        int32_t wanted = body->inputs.items[i]->ipu;
        l->ipu = wanted >= 0 && !l->walk->ignores_placement ? wanted : own_ipu;
        if (!ipu_passes_by_reference(op->node, i)) {
            arguments[i] = ipu_mutable(l, arguments[i]);
        }
    }
    l->ipu = own_ipu;
    ipu_loop *loop =
        ipu_loop_open(l, ipu_required_attribute(op, "count", IPU_ATTRIBUTE_INT)->ints[0], NULL, 0);
    loop->states = arguments;
    loop->state_count = state_count;
    ipu_loop_close(l, loop, ipu_walk_subgraph(l, op, body, arguments, op->input_count));
    copy_values(op->outputs, arguments, op->output_count);
}

const ipu_op_def ipu_control_ops[] = {
    {"If", lower_if, 1, 1, "then_branch else_branch", IPU_ANY_NUMBER,
     .limits = "branches of different shapes, unless the condition is known"},
    {"Loop", lower_loop, 0, IPU_ANY_NUMBER, "body", IPU_ANY_NUMBER,
     .limits = "scan outputs whose length depends on run-time data; shapes that change in a loop "
               "too long to unroll"},
    {"Scan", lower_scan, 0, IPU_ANY_NUMBER,
     "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     IPU_ANY_NUMBER, .since = 8, .limits = "`sequence_lens` of opset 8"},
    {"Call", lower_call, 0, IPU_ANY_NUMBER, "callee modified num_outputs", IPU_ANY_NUMBER,
     .domain = IPU_GRAPHCORE_DOMAIN},
    {"Repeat", lower_repeat, 0, IPU_ANY_NUMBER, "body count modified", IPU_ANY_NUMBER,
     .domain = IPU_GRAPHCORE_DOMAIN, .traits = IPU_OP_INTERNAL},
    {NULL},
};
