/* Chooses the nodes that clfuse runs. It has no list of operators: it asks the library what it accepts. */
#ifndef BINDINGS_ONNXRUNTIME_PARTITION_H
#define BINDINGS_ONNXRUNTIME_PARTITION_H

#include "settings.h"

void partition_claim(Pool *scratch, const Settings *settings, const OrtGraph *source,
                     OrtEpGraphSupportInfo *claims);

#endif
