/* One rank's end of a transport. Rank 0 is the host, and rank k is IPU k - 1.
 *
 * Packets from one rank to another arrive in order. One thread at a time uses an end. */
#ifndef IPU_RUNTIME_TRANSPORT_TRANSPORT_H
#define IPU_RUNTIME_TRANSPORT_TRANSPORT_H

#include "runtime/base/error.h"
#include "runtime/transport/packet.h"

#define IPU_HOST_RANK 0
#define IPU_DEFAULT_TIMEOUT_SECONDS 60.0

typedef struct ipu_transport ipu_transport;

struct ipu_transport {
    /* Takes the packet, and returns without waiting for anyone. Senders bound what they have in
     * flight. */
    void (*send)(ipu_transport *transport, ipu_packet *packet);

    /* The next packet from anyone, or NULL if none comes within `wait_seconds`, most of which are
     * spent asleep. It fails only on the host, when a rank is lost, and then for good. */
    ipu_status (*receive)(ipu_transport *transport, double wait_seconds, ipu_packet **out_packet,
                          ipu_error *error);

    int32_t rank;
    int32_t rank_count;
    bool shares_memory; /* a pointer means the same on every rank */
    ipu_packet_pool *pool;

    /* For each rank, whether it runs on the same processors as this one. NULL if all do. */
    const bool *shares_cores;

    /* The host's to set: for how long a rank may give no sign of life. */
    double timeout_seconds;
};

#endif
