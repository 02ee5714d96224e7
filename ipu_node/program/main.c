/* ipuemu-node: one IPU, for a host that runs another program. */
#include <stdio.h>

#include <ipuemu/node.h>

int main(void) {
    ipu_error error;
    ipu_status status = ipu_node_serve(&error);
    if (status != IPU_OK) {
        fprintf(stderr, "ipuemu-node: %s\n", error.message);
    }
    return (int)status;
}
