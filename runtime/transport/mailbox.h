/* A queue of packets that any thread may post to, and one thread takes from. */
#ifndef IPU_RUNTIME_TRANSPORT_MAILBOX_H
#define IPU_RUNTIME_TRANSPORT_MAILBOX_H

#include "runtime/base/doorbell.h"
#include "runtime/transport/packet.h"

typedef struct ipu_mailbox {
    pthread_mutex_t lock;
    ipu_packet_queue packets;
    atomic_bool has_packets; /* so that looking into an empty box takes no lock */
    ipu_doorbell *bell;
} ipu_mailbox;

/* Each post rings `bell`, which is the taker's. */
void ipu_mailbox_init(ipu_mailbox *mailbox, ipu_doorbell *bell);
void ipu_mailbox_destroy(ipu_mailbox *mailbox);

void ipu_mailbox_post(ipu_mailbox *mailbox, ipu_packet *packet);

/* NULL if nothing comes within `wait_seconds`. */
ipu_packet *ipu_mailbox_take(ipu_mailbox *mailbox, double wait_seconds);

#endif
