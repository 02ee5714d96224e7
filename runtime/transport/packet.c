#include "runtime/transport/packet.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    SMALLEST_POOLED_BYTES = 32 << 10,
    SLOT_BYTES = IPU_CHUNK_BYTES + 256, /* a chunk and all its headers */
    HUGE_PAGE_BYTES = 2 << 20,
    POOL_BYTES = 16 * HUGE_PAGE_BYTES
};

_Static_assert(offsetof(ipu_packet, payload) ==
                   offsetof(ipu_packet, envelope) + sizeof(ipu_envelope),
               "the payload follows the envelope");

void ipu_packet_push(ipu_packet_queue *queue, ipu_packet *packet) {
    packet->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = packet;
    queue->last = packet;
}

void ipu_packet_push_front(ipu_packet_queue *queue, ipu_packet *packet) {
    if (!queue->first) {
        queue->last = packet;
    }
    packet->next = queue->first;
    queue->first = packet;
}

ipu_packet *ipu_packet_pop(ipu_packet_queue *queue) {
    ipu_packet *packet = queue->first;
    if (packet) {
        queue->first = packet->next;
    }
    return packet;
}

void ipu_packet_discard_all(ipu_packet_queue *queue) {
    while (queue->first) {
        ipu_packet_destroy(ipu_packet_pop(queue));
    }
}

void ipu_packet_pool_init(ipu_packet_pool *pool) {
    *pool = (ipu_packet_pool){0};
    pthread_mutex_init(&pool->lock, NULL);
}

void ipu_packet_pool_destroy(ipu_packet_pool *pool) {
    free(pool->memory);
    pthread_mutex_destroy(&pool->lock);
}

static ipu_packet *take_slot(ipu_packet_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    if (!pool->memory && (pool->memory = aligned_alloc(HUGE_PAGE_BYTES, POOL_BYTES))) {
        madvise(pool->memory, POOL_BYTES, MADV_HUGEPAGE);
    }
    ipu_packet *packet = ipu_packet_pop(&pool->spare);
    if (!packet && pool->memory && pool->used_bytes + SLOT_BYTES <= POOL_BYTES) {
        packet = (ipu_packet *)(pool->memory + pool->used_bytes);
        pool->used_bytes += SLOT_BYTES;
    }
    pthread_mutex_unlock(&pool->lock);
    return packet;
}

ipu_packet *ipu_packet_create(ipu_packet_pool *pool, int32_t peer, ipu_envelope envelope,
                              size_t size) {
    bool suits_slot = size >= SMALLEST_POOLED_BYTES && size <= SLOT_BYTES - sizeof(ipu_packet);
    ipu_packet *slot = suits_slot ? take_slot(pool) : NULL;
    ipu_packet *packet = slot ? slot : malloc(sizeof *packet + size);
    if (packet) {
        *packet = (ipu_packet){
            .pool = slot ? pool : NULL, .peer = peer, .size = size, .envelope = envelope};
    }
    return packet;
}

void ipu_packet_destroy(ipu_packet *packet) {
    ipu_packet_pool *pool = packet ? packet->pool : NULL;
    if (!pool) {
        free(packet);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    ipu_packet_push_front(&pool->spare, packet); /* the latest is the warmest */
    pthread_mutex_unlock(&pool->lock);
}
