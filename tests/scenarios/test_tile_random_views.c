/* Random chains of views, mappings, clones and copies, against plain arrays. Every stored element
 * has a number, in the order of storage, and a model tensor lists the numbers of its elements.
 * IPUEMU_TEST_SEEDS asks for more seeds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/tile_rig.h"

enum {
    IPUS = 3,
    TILES = 4,
    SEEDS = 10,
    ACTIONS = 150,
    RANK = 4,
    MOST = 256, /* elements in a tensor */
    POOL = 12,
    STORED = 8192
};

typedef struct model {
    ipu_tile_tensor *real;
    ipu_shape shape;
    int count;
    int elements[MOST];
} model;

typedef struct world {
    tile_rig rig;
    uint64_t seed;
    model pool[POOL];
    int stored;
    int variable_count;
    int variable[STORED];
    int tile[STORED];
    int32_t value[STORED]; /* once the program so far has run */
    int32_t expected[ACTIONS * MOST];
    int expected_count;
    ipu_tile_tensor *snapshots[ACTIONS];
    size_t snapshot_count;
} world;

static int below(world *w, int64_t limit) {
    return (int)test_random_between(&w->seed, 0, limit - 1);
}

static int product(const ipu_shape *shape, int begin, int end) {
    int count = 1;
    for (int d = begin; d < end; d++) {
        count *= (int)shape->dims[d];
    }
    return count;
}

static ipu_shape random_shape_of(world *w, int count) {
    ipu_shape shape = {1 + below(w, RANK)};
    for (int d = 0; d < shape.rank; d++) {
        int size = d == shape.rank - 1 ? count : 1 + below(w, 6);
        while (count % size != 0) {
            size--;
        }
        shape.dims[d] = size;
        count /= size;
    }
    return shape;
}

static int add_element(world *w, int tile, int32_t value) {
    w->variable[w->stored] = w->variable_count;
    w->tile[w->stored] = tile;
    w->value[w->stored] = value;
    return w->stored++;
}

static model new_variable(world *w, int count) {
    model m = {.shape = random_shape_of(w, count), .count = count};
    int tile = below(w, IPUS * TILES);
    for (int i = 0; i < count; i++) {
        m.elements[i] = add_element(w, tile, w->stored + 1);
    }
    m.real =
        ipu_tile_variable_with(w->rig.graph, "v", IPU_INT32, m.shape, &w->value[m.elements[0]]);
    ipu_tile_map(w->rig.graph, m.real, tile);
    w->variable_count++;
    return m;
}

static model sliced(const model *m, int dim, int begin, int end) {
    model out = {ipu_tile_slice(m->real, dim, begin, end), m->shape};
    out.shape.dims[dim] = end - begin;
    int inner = product(&m->shape, dim + 1, m->shape.rank);
    for (int i = 0; i < m->count; i++) {
        int along = i / inner % (int)m->shape.dims[dim];
        if (along >= begin && along < end) {
            out.elements[out.count++] = m->elements[i];
        }
    }
    return out;
}

static model indexed(const model *m, int index) {
    model out = sliced(m, 0, index, index + 1);
    out.real = ipu_tile_index(m->real, index);
    memmove(out.shape.dims, out.shape.dims + 1, --out.shape.rank * sizeof(int64_t));
    return out;
}

static model reshaped(const model *m, ipu_shape shape) {
    model out = *m;
    out.real = shape.rank == 1 ? ipu_tile_flatten(m->real) : ipu_tile_reshape(m->real, shape);
    out.shape = shape;
    return out;
}

static model shuffled(world *w, const model *m) {
    int rank = m->shape.rank;
    int order[RANK] = {0};
    for (int d = 0; d < rank; d++) {
        int other = below(w, d + 1);
        order[d] = order[other];
        order[other] = d;
    }
    model out = {ipu_tile_dim_shuffle(m->real, order, rank), m->shape, m->count};
    for (int d = 0; d < rank; d++) {
        out.shape.dims[d] = m->shape.dims[order[d]];
    }
    for (int i = 0; i < out.count; i++) {
        int source = 0;
        for (int d = 0; d < rank; d++) {
            int along = i / product(&out.shape, d + 1, rank) % (int)out.shape.dims[d];
            source += along * product(&m->shape, order[d] + 1, rank);
        }
        out.elements[i] = m->elements[source];
    }
    return out;
}

static model joined(const model *a, const model *b, int dim) {
    model out = {ipu_tile_concat(IPU_TENSORS(a->real, b->real), dim), a->shape};
    out.shape.dims[dim] += b->shape.dims[dim];
    int rows = product(&a->shape, 0, dim);
    for (int row = 0; row < rows; row++) {
        for (int part = 0; part < 2; part++) {
            const model *m = part ? b : a;
            for (int i = 0; i < m->count / rows; i++) {
                out.elements[out.count++] = m->elements[row * (m->count / rows) + i];
            }
        }
    }
    return out;
}

