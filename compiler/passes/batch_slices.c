/* With `batch_slices`, each run of nodes that can work on a part of the batch is repeated for one
 * slice of it after another, so that what lies between them never exists whole. The batch is the
 * first axis of the inputs. Slices are joined only for a reader that needs them all. */
#include <inttypes.h>
#include <string.h>

#include "compiler/ops/registry.h"
#include "compiler/passes/batch_axis.h"
#include "compiler/passes/infer.h"
#include "runtime/base/limits.h"

/* One in which a Split without sizes cuts evenly. */
#define EVEN_SPLIT_OPSET 13

/* Of each tensor that the pass began with. */
typedef struct batched {
    int axis;
    ipu_tensor **slices; /* from its producer's copies, or from a Split */
    bool is_pending;     /* its producer is in the open run */
} batched;

typedef struct slicer {
    ipu_model *model;
    ipu_arena *scratch;
    int64_t count;
    batched *tensors; /* by id */
    ipu_nodes run;
    ipu_tensors splits; /* for this run alone, since the next may be on another IPU */
    bool has_sliced;
} slicer;

static batched *batched_of(const slicer *s, const ipu_tensor *tensor) {
    return &s->tensors[tensor->id];
}

static ipu_node *add_beside(const slicer *s, const ipu_node *original, const ipu_op_def *def) {
    ipu_node *node = ipu_graph_add_node(s->model, s->model->main, def);
    node->name = original->name;
    node->ipu = original->ipu;
    node->stage = original->stage;
    IPU_FOR_EACH (annotation, &original->annotations) {
        ipu_vec_push(&s->model->arena, &node->annotations, *annotation);
    }
    return node;
}

/* A placement file would take a name with the mark of unfolding for a node of the model. */
static const char *slice_name(const slicer *s, const char *whole, int64_t index) {
    const char *marked = ipu_arena_printf(s->scratch, "%s" IPU_UNFOLDED_MARK, whole);
    int length = (int)(strstr(marked, IPU_UNFOLDED_MARK) - marked);
    return ipu_arena_printf(s->scratch, "%.*s/slice%" PRId64, length, whole, index);
}

static ipu_tensor *add_slice_output(const slicer *s, ipu_node *node, const ipu_tensor *whole,
                                    int64_t index) {
    const char *name = slice_name(s, whole->name, index);
    ipu_tensor *slice = ipu_graph_add_tensor_like(s->model, s->model->main, name, whole);
    slice->shape.dims[batched_of(s, whole)->axis] /= s->count;
    ipu_node_add_output(s->model, node, slice);
    return slice;
}

static ipu_node *add_along_axis(const slicer *s, const ipu_node *original, const char *op,
                                int axis) {
    ipu_node *node = add_beside(s, original, ipu_op_find("", op));
    ipu_node_add_int(s->model, node, "axis", axis);
    node->opset = EVEN_SPLIT_OPSET;
    return node;
}

static ipu_tensor *slice_for(slicer *s, const ipu_node *reader, ipu_tensor *whole, int64_t index) {
    batched *own = whole ? batched_of(s, whole) : NULL;
    if (!own || own->axis == IPU_NO_AXIS) {
        return whole;
    }
    if (!own->slices) {
        ipu_node *split = add_along_axis(s, reader, "Split", own->axis);
        ipu_node_add_input(s->model, split, whole);
        for (int64_t i = 0; i < s->count; i++) {
            add_slice_output(s, split, whole, i);
        }
        own->slices = split->outputs.items;
        ipu_vec_push(s->scratch, &s->splits, whole);
    }
    return own->slices[index];
}

/* So that a saved placement lists the original. */
static void stand_for(const slicer *s, ipu_node *node, const ipu_node *original) {
    node->absorbed = original->absorbed;
    IPU_FOR_EACH (output, &original->outputs) {
        if (*output &&
            (!(*output)->is_made_by_pass || strstr((*output)->name, IPU_UNFOLDED_MARK))) {
            ipu_vec_push(&s->model->arena, &node->absorbed, *output);
        }
    }
}

