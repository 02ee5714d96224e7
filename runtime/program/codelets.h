/* The codelets that this process has registered. */
#ifndef IPU_RUNTIME_PROGRAM_CODELETS_H
#define IPU_RUNTIME_PROGRAM_CODELETS_H

#include <ipuemu/codelet.h>

/* A codelet stays valid for the life of the process. */
ipu_status ipu_codelet_find(const char *name, const ipu_codelet **out_codelet, ipu_error *error);

#endif
