/* Brings each tensor to the IPUs that read it, with one IpuCopy for each destination. Constants are
 * not copied: each reader holds its own.
 *
 * In a pipeline a micro-batch's tensor moves one stage at a time, and all its readers share that
 * chain. Once it has been on the reader's IPU it goes no further, and waits there in a stash. */
#include "compiler/graph/order.h"
#include "compiler/graph/variables.h"
#include "compiler/ops/registry.h"
#include "compiler/passes/passes.h"
#include "runtime/base/limits.h"

typedef struct place {
    int32_t ipu;
    int32_t stage;
    ipu_context context;
} place;

typedef struct copier {
    ipu_model *model;
    ipu_arena *scratch;
    ipu_map copies; /* by tensor and place */
    ipu_map slots;  /* by stage and depth */
    int32_t *stage_ipus;
    int32_t *previous_visits; /* by stage: the one before it on the same IPU, or -1 */
    ipu_context *changes;     /* by variable: when its copies must be made anew */
} copier;

static ipu_node *add_node(copier *c, const char *op, place where) {
    ipu_node *node =
        ipu_graph_add_node(c->model, c->model->main, ipu_op_find(IPU_GRAPHCORE_DOMAIN, op));
    node->ipu = where.ipu;
    node->stage = where.stage;
    node->context = where.context;
    return node;
}

static ipu_tensor *add_output(copier *c, ipu_node *node, const char *name, const ipu_tensor *like) {
    ipu_tensor *output = ipu_graph_add_tensor_like(c->model, c->model->main, name, like);
    output->ipu = node->ipu;
    output->stage = node->stage;
    ipu_node_add_output(c->model, node, output);
    return output;
}

static ipu_tensor *add_copy(copier *c, const ipu_tensor *original, ipu_tensor *source, place to) {
    ipu_node *node = add_node(c, "IpuCopy", to);
    node->role = original->producer ? original->producer->role : node->role;
    ipu_node_add_input(c->model, node, source);
    return add_output(c, node, ipu_arena_printf(c->scratch, "%s_c%d", original->name, to.ipu),
                      source);
}

static place stage_place(const copier *c, int32_t stage) {
    return (place){c->stage_ipus[stage], stage};
}

/* The stashes of one depth share a stage's counter. */
static ipu_tensor *slot_of(copier *c, int32_t stage, int32_t depth) {
    int32_t key[] = {stage, depth};
    ipu_tensor *slot = ipu_map_find(&c->slots, key, sizeof key);
    if (!slot) {
        ipu_node *node = add_node(c, "StashSlot", stage_place(c, stage));
        ipu_node_add_int(c->model, node, "depth", depth);
        slot = add_output(c, node, "StashSlot___", &(ipu_tensor){.dtype = IPU_INT32});
        ipu_map_store(c->scratch, &c->slots, key, sizeof key, slot);
    }
    return slot;
}

static ipu_tensor *add_stash(copier *c, const ipu_tensor *original, ipu_tensor *source,
                             int32_t stage) {
    int32_t depth = stage - source->stage + 1;
    ipu_tensor *written_slot = slot_of(c, source->stage, depth);
    ipu_node *stash = add_node(c, "Stash", stage_place(c, source->stage));
    ipu_node_add_int(c->model, stash, "depth", depth);
    ipu_node_add_input(c->model, stash, source);
    ipu_node_add_input(c->model, stash, written_slot);
    ipu_tensor *ring =
        add_output(c, stash, ipu_arena_printf(c->scratch, "Stash___%s", original->name), source);
    ring->shape = IPU_SHAPE(depth, ipu_shape_count(&source->shape));

    ipu_tensor *read_slot = slot_of(c, stage, depth);
    ipu_node *restore = add_node(c, "Restore", stage_place(c, stage));
    ipu_node_add_input(c->model, restore, ring);
    ipu_node_add_input(c->model, restore, read_slot);
    return add_output(c, restore, ipu_arena_printf(c->scratch, "Restored___%s", original->name),
                      source);
}

static ipu_tensor *find_copy(const copier *c, const ipu_tensor *tensor, place where) {
    int32_t key[] = {tensor->id, where.ipu, where.stage, where.context};
    return ipu_map_find(&c->copies, key, sizeof key);
}

static ipu_tensor *keep_copy(copier *c, const ipu_tensor *tensor, place where, ipu_tensor *copy) {
    int32_t key[] = {tensor->id, where.ipu, where.stage, where.context};
    ipu_map_store(c->scratch, &c->copies, key, sizeof key, copy);
    return copy;
}

static ipu_tensor *in_stage(copier *c, ipu_tensor *tensor, int32_t stage) {
    place where = stage_place(c, stage);
    ipu_tensor *known = stage == tensor->stage ? tensor : find_copy(c, tensor, where);
    if (known) {
        return known;
    }
    int32_t arrival = stage;
    while (c->previous_visits[arrival] >= tensor->stage) {
        arrival = c->previous_visits[arrival];
    }
    return keep_copy(c, tensor, where,
                     arrival < stage ? add_stash(c, tensor, in_stage(c, tensor, arrival), stage)
                                     : add_copy(c, tensor, in_stage(c, tensor, stage - 1), where));
}

