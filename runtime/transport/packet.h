/* Packets, which are what transports carry, with queues of them and a pool of large ones. */
#ifndef IPU_RUNTIME_TRANSPORT_PACKET_H
#define IPU_RUNTIME_TRANSPORT_PACKET_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tensors travel in chunks of this size, which stay in a core's cache from packing to sending. */
#define IPU_CHUNK_BYTES (256 << 10)

/* MPI counts bytes in an int. */
#define IPU_MAX_PACKET_BYTES ((size_t)INT32_MAX - 1024)

/* Negative kinds are a transport's own. It gives no meaning to anything else here. */
typedef struct ipu_envelope {
    int32_t kind;
    int32_t tag;
    int64_t epoch;
    int64_t number;
} ipu_envelope;

typedef struct ipu_packet {
    struct ipu_packet *next;
    struct ipu_packet_pool *pool; /* where it goes back to, or NULL */
    void *transfer;               /* for the transport that is moving it */
    int32_t peer;                 /* where it goes; once received, where it came from */
    size_t size;                  /* of the payload; may be lowered before sending */

    /* These two are adjacent, and are what crosses a wire. */
    ipu_envelope envelope;
    uint8_t payload[];
} ipu_packet;

/* A zeroed queue is empty. */
typedef struct ipu_packet_queue {
    ipu_packet *first;
    ipu_packet *last;
} ipu_packet_queue;

void ipu_packet_push(ipu_packet_queue *queue, ipu_packet *packet);
void ipu_packet_push_front(ipu_packet_queue *queue, ipu_packet *packet);
ipu_packet *ipu_packet_pop(ipu_packet_queue *queue); /* NULL if it is empty */
void ipu_packet_discard_all(ipu_packet_queue *queue);

/* Keeps chunk-sized packets for reuse, since malloc would map and fault in their pages each time.
 * Any thread may use it. */
typedef struct ipu_packet_pool {
    pthread_mutex_t lock;
    ipu_packet_queue spare;
    int spare_count;
} ipu_packet_pool;

void ipu_packet_pool_init(ipu_packet_pool *pool);
void ipu_packet_pool_destroy(ipu_packet_pool *pool);

/* NULL if the host is out of memory. */
ipu_packet *ipu_packet_create(ipu_packet_pool *pool, int32_t peer, ipu_envelope envelope,
                              size_t size);
void ipu_packet_destroy(ipu_packet *packet);

#endif
