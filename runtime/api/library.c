/* The public functions that need no handle. */
#include "graph_json/tensor.h"
#include "runtime/include/clfuse.h"

_Static_assert((int)STATUS_INTERNAL == (int)CLF_INTERNAL && (int)BOOL == (int)CLF_BOOL,
               "public numbers are internal ones");

const char *clf_version(void) {
    return CLF_VERSION;
}

const char *clf_last_error(void) {
    return last_error();
}
