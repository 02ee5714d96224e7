/* The node is lowered with a tape, and the axis is followed through each call on it. So, as with
 * gradients, no operator needs a rule of its own. Whatever has no rule here loses the axis. */
#include "compiler/passes/batch_axis.h"

#include "compiler/gradients/activity.h"
#include "compiler/walk/walk.h"

/* A value that depends on the batch in some other way than slice by slice. */
#define LOST (-2)

typedef struct follower {
    const ipu_node *node;
    const int *input_axes;
    int64_t slices;
    int *output_axes;
    ipu_activity activity;
    int *axes; /* by mark */
    bool holds;
} follower;

static int axis_of(const follower *f, ipu_value value) {
    if (!ipu_is_present(value) || ipu_is_constant(f->activity.lowering, value)) {
        return IPU_NO_AXIS;
    }
    int32_t mark = ipu_mark_of(&f->activity, value);
    return mark ? f->axes[mark] : LOST;
}

/* Such a call only gives an earlier one's result another gradient. */
static int through_renaming(const follower *f, int32_t mark) {
    ipu_value result = ipu_call_at(&f->activity, mark)->result;
    for (int32_t earlier = mark - 1; earlier > 0; earlier--) {
        if (ipu_view_equal(&result, &ipu_call_at(&f->activity, earlier)->result)) {
            return f->axes[earlier];
        }
    }
    return LOST;
}

static int through_reshape(const follower *f, const ipu_call *call, int axis) {
    const ipu_shape *shape = &call->result.shape;
    int64_t before = ipu_shape_product(&call->arguments[0].shape, 0, axis);
    for (int d = 0; d < shape->rank; d++) {
        if (ipu_shape_product(shape, 0, d) == before && shape->dims[d] % f->slices == 0) {
            return d;
        }
    }
    return LOST;
}

static int through_transpose(const ipu_call *call, int axis) {
    int d = 0;
    while (call->numbers[d] != axis) {
        d++;
    }
    return d;
}

/* Of an argument that is lined up with the result from the last axis. */
static int aligned_axis(const follower *f, const ipu_call *call, size_t index) {
    ipu_value value = call->arguments[index];
    int axis = axis_of(f, value);
    return axis < 0 ? axis : axis + call->result.shape.rank - value.shape.rank;
}

/* Every argument is cut along the result's `axis`, or is the same all along it. */
static bool arguments_agree(const follower *f, const ipu_call *call, int axis) {
    for (size_t i = 0; i < call->argument_count; i++) {
        ipu_value value = call->arguments[i];
        int own = aligned_axis(f, call, i);
        int d = axis - (call->result.shape.rank - value.shape.rank);
        bool is_repeated = d < 0 || value.shape.dims[d] == 1 || value.strides[d] == 0;
        if (own != axis && !(own == IPU_NO_AXIS && is_repeated)) {
            return false;
        }
    }
    return true;
}

static int through_broadcasting(const follower *f, const ipu_call *call, size_t cut, int barred) {
    int axis = aligned_axis(f, call, cut);
    return axis != barred && arguments_agree(f, call, axis) ? axis : LOST;
}

static int through_matmul(const follower *f, const ipu_call *call, size_t cut) {
    int rows = call->result.shape.rank - 2;
    int axis = aligned_axis(f, call, cut);
    if (axis < rows) {
        return through_broadcasting(f, call, cut, LOST);
    }
    bool is_summed = axis != rows + (int)cut;
    return !is_summed && axis_of(f, call->arguments[1 - cut]) == IPU_NO_AXIS ? axis : LOST;
}

static int through_take(const ipu_call *call, size_t cut, int axis) {
    if (cut == 1) {
        return call->axis + axis;
    }
    int added = call->arguments[1].shape.rank - 1;
    return axis == call->axis ? LOST : axis + (axis > call->axis ? added : 0);
}

/* For a call whose argument number `cut`, and no other, has the axis. */
static int through_one(const follower *f, const ipu_call *call, size_t cut) {
    ipu_value value = call->arguments[cut];
    int axis = axis_of(f, value);
    bool keeps_size =
        axis < call->result.shape.rank && call->result.shape.dims[axis] == value.shape.dims[axis];
    switch (call->kind) {
    case IPU_CALL_RESHAPE:
        return through_reshape(f, call, axis);
    case IPU_CALL_TRANSPOSE:
        return through_transpose(call, axis);
    case IPU_CALL_SLICE:
        return axis != call->axis || (keeps_size && call->steps[0] == 1) ? axis : LOST;
    case IPU_CALL_WINDOWS:
    case IPU_CALL_SCAN:
        return axis != call->axis ? axis : LOST;
    case IPU_CALL_EMBED:
        return cut == 0 && keeps_size && call->numbers[axis] == 0 ? axis : LOST;
    case IPU_CALL_REDUCE:
    case IPU_CALL_SOFTMAX:
    case IPU_CALL_NORMALISE:
        return call->axes >> axis & 1 ? LOST : axis;
    case IPU_CALL_CONV:
    case IPU_CALL_POOL:
        return cut == 0 && axis == 0 ? axis : LOST;
    case IPU_CALL_TAKE:
        return through_take(call, cut, axis);
    default:
        return LOST;
    }
}