/* What changes less often than its reader runs is copied only when it has changed. */
static ipu_context copy_context(const copier *c, const ipu_tensor *tensor, const ipu_node *reader) {
    ipu_context made = tensor->kind == IPU_TENSOR_VARIABLE ? c->changes[tensor->id]
                       : tensor->producer                  ? tensor->producer->context
                                                           : IPU_CONTEXT_MICRO_BATCH;
    bool is_early = made == IPU_CONTEXT_BEFORE_STEP || made == IPU_CONTEXT_BEFORE_UPDATE;
    /* A copy in a pipeline or in the update would make its reader wait for the other IPU's work. */
    bool would_stall = reader->stage != IPU_UNPLACED || reader->context == IPU_CONTEXT_UPDATE;
    return is_early && (tensor->producer || would_stall) ? made : reader->context;
}

static ipu_status bring(copier *c, ipu_tensor **input, const ipu_node *reader, ipu_error *error) {
    ipu_tensor *tensor = *input;
    if (!tensor || tensor->kind == IPU_TENSOR_CONSTANT) {
        return IPU_OK;
    }
    bool is_variable = tensor->kind == IPU_TENSOR_VARIABLE;
    int32_t wanted = ipu_node_input_ipu(reader, (size_t)(input - reader->inputs.items));
    place where = {wanted, IPU_UNPLACED, copy_context(c, tensor, reader)};
    bool is_in_pipeline = reader->stage != IPU_UNPLACED && where.context == IPU_CONTEXT_MICRO_BATCH;
    if (is_in_pipeline && !is_variable) {
        *input = in_stage(c, tensor, reader->stage);
    } else if (is_in_pipeline && tensor->ipu != wanted) {
        return ipu_fail(error, IPU_INVALID,
                        "Can not copy variable tensor '%s' from IPU %d to IPU %d when pipelining, "
                        "since every micro-batch changes it: put its readers on one IPU",
                        tensor->name, tensor->ipu, wanted);
    } else if (tensor->ipu != wanted) {
        ipu_tensor *copy = find_copy(c, tensor, where);
        *input = copy ? copy : keep_copy(c, tensor, where, add_copy(c, tensor, tensor, where));
    }
    if (c->model->node_count > IPU_MAX_NODES) {
        return ipu_fail(error, IPU_INVALID, "with its copies the model has more than %d nodes",
                        IPU_MAX_NODES);
    }
    return IPU_OK;
}

static void survey_stages(copier *c) {
    const ipu_nodes *nodes = &c->model->main->nodes;
    int32_t stage_count = 0;
    c->stage_ipus = IPU_NEW_ARRAY(c->scratch, int32_t, nodes->count);
    IPU_FOR_EACH (node, nodes) {
        if ((*node)->stage != IPU_UNPLACED) {
            c->stage_ipus[(*node)->stage] = (*node)->ipu;
            stage_count = (*node)->stage < stage_count ? stage_count : (*node)->stage + 1;
        }
    }
    ipu_map latest = {0}; /* by IPU: its entry of `stage_ipus` */
    c->previous_visits = IPU_NEW_ARRAY(c->scratch, int32_t, stage_count);
    for (int32_t s = 0; s < stage_count; s++) {
        int32_t *ipu = &c->stage_ipus[s];
        const int32_t *previous = ipu_map_find(&latest, ipu, sizeof *ipu);
        c->previous_visits[s] = previous ? (int32_t)(previous - c->stage_ipus) : -1;
        ipu_map_store(c->scratch, &latest, ipu, sizeof *ipu, ipu);
    }
}

static void survey_variables(copier *c) {
    c->changes = IPU_NEW_ARRAY(c->scratch, ipu_context, c->model->tensor_count);
    IPU_FOR_EACH (variable, &c->model->main->variables) {
        const ipu_node *modifier = ipu_tensor_modifier(*variable);
        ipu_context when = modifier ? modifier->context : IPU_CONTEXT_AFTER_STEP;
        c->changes[(*variable)->id] = when == IPU_CONTEXT_AFTER_STEP ? IPU_CONTEXT_BEFORE_STEP
                                      : when == IPU_CONTEXT_UPDATE   ? IPU_CONTEXT_BEFORE_UPDATE
                                                                     : when;
    }
}

ipu_status ipu_pass_copies(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    ipu_model *model = compilation->model;
    ipu_graph *graph = model->main;
    if (model->is_explicit) {
        return IPU_OK;
    }
    size_t node_count = graph->nodes.count;
    copier c = {model, scratch};
    survey_stages(&c);
    survey_variables(&c);
    for (size_t i = 0; i < node_count; i++) {
        ipu_node *node = graph->nodes.items[i];
        IPU_FOR_EACH (input, &node->inputs) {
            IPU_TRY(bring(&c, input, node, error));
        }
    }
    ipu_graph_tidy(model, graph);
    return ipu_graph_sort(model, graph, error);
}
