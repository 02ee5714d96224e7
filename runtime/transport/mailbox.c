#include "runtime/transport/mailbox.h"

#include "runtime/base/number.h"

void ipu_mailbox_init(ipu_mailbox *mailbox, ipu_doorbell *bell) {
    *mailbox = (ipu_mailbox){.bell = bell};
    pthread_mutex_init(&mailbox->lock, NULL);
}

void ipu_mailbox_destroy(ipu_mailbox *mailbox) {
    ipu_packet_discard_all(&mailbox->packets);
    pthread_mutex_destroy(&mailbox->lock);
}

void ipu_mailbox_post(ipu_mailbox *mailbox, ipu_packet *packet) {
    pthread_mutex_lock(&mailbox->lock);
    ipu_packet_push(&mailbox->packets, packet);
    mailbox->has_packets = true;
    pthread_mutex_unlock(&mailbox->lock);
    ipu_doorbell_ring(mailbox->bell);
}

static bool wait_for_packets(ipu_mailbox *mailbox, double wait_seconds) {
    double start = ipu_now_seconds();
    double waited = 0;
    while (waited < wait_seconds && !mailbox->has_packets) {
        ipu_doorbell_wait(mailbox->bell,
                          waited < IPU_STAY_AWAKE_SECONDS ? 0 : wait_seconds - waited);
        waited = ipu_now_seconds() - start;
    }
    return mailbox->has_packets;
}

ipu_packet *ipu_mailbox_take(ipu_mailbox *mailbox, double wait_seconds) {
    if (!mailbox->has_packets && (wait_seconds <= 0 || !wait_for_packets(mailbox, wait_seconds))) {
        return NULL;
    }
    pthread_mutex_lock(&mailbox->lock);
    ipu_packet *packet = ipu_packet_pop(&mailbox->packets);
    mailbox->has_packets = mailbox->packets.first != NULL;
    pthread_mutex_unlock(&mailbox->lock);
    return packet;
}
