#include "ipu_node/executors/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/kernels/parallel.h"

/* C libraries before glibc 2.35 lack the name. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* For less than this, the faults cost no more than the call. */
#define PROVIDED_PIECE_BYTES (256 << 10)

typedef struct mapping {
    void *pages;
    size_t bytes;
} mapping;

static void unmap(void *object) {
    const mapping *owned = object;
    if (owned->bytes > 0) {
        munmap(owned->pages, owned->bytes);
    }
}

char *ipu_pages_map(ipu_arena *arena, int64_t bytes, ipu_page_use use) {
    mapping *owned = IPU_NEW(arena, mapping);
    ipu_arena_defer(arena, unmap, owned);
    size_t size = bytes > 0 ? (size_t)bytes : 1;
    /* Memory that will all be used is reserved, so that a size that the host cannot give fails
     * here. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == IPU_PAGES_SPARSE ? MAP_NORESERVE : 0);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED) {
        ipu_exhausted();
    }
    *owned = (mapping){pages, size};
    madvise(pages, size, use == IPU_PAGES_DENSE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return pages;
}

/* Where the system lacks the advice, the pages still come by faults. */
static void provide_pieces(void *pages, int64_t begin, int64_t end, int thread) {
    (void)thread;
    madvise((char *)pages + begin * PROVIDED_PIECE_BYTES,
            (size_t)((end - begin) * PROVIDED_PIECE_BYTES), MADV_POPULATE_WRITE);
}

void ipu_pages_provide(char *data, int64_t bytes, int threads) {
    char *pages = data - (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes >= PROVIDED_PIECE_BYTES) {
        ipu_parallel_for(threads, bytes / PROVIDED_PIECE_BYTES, PROVIDED_PIECE_BYTES,
                         provide_pieces, pages);
    }
}

void ipu_pages_discard(char *pages, int64_t bytes) {
    madvise(pages, (size_t)bytes, MADV_DONTNEED);
}
