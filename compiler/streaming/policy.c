#include "compiler/streaming/policy.h"

#include <stdlib.h>
#include <string.h>

#include <ipuemu/compile.h>

#include "runtime/base/limits.h"
#include "runtime/base/text.h"

/* A scalar is not worth a transfer. */
enum {
    DEFAULT_LEAST_ELEMENTS = 2
};

#define UNNAMED (-1)

static const char *const kind_names[IPU_OFF_CHIP_KIND_COUNT] = {"weights", "optimizer", "gradients",
                                                                "activations", "state"};

static ipu_off_chip_kind find_kind(const char *name) {
    ipu_off_chip_kind kind = 0;
    while (kind < IPU_OFF_CHIP_KIND_COUNT && strcmp(name, kind_names[kind]) != 0) {
        kind++;
    }
    return kind;
}

static bool parse_route(const char *word, ipu_route *route) {
    if (strcmp(word, "preload") == 0) {
        route->arrival = IPU_ARRIVES_PRELOADED;
    } else if (strcmp(word, "on-demand") == 0) {
        route->arrival = IPU_ARRIVES_ON_DEMAND;
    } else if (strcmp(word, "store-late") == 0) {
        route->leaves_late = true;
    } else if (strcmp(word, "direct") == 0) {
        route->is_direct = true;
    } else {
        return false;
    }
    return true;
}

/* KIND, and then its fewest elements and the words of its route, each after a colon. */
static ipu_status parse_kind(char *entry, ipu_streaming_policy *policy, ipu_error *error) {
    const char *name = strsep(&entry, ":");
    ipu_off_chip_kind kind = find_kind(name);
    if (kind == IPU_OFF_CHIP_KIND_COUNT) {
        ipu_nearest nearest = {.wanted = name};
        for (size_t i = 0; i < IPU_COUNT_OF(kind_names); i++) {
            ipu_nearest_offer(&nearest, kind_names[i]);
        }
        return ipu_fail(
            error, IPU_INVALID,
            "`off_chip` lists weights, optimizer, gradients, activations, state, +TENSOR and "
            "-TENSOR, not '%s'%s",
            name, ipu_nearest_hint(&nearest).text);
    }
    policy->least_elements[kind] = DEFAULT_LEAST_ELEMENTS;
    for (const char *word; (word = strsep(&entry, ":"));) {
        if (parse_route(word, &policy->routes[kind])) {
            continue;
        }
        char *end;
        policy->least_elements[kind] = strtoll(word, &end, 10);
        if (policy->least_elements[kind] < 1 || *end) {
            return ipu_fail(error, IPU_INVALID,
                            "in `off_chip`, %s may be followed by their fewest elements, which are "
                            "a number from 1, or by preload, on-demand, store-late or direct; not "
                            "by '%s'",
                            name, word);
        }
    }
    const ipu_route *route = &policy->routes[kind];
    if (policy->phases == 0 && (route->arrival == IPU_ARRIVES_PRELOADED || route->leaves_late)) {
        return ipu_fail(error, IPU_INVALID, "in `off_chip`, preload and store-late need `phases`");
    }
    return IPU_OK;
}

ipu_status ipu_streaming_policy_parse(ipu_arena *arena, const char *off_chip, int phases,
                                      ipu_streaming_policy *out_policy, ipu_error *error) {
    if (phases < IPU_PHASES_AUTO || phases > IPU_MAX_PHASES) {
        return ipu_fail(error, IPU_INVALID, "`phases` is automatic or from 1 to %d, not %d",
                        IPU_MAX_PHASES, phases);
    }
    bool has_list = off_chip && *off_chip && strcmp(off_chip, "none") != 0;
    *out_policy = (ipu_streaming_policy){has_list || phases != 0, phases};
    out_policy->least_elements[IPU_OFF_CHIP_WEIGHTS] = phases != 0 ? DEFAULT_LEAST_ELEMENTS : 0;
    int64_t *least = out_policy->least_elements;
    least[IPU_OFF_CHIP_GRADIENTS] = UNNAMED;
    for (char *rest = has_list ? ipu_arena_string(arena, off_chip) : NULL; rest;) {
        char *entry = strsep(&rest, ",");
        if (*entry == '-' && find_kind(entry + 1) != IPU_OFF_CHIP_KIND_COUNT) {
            out_policy->least_elements[find_kind(entry + 1)] = 0;
        } else if (*entry == '-' || *entry == '+') {
            ipu_vec_push(arena, &out_policy->exceptions,
                         (ipu_tensor_location){entry + 1, *entry == '+'});
        } else {
            IPU_TRY(parse_kind(entry, out_policy, error));
        }
    }
    /* Every micro-batch adds to them, so they leave only a chip that streams its weights anyway. */
    if (least[IPU_OFF_CHIP_GRADIENTS] == UNNAMED) {
        least[IPU_OFF_CHIP_GRADIENTS] =
            least[IPU_OFF_CHIP_WEIGHTS] ? least[IPU_OFF_CHIP_OPTIMIZER] : 0;
    }
    return IPU_OK;
}

static ipu_off_chip_kind kind_of(ipu_contents holds) {
    switch (holds) {
    case IPU_HOLDS_WEIGHTS:
        return IPU_OFF_CHIP_WEIGHTS;
    case IPU_HOLDS_OPTIMIZER:
        return IPU_OFF_CHIP_OPTIMIZER;
    case IPU_HOLDS_GRADIENTS:
        return IPU_OFF_CHIP_GRADIENTS;
    case IPU_HOLDS_ACTIVATIONS:
        return IPU_OFF_CHIP_ACTIVATIONS;
    case IPU_HOLDS_STATE:
        return IPU_OFF_CHIP_STATE;
    case IPU_HOLDS_HYPERPARAMETER:
    case IPU_HOLDS_REPLICA:
    case IPU_CONTENTS_COUNT:
        break;
    }
    return IPU_OFF_CHIP_KIND_COUNT;
}

bool ipu_goes_off_chip(const ipu_streaming_policy *policy, ipu_contents holds, const char *name,
                       int64_t count) {
    ipu_off_chip_kind kind = kind_of(holds);
    if (kind == IPU_OFF_CHIP_KIND_COUNT) {
        return false;
    }
    IPU_FOR_EACH (exception, &policy->exceptions) {
        if (strcmp(exception->name, name) == 0) {
            return exception->is_off_chip;
        }
    }
    return policy->least_elements[kind] > 0 && count >= policy->least_elements[kind];
}

ipu_route ipu_route_of(const ipu_streaming_policy *policy, ipu_contents holds) {
    ipu_off_chip_kind kind = kind_of(holds);
    return kind == IPU_OFF_CHIP_KIND_COUNT ? (ipu_route){0} : policy->routes[kind];
}
