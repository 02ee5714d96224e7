/* Changing bytes at random nearly always breaks a protobuf message's lengths, so that the fuzzer
 * would test little but the parser. This changes a field, and writes the message again. */
#include <assert.h>
#include <string.h>

#include <ipuemu/operators.h>

#include "compiler/onnx/wire.h"
#include "runtime/base/number.h"
#include "runtime/base/vec.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test.h"

enum {
    DEEPEST_MESSAGE = 24,
    GROWTH_BYTES = 16
};

typedef IPU_VEC(uint8_t) writer;

typedef struct site {
    ipu_wire_field field;
    const ProtobufCFieldDescriptor *known; /* or NULL */
    ipu_bytes whole;                       /* with the tag and the length */
    const struct site *parent;
} site;

typedef struct mutator {
    ipu_arena *arena;
    uint64_t random;
    IPU_VEC(const site *) sites;
} mutator;

static size_t below(mutator *m, size_t bound) {
    assert(bound > 0);
    return (size_t)(test_random(&m->random) % bound);
}

static void put(mutator *m, writer *out, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ipu_vec_push(m->arena, out, ((const uint8_t *)bytes)[i]);
    }
}

static void put_varint(mutator *m, writer *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        ipu_vec_push(m->arena, out, (uint8_t)(value | 0x80));
    }
    ipu_vec_push(m->arena, out, (uint8_t)value);
}

static ipu_bytes written(writer out) {
    return (ipu_bytes){out.items, out.count};
}

static ipu_bytes with_payload(mutator *m, const ipu_wire_field *field, ipu_bytes payload) {
    writer out = {0};
    put_varint(m, &out, (uint64_t)field->number << 3 | field->type);
    if (field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        put_varint(m, &out, payload.size);
    }
    put(m, &out, payload.data, payload.size);
    return written(out);
}

static ipu_bytes splice(mutator *m, ipu_bytes whole, ipu_bytes part, ipu_bytes replacement) {
    size_t before = (size_t)(part.data - whole.data);
    writer out = {0};
    put(m, &out, whole.data, before);
    put(m, &out, replacement.data, replacement.size);
    put(m, &out, part.data + part.size, whole.size - before - part.size);
    return written(out);
}

static void find_sites(mutator *m, const ProtobufCMessageDescriptor *descriptor, ipu_bytes rest,
                       const site *parent, int depth) {
    ipu_wire_field field;
    for (const uint8_t *begin = rest.data; ipu_wire_take_field(&rest, &field); begin = rest.data) {
        site *found = IPU_NEW(m->arena, site);
        *found = (site){field,
                        protobuf_c_message_descriptor_get_field(descriptor, field.number),
                        {begin, (size_t)(rest.data - begin)},
                        parent};
        ipu_vec_push(m->arena, &m->sites, found);
        if (found->known && found->known->type == PROTOBUF_C_TYPE_MESSAGE &&
            depth < DEEPEST_MESSAGE) {
            find_sites(m, found->known->descriptor, field.payload, found, depth + 1);
        }
    }
}

/* Faults gather at small numbers, near the right one, and around powers of two. */
static uint64_t other_number(mutator *m, uint64_t number) {
    uint64_t nudge = below(m, 5) - 2;
    switch (below(m, 6)) {
    case 0:
        return number + nudge;
    case 1:
        return below(m, 2) ? number * 2 : number / 2;
    case 2:
        return below(m, 24) - 4;
    case 3:
        return (UINT64_C(1) << below(m, 64)) + nudge;
    case 4:
        return (UINT64_C(1) << 63) - below(m, 2);
    default:
        return nudge - (UINT64_C(1) << below(m, 64));
    }
}

/* For one varint, or a packed list of them. */
static ipu_bytes change_varint(mutator *m, ipu_bytes payload) {
    size_t chosen = below(m, payload.size);
    ipu_bytes rest = payload;
    uint64_t number;
    for (const uint8_t *begin = rest.data; ipu_wire_take_varint(&rest, &number);
         begin = rest.data) {
        if (rest.data > payload.data + chosen) {
            writer out = {0};
            put_varint(m, &out, other_number(m, number));
            return splice(m, payload, (ipu_bytes){begin, (size_t)(rest.data - begin)},
                          written(out));
        }
    }
    return payload;
}