static void repeat_node(slicer *s, const ipu_node *original, int64_t index) {
    bool is_reshape = ipu_node_is(original, "Reshape");
    ipu_tensors inputs = {0};
    for (size_t i = 0; i < (is_reshape ? 1 : original->inputs.count); i++) {
        ipu_vec_push(s->scratch, &inputs, slice_for(s, original, original->inputs.items[i], index));
    }
    ipu_node *node = add_beside(
        s, original, is_reshape ? ipu_op_find(IPU_GRAPHCORE_DOMAIN, "Reshape") : original->def);
    IPU_FOR_EACH (input, &inputs) {
        ipu_node_add_input(s->model, node, *input);
    }
    IPU_FOR_EACH (output, &original->outputs) {
        if (*output) {
            batched_of(s, *output)->slices[index] = add_slice_output(s, node, *output, index);
        } else {
            ipu_node_add_output(s->model, node, NULL);
        }
    }
    if (index == 0) {
        stand_for(s, node, original);
    }
    if (is_reshape) {
        const ipu_shape *shape = &node->outputs.items[0]->shape;
        ipu_node_add_ints(s->model, node, "shape", shape->dims, (size_t)shape->rank);
        return;
    }
    node->opset = original->opset;
    IPU_FOR_EACH (attribute, &original->attributes) {
        ipu_vec_push(&s->model->arena, &node->attributes, *attribute);
    }
}

/* Pruning takes the join away if nothing reads it. An anchor's gradient must pass through it. */
static void join(const slicer *s, const ipu_node *original, ipu_tensor *whole) {
    batched *own = batched_of(s, whole);
    ipu_node *node = add_along_axis(s, original, "Concat", own->axis);
    for (int64_t index = 0; index < s->count; index++) {
        ipu_node_add_input(s->model, node, own->slices[index]);
    }
    ipu_node_add_output(s->model, node, whole);
    own->is_pending = false;
    own->slices = whole->is_anchored ? NULL : own->slices;
}

static void close_run(slicer *s) {
    for (int64_t index = 0; index < s->count && s->run.count > 0; index++) {
        IPU_FOR_EACH (node, &s->run) {
            repeat_node(s, *node, index);
        }
    }
    IPU_FOR_EACH (node, &s->run) {
        IPU_FOR_EACH (output, &(*node)->outputs) {
            if (*output) {
                join(s, *node, *output);
            }
        }
        ipu_node_remove(*node);
    }
    IPU_FOR_EACH (whole, &s->splits) {
        batched_of(s, *whole)->slices = NULL;
    }
    s->run.count = s->splits.count = 0;
}

static bool is_self_contained(const ipu_node *node) {
    IPU_FOR_EACH (attribute, &node->attributes) {
        if (attribute->graph) {
            return false;
        }
    }
    return !node->def->modifies && !ipu_node_has_side_effect(node);
}

/* Gives its outputs their axes if it does. */
static bool takes_slices(const slicer *s, const ipu_node *node) {
    int *input_axes = IPU_NEW_ARRAY(s->scratch, int, node->inputs.count);
    int *output_axes = IPU_NEW_ARRAY(s->scratch, int, node->outputs.count);
    bool has_batch = false;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const ipu_tensor *input = node->inputs.items[i];
        input_axes[i] = input ? batched_of(s, input)->axis : IPU_NO_AXIS;
        has_batch |= input_axes[i] != IPU_NO_AXIS;
    }
    if (!has_batch || !is_self_contained(node) ||
        !ipu_node_follows_axes(s->model, s->scratch, node, input_axes, s->count, output_axes)) {
        return false;
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        if (node->outputs.items[i]) {
            *batched_of(s, node->outputs.items[i]) =
                (batched){output_axes[i], IPU_NEW_ARRAY(s->scratch, ipu_tensor *, s->count), true};
        }
    }
    return true;
}

