/* Runs the enabled rewrites over an inferred main graph, before it is placed. */
#include "compiler/passes/patterns.h"

#include <string.h>
#include <strings.h>

#include "compiler/graph/order.h"

static const struct {
    const char *name;
    ipu_rewrite *rewrite; /* NULL for a pattern that a later pass looks after */
} patterns[IPU_PATTERN_COUNT] = {
    [IPU_PATTERN_PRE_UNI_REPL] = {"PreUniRepl", ipu_rewrite_pre_uni_repl},
    [IPU_PATTERN_OP_TO_IDENTITY] = {"OpToIdentity", ipu_rewrite_op_to_identity},
    [IPU_PATTERN_SUM_TO_ADD] = {"SumToAdd", ipu_rewrite_sum_to_add},
    [IPU_PATTERN_POST_N_REPL] = {"PostNRepl", ipu_rewrite_post_n_repl},
    [IPU_PATTERN_QUANTISED] = {"FindQuantised", ipu_rewrite_quantised},
    [IPU_PATTERN_FOLD_AFFINE] = {"FoldAffine", ipu_rewrite_fold_affine},
    [IPU_PATTERN_GELU] = {"FindGelu", ipu_rewrite_gelu},
    [IPU_PATTERN_NORM] = {"FindNorm", ipu_rewrite_norm},
    [IPU_PATTERN_INPLACE] = {"InPlace"},
    [IPU_PATTERN_ATTENTION] = {"FindAttention"},
};

const char *ipu_pattern_name(size_t index) {
    return index < IPU_PATTERN_COUNT ? patterns[index].name : NULL;
}

/* Every operator has a lowering, so no pattern is mandatory and "minimal" has none. */
static bool read_level(const char *word, uint32_t *out_patterns) {
    bool is_all = strcasecmp(word, "all") == 0;
    bool is_default = strcasecmp(word, "default") == 0;
    if (!is_all && !is_default && strcasecmp(word, "none") != 0 &&
        strcasecmp(word, "minimal") != 0) {
        return false;
    }
    *out_patterns = is_all || is_default ? (1U << IPU_PATTERN_COUNT) - 1 : 0;
    return true;
}

static ipu_status read_name(const char *word, uint32_t *enabled, ipu_error *error) {
    bool is_removal = *word == '-';
    ipu_nearest nearest = {.wanted = word + is_removal};
    for (unsigned i = 0; i < IPU_PATTERN_COUNT; i++) {
        if (strcasecmp(nearest.wanted, patterns[i].name) == 0) {
            *enabled = is_removal ? *enabled & ~(1U << i) : *enabled | 1U << i;
            return IPU_OK;
        }
        ipu_nearest_offer(&nearest, patterns[i].name);
    }
    ipu_error_set(error, IPU_INVALID,
                  "there is no pattern '%s'%s\nlevels: none, minimal, default, all; patterns: ",
                  nearest.wanted, ipu_nearest_hint(&nearest).text);
    for (unsigned i = 0; i < IPU_PATTERN_COUNT; i++) {
        ipu_error_append(error, "%s%s", i ? ", " : "", patterns[i].name);
    }
    return IPU_INVALID;
}

ipu_status ipu_patterns_parse(ipu_arena *scratch, const char *text, uint32_t *out_patterns,
                              ipu_error *error) {
    read_level(!text || *text == '-' ? "default" : "none", out_patterns);
    char *rest = text ? ipu_arena_string(scratch, text) : NULL;
    for (const char *word; (word = strsep(&rest, ", "));) {
        if (*word && !read_level(word, out_patterns)) {
            IPU_TRY(read_name(word, out_patterns, error));
        }
    }
    return IPU_OK;
}

bool ipu_pattern_applies(const ipu_compilation *compilation, ipu_pattern pattern,
                         const ipu_node *node) {
    const ipu_attribute *excluded = ipu_node_annotation(node, "__exclude_patterns");
    for (size_t i = 0; excluded && excluded->strings && i < excluded->count; i++) {
        if (strcasecmp(excluded->strings[i], patterns[pattern].name) == 0) {
            return false;
        }
    }
    /* A rewrite would lose the cuts of a serialised product. */
    return compilation->patterns >> pattern & 1 && ipu_node_serial_pieces(node) == 1;
}

ipu_status ipu_pass_patterns(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    ipu_model *model = compilation->model;
    ipu_graph *graph = model->main;
    if (model->is_explicit) {
        return IPU_OK; /* where even an Identity matters: it is a copy that may be overwritten */
    }
    for (ipu_pattern pattern = 0; pattern < IPU_PATTERN_COUNT; pattern++) {
        if (!patterns[pattern].rewrite) {
            continue;
        }
        for (size_t i = 0; i < graph->nodes.count; i++) {
            ipu_node *node = graph->nodes.items[i];
            if (!node->is_removed && ipu_pattern_applies(compilation, pattern, node)) {
                patterns[pattern].rewrite(compilation, scratch, node);
            }
        }
        ipu_graph_tidy(model, graph);
    }
    ipu_postpone_widening(graph, scratch);
    IPU_TRY(ipu_graph_sort(model, graph, error));
    return ipu_pass_prune(compilation, scratch, error);
}
