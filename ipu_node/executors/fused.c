/* The fused executor: one block for each variable, and one kernel call for each primitive.
 *
 * Weights that outlast a run are packed for the kernels that read them. If nothing else reads such
 * a variable, it has no block: its initial values pass through a staging area. */
#include <string.h>

#include "ipu_node/executors/chip.h"
#include "ipu_node/executors/pages.h"
#include "runtime/base/map.h"
#include "runtime/base/number.h"
#include "runtime/kernels/kernels.h"
#include "runtime/program/layout.h"
#include "runtime/program/offsets.h"

enum {
    WEIGHTS = 2,                  /* the operand that kernels can take packed */
    KEPT_STAGING_BYTES = 16 << 20 /* touching it afresh for every weight would slow loading */
};

typedef struct pack {
    const ipu_primitive *primitive;
    int64_t offset;
    uint64_t version; /* of the variable, when it was packed */
    struct pack *next;
} pack;

typedef struct block {
    int64_t offset;
    bool is_staged;
    uint64_t version; /* counts writes */
    pack *packs;
} block;

typedef struct fused_chip {
    ipu_chip base;
    const ipu_variable *variables;
    int threads;
    block *blocks;
    ipu_map step_packs; /* by the step's address */
    char *memory;
    char *scratch;
    char *staging;
    int64_t staging_bytes;
    int64_t staged_to_come;
} fused_chip;

static char *block_data(const fused_chip *chip, int32_t variable) {
    const block *own = &chip->blocks[variable];
    return own->is_staged ? chip->staging : chip->memory + own->offset;
}

static ipu_stretch locate(ipu_chip *base, int32_t variable, int64_t offset, bool for_writing) {
    (void)offset;
    fused_chip *chip = (fused_chip *)base;
    chip->blocks[variable].version += for_writing;
    return (ipu_stretch){block_data(chip, variable), 0, chip->variables[variable].count};
}

static const void *fresh_pack(fused_chip *chip, pack *packed) {
    int32_t variable = packed->primitive->operands[WEIGHTS].variable;
    if (packed->version != chip->blocks[variable].version) {
        packed->version = chip->blocks[variable].version;
        ipu_kernel_pack(packed->primitive, block_data(chip, variable),
                        chip->memory + packed->offset, chip->threads);
    }
    return chip->memory + packed->offset;
}

static void loaded(ipu_chip *base, int32_t variable) {
    fused_chip *chip = (fused_chip *)base;
    for (pack *packed = chip->blocks[variable].packs; packed; packed = packed->next) {
        fresh_pack(chip, packed);
    }
    if (chip->blocks[variable].is_staged &&
        (--chip->staged_to_come == 0 ||
         ipu_variable_bytes(&chip->variables[variable]) > KEPT_STAGING_BYTES)) {
        ipu_pages_discard(chip->staging, chip->staging_bytes);
    }
}

static pack *pack_of(const fused_chip *chip, const ipu_step *step) {
    return ipu_map_find(&chip->step_packs, (const void *)&step, sizeof step);
}

static ipu_status run_primitive(ipu_chip *base, const ipu_step *step, ipu_error *error) {
    fused_chip *chip = (fused_chip *)base;
    const ipu_primitive *primitive = step->primitive;
    ipu_kernel_call call = {
        .primitive = primitive, .threads = chip->threads, .scratch = chip->scratch};
    for (int i = 0; i < primitive->operand_count; i++) {
        call.bases[i] = block_data(chip, primitive->operands[i].variable);
    }
    pack *packed = pack_of(chip, step);
    if (packed) {
        call.packed = fresh_pack(chip, packed);
    }
    for (int i = 0; i < ipu_primitive_output_count(primitive); i++) {
        chip->blocks[primitive->operands[i].variable].version++;
    }
    return ipu_kernel_run(&call, error);
}

/* All that a packed form can depend on. Steps with equal keys share one. */
typedef struct pack_key {
    int64_t kind, variable, offset, packed_bytes;
    int64_t dims[IPU_MAX_RANK], strides[IPU_MAX_RANK];
    int64_t window_stride[IPU_MAX_SPATIAL], window_dilation[IPU_MAX_SPATIAL];
    int64_t output_dims[IPU_MAX_RANK];
} pack_key;

static pack_key key_of(const ipu_primitive *primitive, int64_t packed_bytes) {
    const ipu_view *weights = &primitive->operands[WEIGHTS];
    const ipu_shape *output = &primitive->operands[0].shape;
    pack_key key = {primitive->kind, weights->variable, weights->offset, packed_bytes};
    memcpy(key.dims, weights->shape.dims, (size_t)weights->shape.rank * sizeof(int64_t));
    memcpy(key.strides, weights->strides, (size_t)weights->shape.rank * sizeof(int64_t));
    memcpy(key.window_stride, primitive->window.stride, sizeof key.window_stride);
    memcpy(key.window_dilation, primitive->window.dilation, sizeof key.window_dilation);
    memcpy(key.output_dims, output->dims, (size_t)output->rank * sizeof(int64_t));
    return key;
}

