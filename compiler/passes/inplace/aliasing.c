/* Aliases are found when they are needed: a box of elements is followed up through the granted
 * views to the tensors that own them, and from there down through every view of those. A writer's
 * result counts as its own, since all who read the old values have run by then.
 *
 * Each request adds a fixed amount to the effort that may be spent, and one that runs out of it is
 * refused. So the time is linear for any graph, and only the most entangled lose a grant by it. */
#include "compiler/passes/inplace/aliasing.h"

enum {
    EFFORT_AT_START = 1 << 15,
    EFFORT_PER_EDGE = 4,
    EFFORT_PER_REQUEST = 32
};

static const char too_entangled[] = "it shares elements too widely to follow them all";

typedef struct tensor_use {
    int32_t op;
    int32_t input;
} tensor_use;

typedef struct tensor_state {
    IPU_VEC(tensor_use) uses;
    int32_t group;     /* towards the leader of the tensors that granted views connect */
    bool has_writer;   /* on a leader: some tensor of the group is overwritten */
    int64_t owned_in;  /* the latest walk that found it to own elements, */
    size_t last_owned; /* and the last entry that this walk has for it */
} tensor_state;

typedef struct op_state {
    bool is_view;
    int32_t written; /* the number of the input, or -1 */
    int64_t listed_in;
} op_state;

typedef struct tensor_part {
    int32_t tensor;
    size_t previous; /* among the owners: the entry before for this tensor, or SIZE_MAX */
    ipu_element_box box;
} tensor_part;

typedef IPU_VEC(tensor_part) tensor_parts;

struct ipu_aliasing {
    ipu_arena *arena;
    const ipu_aliased_tensor *tensors;
    const ipu_aliased_op *ops;
    tensor_state *tensor_states;
    op_state *op_states;
    ipu_precedence order;
    size_t given_edge_count;
    int64_t effort;

    /* Room for one walk. */
    int64_t walk;
    tensor_parts climbing;
    tensor_parts owned;
    ipu_element_boxes mapped;
    ipu_op_numbers readers;
    ipu_op_numbers writers;
};

ipu_aliasing *ipu_aliasing_create(ipu_arena *arena, const ipu_aliased_tensor *tensors,
                                  int32_t tensor_count, const ipu_aliased_op *ops,
                                  int32_t op_count) {
    ipu_aliasing *state = IPU_NEW(arena, ipu_aliasing);
    *state = (ipu_aliasing){arena,
                            tensors,
                            ops,
                            IPU_NEW_ARRAY(arena, tensor_state, tensor_count),
                            IPU_NEW_ARRAY(arena, op_state, op_count),
                            ipu_precedence_create(arena, op_count),
                            .effort = EFFORT_AT_START};
    for (int32_t t = 0; t < tensor_count; t++) {
        state->tensor_states[t].group = t;
    }
    for (int32_t op = 0; op < op_count; op++) {
        state->op_states[op].written = -1;
        state->effort += EFFORT_PER_EDGE * (int64_t)ops[op].input_count;
        for (size_t i = 0; i < ops[op].input_count; i++) {
            int32_t input = ops[op].inputs[i];
            if (input < 0) {
                continue;
            }
            ipu_vec_push(arena, &state->tensor_states[input].uses, (tensor_use){op, (int32_t)i});
            if (tensors[input].producer >= 0) {
                ipu_precedence_add(&state->order, tensors[input].producer, op);
            }
        }
        IPU_FOR_EACH (earlier, &ops[op].runs_after) {
            ipu_precedence_add(&state->order, *earlier, op);
        }
    }
    state->given_edge_count = state->order.edges.count;
    return state;
}

static tensor_state *leader_of(const ipu_aliasing *state, int32_t tensor) {
    tensor_state *all = state->tensor_states;
    while (all[tensor].group != tensor) {
        all[tensor].group = all[all[tensor].group].group;
        tensor = all[tensor].group;
    }
    return &all[tensor];
}