/* For a tensor's elements, which as int64 are mostly sizes, axes and indices. */
static ipu_bytes change_word(mutator *m, ipu_bytes payload) {
    uint64_t word;
    ipu_bytes part = {payload.data + below(m, payload.size / sizeof word) * sizeof word,
                      sizeof word};
    memcpy(&word, part.data, sizeof word);
    word = other_number(m, word);
    return splice(m, payload, part, (ipu_bytes){(const uint8_t *)&word, sizeof word});
}

static ipu_bytes change_bytes(mutator *m, const ipu_wire_field *field) {
    size_t size = field->payload.size;
    bool may_resize = field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    size_t capacity = size + (may_resize ? GROWTH_BYTES : 0);
    uint8_t *bytes = memcpy(ipu_arena_alloc(m->arena, capacity, 1), field->payload.data, size);
    size_t new_size = LLVMFuzzerMutate(bytes, size, capacity);
    return (ipu_bytes){bytes, may_resize ? new_size : size};
}

static ipu_bytes any_operator(mutator *m) {
    size_t count = 1;
    while (ipu_operator_name(count)) {
        count++;
    }
    const char *name = ipu_operator_name(below(m, count));
    return (ipu_bytes){(const uint8_t *)name, strlen(name)};
}

/* That of a field of the same type, which rewires a graph or repeats a step elsewhere. */
static ipu_bytes borrowed_payload(mutator *m, const site *at) {
    size_t first = below(m, m->sites.count);
    for (size_t i = 0; i < m->sites.count; i++) {
        const site *other = m->sites.items[(first + i) % m->sites.count];
        if (other != at && other->known && other->field.type == at->field.type &&
            other->known->type == at->known->type &&
            other->known->descriptor == at->known->descriptor) {
            return other->field.payload;
        }
    }
    return at->field.payload;
}

static ipu_bytes other_payload(mutator *m, const site *at) {
    const ProtobufCFieldDescriptor *known = at->known;
    ipu_bytes payload = at->field.payload;
    if (known && strcmp(known->name, "op_type") == 0) {
        return any_operator(m);
    }
    bool is_whole =
        known && (known->type == PROTOBUF_C_TYPE_MESSAGE || known->type == PROTOBUF_C_TYPE_STRING);
    if (known && below(m, 8) < (is_whole ? 6U : 1U)) {
        return borrowed_payload(m, at);
    }
    bool is_packed = known && known->flags & PROTOBUF_C_FIELD_FLAG_PACKED && payload.size > 0;
    if (at->field.type == PROTOBUF_C_WIRE_TYPE_VARINT || (is_packed && below(m, 8) > 0)) {
        return change_varint(m, payload);
    }
    bool has_words = !is_whole && payload.size >= sizeof(uint64_t);
    return has_words && below(m, 4) > 0 ? change_word(m, payload) : change_bytes(m, &at->field);
}

static ipu_bytes other_field(mutator *m, const site *at) {
    bool is_required = at->known && at->known->label == PROTOBUF_C_LABEL_REQUIRED;
    size_t choice = below(m, 8);
    if (choice == 0 && !is_required) {
        return (ipu_bytes){0};
    }
    if (choice == 1 && !is_required) {
        return splice(m, at->whole, (ipu_bytes){at->whole.data, 0}, at->whole);
    }
    return with_payload(m, &at->field, other_payload(m, at));
}

ipu_bytes fuzz_mutate_message(ipu_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                              ipu_bytes message, uint64_t seed) {
    mutator m = {arena, seed};
    find_sites(&m, descriptor, message, NULL, 0);
    if (m.sites.count == 0) {
        return (ipu_bytes){0};
    }
    const site *at = m.sites.items[below(&m, m.sites.count)];
    ipu_bytes field = other_field(&m, at);
    for (; at->parent; at = at->parent) {
        const ipu_wire_field *outer = &at->parent->field;
        field = with_payload(&m, outer, splice(&m, outer->payload, at->whole, field));
    }
    return splice(&m, message, at->whole, field);
}