/* Some `count` elements of a tensor of the pool, or of a new variable. */
static model any_of_size(world *w, int count) {
    const model *other = &w->pool[below(w, POOL)];
    if (other->count < count) {
        return new_variable(w, count);
    }
    model flat = reshaped(other, IPU_SHAPE(other->count));
    int begin = below(w, other->count - count + 1);
    return sliced(&flat, 0, begin, begin + count);
}

static int occurrences(const model *m, int element) {
    int count = 0;
    for (int i = 0; i < m->count; i++) {
        count += m->elements[i] == element;
    }
    return count;
}

static bool has_aliases(const model *m) {
    for (int i = 0; i < m->count; i++) {
        if (occurrences(m, m->elements[i]) > 1) {
            return true;
        }
    }
    return false;
}

static model copied_to_ipu(world *w, const model *m, int ipu, ipu_clone_method method) {
    model out = *m;
    out.real = ipu_program_copy_to_ipu(w->rig.main, m->real, ipu, "clone", method);
    bool gathers = method == IPU_CLONE_GATHER_TILES_AND_PRESERVE_ALIASES;
    if (method == IPU_CLONE_NEW_ORDER ||
        (method == IPU_CLONE_PRESERVE_ORDER_UNLESS_ALIASES && has_aliases(m))) {
        for (int i = 0; i < m->count; i++) {
            int old = m->elements[i];
            out.elements[i] = add_element(w, ipu * TILES + w->tile[old] % TILES, w->value[old]);
        }
    } else {
        for (int pass = 0, end = w->stored; pass < (gathers ? TILES : 1); pass++) {
            for (int old = 0; old < end; old++) {
                if ((gathers && w->tile[old] % TILES != pass) || occurrences(m, old) == 0) {
                    continue;
                }
                int element = add_element(w, ipu * TILES + w->tile[old] % TILES, w->value[old]);
                for (int i = 0; i < m->count; i++) {
                    out.elements[i] = m->elements[i] == old ? element : out.elements[i];
                }
            }
        }
    }
    w->variable_count++;
    return out;
}

static model random_view(world *w, const model *m) {
    int dim = below(w, m->shape.rank);
    int size = (int)m->shape.dims[dim];
    int begin = below(w, size);
    switch (below(w, 8)) {
    case 0:
        return sliced(m, dim, begin / 2, size - below(w, size - begin));
    case 1:
        return m->shape.rank > 1 ? indexed(m, below(w, m->shape.dims[0])) : new_variable(w, 120);
    case 2:
        return reshaped(m, random_shape_of(w, m->count));
    case 3: {
        ipu_shape shape = m->shape;
        shape.dims[dim] = 1 + begin;
        model other = any_of_size(w, product(&shape, 0, shape.rank));
        other = reshaped(&other, shape);
        return m->count + other.count <= MOST ? joined(m, &other, dim) : other;
    }
    case 4: {
        if (3 * m->count > MOST) {
            return *m;
        }
        model out = joined(m, m, dim);
        out = joined(&out, m, dim);
        out.real = ipu_tile_broadcast(m->real, dim, 3);
        return out;
    }
    case 5:
        return copied_to_ipu(w, m, below(w, IPUS), (ipu_clone_method)below(w, 4));
    default:
        return shuffled(w, m);
    }
}

/* Through a virtual graph, in short ranges. The ranges of later tiles are assigned later. */
static void remap(world *w, const model *m) {
    int first = below(w, IPUS * TILES);
    int tiles = 1 + below(w, IPUS * TILES - first);
    static ipu_range ranges[IPUS * TILES][MOST];
    ipu_ranges lists[IPUS * TILES] = {0};
    for (int begin = 0, end; begin < m->count; begin = end) {
        int tile = below(w, tiles);
        end = begin + 1 + below(w, (m->count - begin + 3) / 4);
        ranges[tile][lists[tile].count++] = (ipu_range){begin, end};
        lists[tile].items = ranges[tile];
    }
    ipu_tile_set_mapping(ipu_tile_graph_virtual(w->rig.graph, first, first + tiles), m->real,
                         (ipu_range_lists){lists, tiles});
    for (int tile = 0; tile < tiles; tile++) {
        for (size_t k = 0; k < lists[tile].count; k++) {
            for (int64_t i = ranges[tile][k].begin; i < ranges[tile][k].end; i++) {
                w->tile[m->elements[i]] = first + tile;
            }
        }
    }
}

static void copy(world *w, const model *from, const model *to) {
    ipu_program_copy(w->rig.main, from->real, to->real);
    int32_t values[MOST] = {0};
    for (int i = 0; i < from->count; i++) {
        values[i] = w->value[from->elements[i]];
    }
    for (int i = 0; i < to->count; i++) {
        w->value[to->elements[i]] = values[i];
    }
}