static void move_mapped(ipu_aliasing *state, int32_t tensor, tensor_parts *parts) {
    state->effort -= (int64_t)state->mapped.count;
    IPU_FOR_EACH (box, &state->mapped) {
        ipu_vec_push(state->arena, parts, (tensor_part){tensor, SIZE_MAX, *box});
    }
    state->mapped.count = 0;
}

/* Returns whether all of these elements are new to the walk. */
static bool add_owned(ipu_aliasing *state, tensor_part part) {
    tensor_state *owner = &state->tensor_states[part.tensor];
    part.previous = owner->owned_in == state->walk ? owner->last_owned : SIZE_MAX;
    owner->owned_in = state->walk;
    owner->last_owned = state->owned.count;
    ipu_vec_push(state->arena, &state->owned, part);
    for (size_t i = part.previous; i != SIZE_MAX; i = state->owned.items[i].previous) {
        state->effort--;
        if (ipu_boxes_overlap(&part.box, &state->owned.items[i].box)) {
            return false;
        }
    }
    return true;
}

/* Begins a walk, with `owned` set to where the tensor's elements live. Returns whether each has a
 * place of its own that can be written. */
static bool find_owners(ipu_aliasing *state, int32_t tensor) {
    state->walk++;
    state->owned.count = state->climbing.count = 0;
    if (ipu_shape_count(state->tensors[tensor].shape) > 0) {
        ipu_vec_push(state->arena, &state->mapped, ipu_box_whole(state->tensors[tensor].shape));
        move_mapped(state, tensor, &state->climbing);
    }
    bool is_writable = true;
    while (state->climbing.count > 0 && state->effort >= 0) {
        tensor_part part = state->climbing.items[--state->climbing.count];
        int32_t producer = state->tensors[part.tensor].producer;
        if (producer < 0 || !state->op_states[producer].is_view) {
            is_writable &= add_owned(state, part);
            continue;
        }
        const ipu_aliased_op *view = &state->ops[producer];
        for (size_t i = 0; i < view->input_count && --state->effort >= 0; i++) {
            is_writable &=
                ipu_link_to_input(state->arena, &view->links[i], &part.box, &state->mapped);
            move_mapped(state, view->inputs[i], &state->climbing);
        }
    }
    return is_writable;
}

/* Whether the op itself reads any of the box. If it only passes them on, they join the walk. */
static bool reads(ipu_aliasing *state, tensor_use use, const ipu_element_box *box) {
    const ipu_aliased_op *op = &state->ops[use.op];
    if (!op->links || op->links[use.input].kind == IPU_LINK_NONE) {
        return true;
    }
    ipu_link_to_output(state->arena, &op->links[use.input], box, &state->mapped);
    if (state->op_states[use.op].is_view) {
        move_mapped(state, op->output, &state->owned);
    }
    bool copies_some = state->mapped.count > 0;
    state->mapped.count = 0;
    return copies_some;
}

static void list_once(ipu_aliasing *state, int32_t op, ipu_op_numbers *list) {
    if (state->op_states[op].listed_in != state->walk) {
        state->op_states[op].listed_in = state->walk;
        ipu_vec_push(state->arena, list, op);
    }
}

static const char *judge_reader(const ipu_aliasing *state, int32_t writer, tensor_use use) {
    if (use.op == writer) {
        return "a writer would overwrite another of its own inputs";
    }
    if (state->op_states[use.op].written == use.input) {
        return "two writers would overwrite the same elements";
    }
    return state->ops[use.op].stage == state->ops[writer].stage
               ? NULL
               : "another pipeline stage reads what would be overwritten";
}

