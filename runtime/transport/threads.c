#include "runtime/transport/threads.h"

#include <stdlib.h>

#include "runtime/transport/mailbox.h"

typedef struct thread_end {
    ipu_transport transport;
    ipu_thread_hub *hub;
    ipu_doorbell bell;
    ipu_mailbox inbox;
} thread_end;

struct ipu_thread_hub {
    ipu_packet_pool pool;
    int32_t rank_count;
    thread_end ends[];
};

static void send_packet(ipu_transport *transport, ipu_packet *packet) {
    thread_end *to = &((thread_end *)transport)->hub->ends[packet->peer];
    packet->peer = transport->rank;
    ipu_mailbox_post(&to->inbox, packet);
}

static ipu_status receive_packet(ipu_transport *transport, double wait_seconds,
                                 ipu_packet **out_packet, ipu_error *error) {
    (void)error;
    *out_packet = ipu_mailbox_take(&((thread_end *)transport)->inbox, wait_seconds);
    return IPU_OK;
}

ipu_thread_hub *ipu_thread_hub_create(int32_t rank_count) {
    ipu_thread_hub *hub = malloc(sizeof *hub + (size_t)rank_count * sizeof(thread_end));
    if (!hub) {
        return NULL;
    }
    ipu_packet_pool_init(&hub->pool);
    hub->rank_count = rank_count;
    for (int32_t rank = 0; rank < rank_count; rank++) {
        thread_end *end = &hub->ends[rank];
        end->hub = hub;
        end->transport = (ipu_transport){
            .send = send_packet,
            .receive = receive_packet,
            .rank = rank,
            .rank_count = rank_count,
            .shares_memory = true,
            .pool = &hub->pool,
        };
        ipu_doorbell_init(&end->bell, false);
        ipu_mailbox_init(&end->inbox, &end->bell);
    }
    return hub;
}

void ipu_thread_hub_destroy(ipu_thread_hub *hub) {
    if (!hub) {
        return;
    }
    for (int32_t rank = 0; rank < hub->rank_count; rank++) {
        ipu_mailbox_destroy(&hub->ends[rank].inbox);
        ipu_doorbell_destroy(&hub->ends[rank].bell);
    }
    ipu_packet_pool_destroy(&hub->pool);
    free(hub);
}

ipu_transport *ipu_thread_hub_end(ipu_thread_hub *hub, int32_t rank) {
    return &hub->ends[rank].transport;
}
