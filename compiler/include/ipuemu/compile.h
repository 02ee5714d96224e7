/* How a model is compiled. Zero, or NULL, is the default of every field. */
#ifndef IPUEMU_COMPILE_H
#define IPUEMU_COMPILE_H

#include <stdbool.h>

#include <ipuemu/dtype.h>
#include <ipuemu/training.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which batches of a step come back to the host. */
typedef enum ipu_anchor_kind {
    IPU_ANCHOR_ALL = 0,
    IPU_ANCHOR_FINAL = 1,
    IPU_ANCHOR_EVERY_N = 2, /* batches N, 2N, ..., counted from 1; N divides the step's batches */
    IPU_ANCHOR_SUM = 3
} ipu_anchor_kind;

typedef struct ipu_anchor {
    const char *tensor;
    ipu_anchor_kind kind;
    int64_t period; /* N, for IPU_ANCHOR_EVERY_N alone */
} ipu_anchor;

typedef enum ipu_placement {
    IPU_PLACEMENT_DEFAULT = 0, /* the file if there is one; manual if annotated; else automatic */
    IPU_PLACEMENT_OFF = 1,     /* one IPU, whatever the annotations say */
    IPU_PLACEMENT_MANUAL = 2,
    IPU_PLACEMENT_AUTO = 3
} ipu_placement;

typedef enum ipu_precision {
    IPU_PRECISION_MODEL = 0,
    /* Converts float32 weights and arithmetic. Inputs and outputs keep their types, and weight
     * ports are float16. Finite constants and inputs saturate. */
    IPU_PRECISION_FLOAT16 = 1
} ipu_precision;

/* docs/numerics.md has the rules. */
typedef enum ipu_numerics {
    IPU_NUMERICS_IEEE = 0,
    IPU_NUMERICS_IPU = 1 /* half partials round as the plan cuts the sum, and halves saturate */
} ipu_numerics;

/* The value of a symbolic size, such as "batch". */
typedef struct ipu_dim_binding {
    const char *name;
    int64_t size;
} ipu_dim_binding;

/* The shape of one batch of an input. `values`, of the input's own type, may be NULL. They are used
 * only if they decide a shape, or replace an initializer that is also listed as an input. */
typedef struct ipu_input_binding {
    const char *name;
    ipu_shape shape;
    const void *values;
} ipu_input_binding;

/* An output that stays on its IPU, and is the next batch's input, across steps too. One * in each
 * name matches a family. The input starts as zeros, or as its binding's values. If the output is
 * longer along one axis, as a growing cache is, its last entries are kept. It is no default anchor.
 */
typedef struct ipu_state_binding {
    const char *output;
    const char *input;
} ipu_state_binding;

/* As `phases`: the fewest that fit. */
#define IPU_PHASES_AUTO (-1)

typedef struct ipu_compile_options {
    size_t struct_size;

    const ipu_anchor *anchors; /* default: the model's outputs, with all batches */
    size_t anchor_count;
    const ipu_dim_binding *dims;
    size_t dim_count;
    const ipu_input_binding *inputs;
    size_t input_count;

    int64_t batches; /* per step; in explicit mode, the transfers on each stream */
    int replicas;
    bool pipeline;

    ipu_placement placement;
    const char *placement_file;
    /* A level ("none", "minimal", "default", "all") or names, such as "InPlace,PostNRepl". After a
     * level, a name adds a pattern and "-Name" removes one. */
    const char *patterns;

    bool variable_weights; /* initializers can be written and read between steps, so do not fold */
    bool half_partials;    /* changes cycles and memory; and values only with IPU_NUMERICS_IPU */
    bool allow_oom;        /* runs, fused, a program that overflows a tile */

    const char *dump_after; /* keeps the model's text as this pass leaves it */

    const ipu_training_options *training; /* makes the step a training step */

    /* Goes by the weights' shapes: opens no external data, and computes only the constants that
     * shapes need. The session gives its figures, and can neither run nor be saved. */
    bool no_weights;

    uint64_t seed; /* of random operators; a saved executable takes it too, unless it is 0 */

    const ipu_state_binding *states;
    size_t state_count;

    /* The share of a tile that a plan's work area may take, as Poplar's availableMemoryProportion.
     * By default each plan gets the most, up to 0.6, for which there is room. */
    double memory_proportion;
    ipu_precision precision;
    /* All replicas get the same inputs, whose arrays have no axis for them. The batch counts once
     * in the rates. For a model that is split over its replicas. */
    bool broadcast_inputs;
    /* A symbolic size to choose, by compiling: the program fits with it, and not with one more. It
     * is 1 if none fits. The figures give it. For a session's first program. */
    const char *largest_dim;

    /* What lives in streaming memory, and comes onto the chip only while it is needed: a list of
     * "weights", "optimizer", "activations" and "state". "weights:1000" leaves smaller ones on the
     * chip, and "+name" or "-name" decides for one tensor. docs/large-models.md has the words that
     * say when and how they move. None of these three changes values. */
    const char *off_chip;
    /* Weights are off the chip too, and each IPU loads them in at most so many phases. */
    int phases;
    int io_tiles;    /* set aside on each IPU, so that its loads and stores overlap with compute */
    bool allow_idle; /* automatic placement may leave IPUs empty where that is quicker */

    ipu_numerics numerics;
    bool stochastic_rounding; /* to float16, by `seed`; the same on all replicas */
    bool float_checks;        /* an overflow or an invalid operation makes the run fail */
    bool wrap_log2_scales;    /* an 8-bit operator's scale outside [-32, 32) is no fault */
    /* For the nodes of one operator and their gradients, such as "Conv:partials=half" or
     * "MatMul:memory_proportion=0.2"; commas join several. A node's annotations come first. */
    const char *tuning;

    /* Nodes that can work on a part of the inputs' first axis take so many slices of it, one after
     * another. That saves memory, and changes the order of the sums in weights' gradients. */
    int64_t batch_slices;
} ipu_compile_options;

/* The weight port that holds the seed, if the model draws random numbers or rounds by them. */
#define IPU_SEED_NAME "Random___seed"

/* A state's weight port holds it as it lies on the IPU. The port of the same name with this in
 * front says where along each axis its first entry is. */
#define IPU_ORIGIN_PREFIX "Origin___"

/* The passes in their order, then NULL. */
IPU_API const char *ipu_pass_name(size_t index);

/* The patterns, then NULL. */
IPU_API const char *ipu_pattern_name(size_t index);

/* One more than the highest IPU in a placement file. */
IPU_API ipu_status ipu_placement_file_ipus_needed(const char *path, int32_t *out_count,
                                                  ipu_error *error);

#ifdef __cplusplus
}
#endif

#endif