/* Checks a writer against the views as they stand, and orders it after the other readers. */
static const char *secure_writer(ipu_aliasing *state, int32_t writer) {
    int32_t written = state->op_states[writer].written;
    if (!find_owners(state, state->ops[writer].inputs[written])) {
        return "a writer would write to padding, or to one element twice";
    }
    state->readers.count = 0;
    while (state->owned.count > 0) {
        tensor_part part = state->owned.items[--state->owned.count];
        if (state->tensors[part.tensor].is_protected) {
            return "an anchor, a variable or a constant would be overwritten";
        }
        IPU_FOR_EACH (use, &state->tensor_states[part.tensor].uses) {
            if (--state->effort < 0) {
                return too_entangled;
            }
            if ((use->op == writer && use->input == written) || !reads(state, *use, &part.box)) {
                continue;
            }
            const char *reason = judge_reader(state, writer, *use);
            if (reason) {
                return reason;
            }
            list_once(state, use->op, &state->readers);
        }
    }
    if (ipu_precedence_require(&state->order, &state->readers, writer, &state->effort)) {
        return NULL;
    }
    return state->effort < 0 ? too_entangled
                             : "a reader of the old values has to wait for their writer";
}

/* Checks again every writer that overwrites an element of the tensor. */
static const char *secure_writers_of(ipu_aliasing *state, int32_t tensor) {
    find_owners(state, tensor);
    state->writers.count = 0;
    while (state->owned.count > 0 && state->effort >= 0) {
        tensor_part part = state->owned.items[--state->owned.count];
        IPU_FOR_EACH (use, &state->tensor_states[part.tensor].uses) {
            if (--state->effort < 0) {
                break;
            }
            if (reads(state, *use, &part.box) && state->op_states[use->op].written == use->input) {
                list_once(state, use->op, &state->writers);
            }
        }
    }
    const char *reason = state->effort < 0 ? too_entangled : NULL;
    for (size_t i = 0; !reason && i < state->writers.count; i++) {
        reason = secure_writer(state, state->writers.items[i]);
    }
    return reason;
}

static void begin_request(ipu_aliasing *state) {
    state->effort = (state->effort > 0 ? state->effort : 0) + EFFORT_PER_REQUEST;
}

const char *ipu_aliasing_try_writer(ipu_aliasing *aliasing, int32_t op, size_t input) {
    begin_request(aliasing);
    aliasing->op_states[op].written = (int32_t)input;
    const char *reason = secure_writer(aliasing, op);
    if (reason) {
        aliasing->op_states[op].written = -1;
    } else {
        leader_of(aliasing, aliasing->ops[op].inputs[input])->has_writer = true;
    }
    return reason;
}

const char *ipu_aliasing_try_view(ipu_aliasing *aliasing, int32_t op) {
    begin_request(aliasing);
    const ipu_aliased_op *view = &aliasing->ops[op];
    tensor_state *leader = leader_of(aliasing, view->output);
    bool has_writer = leader->has_writer;
    for (size_t i = 0; i < view->input_count; i++) {
        has_writer |= view->links[i].kind != IPU_LINK_NONE &&
                      leader_of(aliasing, view->inputs[i])->has_writer;
    }
    size_t edge_count = aliasing->order.edges.count;
    aliasing->op_states[op].is_view = true;
    const char *reason = has_writer ? secure_writers_of(aliasing, view->output) : NULL;
    if (reason) {
        aliasing->op_states[op].is_view = false;
        ipu_precedence_truncate(&aliasing->order, edge_count);
        return reason;
    }
    leader->has_writer = has_writer;
    for (size_t i = 0; i < view->input_count; i++) {
        if (view->links[i].kind != IPU_LINK_NONE) {
            leader_of(aliasing, view->inputs[i])->group = leader->group;
        }
    }
    return NULL;
}

const ipu_precedence_edge *ipu_aliasing_constraint(const ipu_aliasing *aliasing, size_t index) {
    index += aliasing->given_edge_count;
    return index < aliasing->order.edges.count ? &aliasing->order.edges.items[index] : NULL;
}