typedef struct builder {
    const ipu_chip_setup *setup;
    fused_chip *chip;
    ipu_offsets offsets;
    ipu_map packs;
    bool *needs_block;
    int64_t scratch_bytes;
} builder;

static ipu_extent *take(builder *b, int64_t bytes) {
    return ipu_offsets_take(&b->offsets, ipu_round_up(ipu_max(bytes, 1), IPU_CACHE_LINE));
}

static bool add_pack(builder *b, const ipu_step *step) {
    const ipu_primitive *primitive = step->primitive;
    if (primitive->kind != IPU_MATMUL && primitive->kind != IPU_CONV) {
        return false;
    }
    int32_t variable = primitive->operands[WEIGHTS].variable;
    int64_t bytes = (int64_t)ipu_kernel_packed_bytes(primitive);
    if (bytes == 0 || !b->setup->liveness.lifetimes[variable].always) {
        return false;
    }
    pack_key key = key_of(primitive, bytes);
    pack *packed = ipu_map_find(&b->packs, &key, sizeof key);
    if (!packed) {
        block *own = &b->chip->blocks[variable];
        packed = IPU_NEW(b->setup->arena, pack);
        *packed = (pack){primitive, take(b, bytes)->offset, .next = own->packs};
        own->packs = packed;
        ipu_map_store(b->setup->scratch, &b->packs, &key, sizeof key, packed);
    }
    ipu_map_store(b->setup->arena, &b->chip->step_packs, (const void *)&step, sizeof step, packed);
    return true;
}

static void need_blocks(builder *b, const ipu_runs *runs) {
    IPU_FOR_EACH (run, runs) {
        b->needs_block[run->variable] = true;
    }
}

static void survey_step(builder *b, const ipu_step *step) {
    need_blocks(b, &step->from);
    need_blocks(b, &step->to);
    if (step->kind == IPU_STEP_PRIMITIVE) {
        bool is_packed = add_pack(b, step);
        for (int i = 0; i < step->primitive->operand_count; i++) {
            b->needs_block[step->primitive->operands[i].variable] |= i != WEIGHTS || !is_packed;
        }
        b->scratch_bytes = ipu_max(
            b->scratch_bytes, (int64_t)ipu_kernel_scratch_bytes(step->primitive, b->chip->threads));
    }
}

static void survey(builder *b) {
    IPU_FOR_EACH (position, &b->setup->liveness.positions) {
        survey_step(b, position->step);
    }
    IPU_FOR_EACH (set, &b->setup->image->vertex_sets) {
        IPU_FOR_EACH (vertex, &set->vertices) {
            IPU_FOR_EACH (field, &vertex->fields) {
                need_blocks(b, &field->runs);
            }
        }
    }
}

static void place_lasting(builder *b) {
    fused_chip *chip = b->chip;
    for (size_t i = 0; i < b->setup->image->variables.count; i++) {
        const ipu_lifetime *life = &b->setup->liveness.lifetimes[i];
        int64_t bytes = ipu_variable_bytes(&chip->variables[i]);
        if (chip->blocks[i].packs && !b->needs_block[i]) {
            chip->blocks[i].is_staged = true;
            chip->staging_bytes = ipu_max(chip->staging_bytes, bytes);
            chip->staged_to_come++;
        } else if (life->always) {
            chip->blocks[i].offset = take(b, bytes)->offset;
        }
    }
}

static void place_transient(builder *b) {
    const ipu_liveness *liveness = &b->setup->liveness;
    ipu_extent **extents =
        IPU_NEW_ARRAY(b->setup->scratch, ipu_extent *, b->setup->image->variables.count);
    IPU_FOR_EACH (position, &liveness->positions) {
        IPU_FOR_EACH_BORN (variable, liveness, position) {
            extents[variable] = take(b, ipu_variable_bytes(&b->chip->variables[variable]));
            b->chip->blocks[variable].offset = extents[variable]->offset;
        }
        IPU_FOR_EACH_DYING (variable, liveness, position) {
            ipu_offsets_release(&b->offsets, extents[variable]);
        }
    }
}

ipu_chip *ipu_fused_chip_create(const ipu_chip_setup *setup) {
    const ipu_variables *variables = &setup->image->variables;
    fused_chip *chip = IPU_NEW(setup->arena, fused_chip);
    *chip = (fused_chip){.base = {locate, run_primitive, loaded},
                         .variables = variables->items,
                         .threads = setup->threads,
                         .blocks = IPU_NEW_ARRAY(setup->arena, block, variables->count)};
    builder b = {.setup = setup,
                 .chip = chip,
                 .offsets = {.arena = setup->scratch},
                 .needs_block = IPU_NEW_ARRAY(setup->scratch, bool, variables->count)};
    survey(&b);
    int64_t scratch_offset = take(&b, b.scratch_bytes)->offset;
    place_lasting(&b);
    place_transient(&b);
    chip->memory = ipu_pages_map(setup->arena, b.offsets.top, IPU_PAGES_DENSE);
    chip->scratch = chip->memory + scratch_offset;
    chip->staging = ipu_pages_map(setup->arena, chip->staging_bytes, IPU_PAGES_DENSE);
    return &chip->base;
}