static void assume_axis(const slicer *s, const ipu_tensor *tensor, int axis) {
    bool divides = axis < tensor->shape.rank && tensor->shape.dims[axis] % s->count == 0;
    if (divides && !tensor->storage && ipu_shape_count(&tensor->shape) > 0) {
        batched_of(s, tensor)->axis = axis;
    }
}

/* Behind a node that stays whole, such as a dropout, the batch is probably where it was. A wrong
 * guess only cuts something else, since each later node is checked. */
static void keep_whole(slicer *s, ipu_node *node) {
    int axis = IPU_NO_AXIS;
    IPU_FOR_EACH (input, &node->inputs) {
        if (*input && batched_of(s, *input)->is_pending) {
            close_run(s);
        }
        axis = *input && axis == IPU_NO_AXIS ? batched_of(s, *input)->axis : axis;
    }
    ipu_vec_push(&s->model->arena, &s->model->main->nodes, node);
    IPU_FOR_EACH (output, &node->outputs) {
        if (*output && axis != IPU_NO_AXIS) {
            assume_axis(s, *output, axis);
        }
    }
}

static int64_t phase_of(const ipu_node *node) {
    const ipu_attribute *phase = ipu_node_annotation(node, "__execution_phase");
    return phase && phase->type == IPU_ATTRIBUTE_INT ? phase->ints[0] : IPU_NONE;
}

static bool continues_run(const slicer *s, const ipu_node *node) {
    const ipu_node *last = *ipu_vec_last(&s->run);
    IPU_FOR_EACH (input, &node->inputs) {
        if (*input && (*input)->is_anchored && batched_of(s, *input)->is_pending) {
            return false;
        }
    }
    return last->ipu == node->ipu && last->stage == node->stage && phase_of(last) == phase_of(node);
}

static const char *why_no_slices(const slicer *s) {
    IPU_FOR_EACH (input, &s->model->main->inputs) {
        const ipu_shape *shape = &(*input)->shape;
        if (shape->rank > 0 && shape->dims[0] % s->count != 0) {
            return ipu_arena_printf(&s->model->arena,
                                    "The batch stayed whole: the first axis of '%s' has %" PRId64
                                    " items, which %" PRId64 " slices do not divide.",
                                    (*input)->name, shape->dims[0], s->count);
        }
    }
    return "The batch stayed whole: no node can work on a slice of the inputs' first axis.";
}

ipu_status ipu_pass_batch_slices(ipu_compilation *compilation, ipu_arena *scratch,
                                 ipu_error *error) {
    ipu_model *model = compilation->model;
    ipu_graph *graph = model->main;
    int64_t count = compilation->options.batch_slices;
    if (count <= 1) {
        return IPU_OK;
    }
    if (count > IPU_MAX_NODES / 2 / (int64_t)(graph->nodes.count + 1)) {
        return ipu_fail(error, IPU_INVALID,
                        "%" PRId64 " slices could pass the limit of %d nodes: lower `batch_slices`",
                        count, IPU_MAX_NODES);
    }
    slicer s = {model, scratch, count, IPU_NEW_ARRAY(scratch, batched, model->tensor_count)};
    for (int32_t id = 0; id < model->tensor_count; id++) {
        s.tensors[id].axis = IPU_NO_AXIS;
    }
    IPU_FOR_EACH (input, &graph->inputs) {
        assume_axis(&s, *input, 0);
    }
    ipu_nodes originals = graph->nodes;
    graph->nodes = (ipu_nodes){0};
    IPU_FOR_EACH (node, &originals) {
        if (!takes_slices(&s, *node)) {
            keep_whole(&s, *node);
            continue;
        }
        if (s.run.count > 0 && !continues_run(&s, *node)) {
            close_run(&s);
        }
        ipu_vec_push(scratch, &s.run, *node);
        s.has_sliced = true;
    }
    close_run(&s);
    ipu_graph_tidy(model, graph);
    if (!s.has_sliced) {
        ipu_vec_push(&model->arena, &compilation->notes, why_no_slices(&s));
    }
    return ipu_pass_prune(compilation, scratch, error);
}
