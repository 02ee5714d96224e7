#include "runtime/transport/packet.h"

#include <stdlib.h>

enum {
    SMALLEST_POOLED_BYTES = 32 << 10,
    POOLED_BYTES = IPU_CHUNK_BYTES + 256, /* a chunk and its headers */
    MAX_SPARE_PACKETS = 128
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
    while (pool->spare.first) {
        free(ipu_packet_pop(&pool->spare));
    }
    pthread_mutex_destroy(&pool->lock);
}

static ipu_packet *take_spare(ipu_packet_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    ipu_packet *packet = ipu_packet_pop(&pool->spare);
    pool->spare_count -= packet != NULL;
    pthread_mutex_unlock(&pool->lock);
    return packet;
}

static bool keep_spare(ipu_packet_pool *pool, ipu_packet *packet) {
    pthread_mutex_lock(&pool->lock);
    bool has_room = pool->spare_count < MAX_SPARE_PACKETS;
    if (has_room) {
        ipu_packet_push_front(&pool->spare, packet); /* the latest is the warmest */
        pool->spare_count++;
    }
    pthread_mutex_unlock(&pool->lock);
    return has_room;
}

ipu_packet *ipu_packet_create(ipu_packet_pool *pool, int32_t peer, ipu_envelope envelope,
                              size_t size) {
    bool is_pooled = size >= SMALLEST_POOLED_BYTES && size <= POOLED_BYTES;
    ipu_packet *packet = is_pooled ? take_spare(pool) : NULL;
    if (!packet) {
        packet = malloc(sizeof *packet + (is_pooled ? POOLED_BYTES : size));
    }
    if (packet) {
        *packet = (ipu_packet){
            .pool = is_pooled ? pool : NULL, .peer = peer, .size = size, .envelope = envelope};
    }
    return packet;
}

void ipu_packet_destroy(ipu_packet *packet) {
    if (packet && !(packet->pool && keep_spare(packet->pool, packet))) {
        free(packet);
    }
}
