#include "ipu_node/executors/pages.h"

#include <sys/mman.h>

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
    /* Dense memory is reserved, so that a size that the host cannot give fails here. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == IPU_PAGES_SPARSE ? MAP_NORESERVE : 0);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED) {
        ipu_exhausted();
    }
    *owned = (mapping){pages, size};
    madvise(pages, size, use == IPU_PAGES_DENSE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return pages;
}

void ipu_pages_discard(char *pages, int64_t bytes) {
    madvise(pages, (size_t)bytes, MADV_DONTNEED);
}