/* Has the program keep the tensor's present values. */
static void snapshot(world *w, const model *m) {
    ipu_tile_tensor *kept = ipu_tile_variable(w->rig.graph, "kept", IPU_INT32, IPU_SHAPE(m->count));
    ipu_tile_map_in_grains(w->rig.graph, kept, 1 + below(w, 40), 0);
    ipu_program_copy(w->rig.main, m->real, kept);
    w->snapshots[w->snapshot_count++] = kept;
    for (int i = 0; i < m->count; i++) {
        w->expected[w->expected_count++] = w->value[m->elements[i]];
    }
}

static void check_mapping(const world *w, const model *m) {
    ipu_range_lists mapping = ipu_tile_get_mapping(w->rig.graph, m->real);
    int count = 0;
    for (size_t tile = 0; tile < mapping.count; tile++) {
        for (size_t k = 0; k < mapping.items[tile].count; k++) {
            const ipu_range *range = &mapping.items[tile].items[k];
            assert_true(k == 0 || range[-1].end < range->begin);
            for (int64_t i = range->begin; i < range->end; i++, count++) {
                assert_int_equal(w->tile[m->elements[i]], tile);
            }
        }
    }
    assert_int_equal(count, m->count);
}

/* There must be just as many regions as there are places where one has to start. */
static void check_regions(const world *w, const model *m, bool drop_aliases) {
    int uses[STORED] = {0};
    for (int i = 0; i < m->count; i++) {
        uses[m->elements[i]] = drop_aliases ? 1 : uses[m->elements[i]] + 1;
    }
    size_t starts = 0;
    for (int e = 0; e < w->stored; e++) {
        int before = e > 0 && w->variable[e - 1] == w->variable[e] ? uses[e - 1] : 0;
        starts += uses[e] > before ? uses[e] - before : 0;
    }
    ipu_range_lists regions = ipu_tile_contiguous_regions(m->real, NULL, drop_aliases);
    assert_int_equal(regions.count, starts);
    int latest_start = 0;
    for (size_t r = 0; r < regions.count; r++) {
        int start = m->elements[regions.items[r].items[0].begin];
        assert_true(start >= latest_start);
        int next = latest_start = start;
        for (size_t k = 0; k < regions.items[r].count; k++) {
            for (int64_t i = regions.items[r].items[k].begin; i < regions.items[r].items[k].end;
                 i++) {
                assert_int_equal(m->elements[i], next);
                assert_int_equal(w->variable[next], w->variable[start]);
                uses[next++]--;
            }
        }
    }
    assert_memory_equal(uses, (int[STORED]){0}, sizeof uses);
}

static void act(world *w) {
    model m = random_view(w, &w->pool[below(w, POOL)]);
    assert_ok(ipu_tile_graph_check(w->rig.graph, &test_error));
    ipu_shape shape = ipu_tile_shape(m.real);
    assert_int_equal(shape.rank, m.shape.rank);
    assert_memory_equal(shape.dims, m.shape.dims, shape.rank * sizeof(int64_t));
    assert_int_equal(ipu_tile_is_writeable(m.real), !has_aliases(&m));
    if (below(w, 3) == 0) {
        remap(w, &m);
    }
    if (below(w, 3) == 0 && !has_aliases(&m)) {
        model from = any_of_size(w, m.count);
        copy(w, &from, &m);
    }
    check_mapping(w, &w->pool[below(w, POOL)]);
    check_mapping(w, &m);
    check_regions(w, &m, false);
    check_regions(w, &m, true);
    snapshot(w, &m);
    w->pool[below(w, POOL)] = m;
}

static void run_seed(world *w) {
    w->rig = rig_open(IPUS, TILES);
    for (int i = 0; i < POOL; i++) {
        w->pool[i] = new_variable(w, 12 * (1 + below(w, 10)));
    }
    for (int i = 0; i < ACTIONS && w->stored + 2 * MOST <= STORED; i++) {
        act(w);
    }
    ipu_tile_expose(ipu_tile_concat(w->snapshots, w->snapshot_count, 0), "snapshots");
    assert_ok(rig_run(&w->rig));
    static int32_t actual[ACTIONS * MOST];
    size_t bytes = w->expected_count * sizeof(int32_t);
    assert_ok(ipu_engine_read(w->rig.engine, "snapshots", actual, bytes, &test_error));
    assert_memory_equal(actual, w->expected, bytes);
    rig_close(&w->rig);
}

static void random_chains_match_plain_arrays(void **state) {
    (void)state;
    static world w;
    const char *more = getenv("IPUEMU_TEST_SEEDS");
    for (long seed = 1; seed <= (more ? strtol(more, NULL, 10) : SEEDS); seed++) {
        printf("seed %ld\n", seed);
        memset(&w, 0, sizeof w);
        w.seed = (uint64_t)seed;
        run_seed(&w);
    }
}

SCENARIO_MAIN(cmocka_unit_test(random_chains_match_plain_arrays))