static int through_call(const follower *f, int32_t mark) {
    const ipu_call *call = ipu_call_at(&f->activity, mark);
    if (call->kind == IPU_CALL_DETACH || call->kind == IPU_CALL_OWN_RULE) {
        return through_renaming(f, mark);
    }
    size_t cut = 0;
    size_t cut_count = 0;
    for (size_t i = 0; i < call->argument_count; i++) {
        int axis = axis_of(f, call->arguments[i]);
        if (axis == LOST) {
            return LOST;
        }
        cut = axis == IPU_NO_AXIS ? cut : i;
        cut_count += axis != IPU_NO_AXIS;
    }
    if (call->kind >= IPU_CALL_MUTABLE) { /* a later assignment could bring the batch in */
        return LOST;
    }
    if (cut_count == 0) {
        return IPU_NO_AXIS;
    }
    switch (call->kind) {
    case IPU_CALL_BROADCAST:
    case IPU_CALL_TERM:
        return through_broadcasting(f, call, cut, LOST);
    case IPU_CALL_CONCAT:
    case IPU_CALL_TAKE_ALONG:
        return through_broadcasting(f, call, cut, call->axis);
    case IPU_CALL_MATMUL:
        return through_matmul(f, call, cut);
    default:
        return cut_count == 1 ? through_one(f, call, cut) : LOST;
    }
}

static ipu_shape slice_of(ipu_shape shape, int axis, int64_t slices) {
    if (axis != IPU_NO_AXIS) {
        shape.dims[axis] /= slices;
    }
    return shape;
}

static ipu_value *stand_ins(ipu_lowering *l, const follower *f, int64_t slices) {
    l->walk->ignores_placement = true;
    l->walk->node = l->walk->outermost = f->node;
    const ipu_tensors *inputs = &f->node->inputs;
    ipu_value *values = IPU_NEW_ARRAY(l->arena, ipu_value, inputs->count);
    for (size_t i = 0; i < inputs->count; i++) {
        const ipu_tensor *tensor = inputs->items[i];
        if (tensor && tensor->storage && tensor->kind != IPU_TENSOR_VARIABLE) {
            values[i] = ipu_walk_value(l, tensor);
        } else if (tensor) {
            values[i] = ipu_new_value(l, tensor->dtype,
                                      slice_of(tensor->shape, f->input_axes[i], slices), NULL);
        }
    }
    return values;
}

static const ipu_value *lower_node(ipu_lowering *l, const ipu_node *node, const ipu_value *inputs) {
    ipu_op op = ipu_op_begin(l, node, inputs);
    node->def->lower(l, &op);
    return op.outputs;
}

static void follow(ipu_lowering *l, void *context) {
    follower *f = context;
    const ipu_node *node = f->node;
    size_t input_count = node->inputs.count;
    ipu_value *inputs = stand_ins(l, f, 1);
    ipu_begin_tape(l, inputs, IPU_NEW_ARRAY(l->arena, bool, input_count), input_count);
    const ipu_value *outputs = lower_node(l, node, inputs);
    f->activity = ipu_end_tape(l);
    size_t marks = f->activity.tape->calls.count;
    f->axes = IPU_NEW_ARRAY(l->arena, int, marks + 1);
    for (size_t mark = 1; mark <= marks; mark++) {
        f->axes[mark] =
            mark <= input_count ? f->input_axes[mark - 1] : through_call(f, (int32_t)mark);
    }

    /* An attribute or a constant may spell out the size of the batch. */
    bool is_reshape = ipu_node_is(node, "Reshape");
    const ipu_value *pieces = is_reshape ? NULL : lower_node(l, node, stand_ins(l, f, f->slices));
    for (size_t i = 0; i < node->outputs.count; i++) {
        if (!node->outputs.items[i]) {
            continue;
        }
        if ((f->output_axes[i] = axis_of(f, outputs[i])) < 0) {
            return;
        }
        ipu_shape expected = slice_of(outputs[i].shape, f->output_axes[i], f->slices);
        if (pieces && !ipu_shape_equal(&pieces[i].shape, &expected)) {
            return;
        }
    }
    f->holds = true;
}

bool ipu_node_follows_axes(const ipu_model *model, ipu_arena *scratch, const ipu_node *node,
                           const int *input_axes, int64_t slices, int *out_axes) {
    ipu_arena *own = ipu_arena_child(scratch);
    follower f = {node, input_axes, slices};
    f.output_axes = out_axes;
    ipu_error unused;
    ipu_walk_run(own, model, follow, &f, NULL, &unused);
    ipu_arena_release(own);
    return f.holds;
}
