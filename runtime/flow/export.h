/* Writes the bundle of a model that may run as a host program. */
#ifndef RUNTIME_FLOW_EXPORT_H
#define RUNTIME_FLOW_EXPORT_H

#include "runtime/bundle/write.h"

/* As bundle_write(), which it calls. */
void export_model(Arena *scratch, const Export *export);

#endif
