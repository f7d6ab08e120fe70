/* Makes a clfuse model of some of ONNX Runtime's nodes, by writing them as an ONNX file in memory. */
#ifndef BINDINGS_ONNXRUNTIME_MODEL_H
#define BINDINGS_ONNXRUNTIME_MODEL_H

#include "graph.h"

/* The model belongs to `owner`. If that is not `scratch`, the weights are copied there too, so that the model
 * may outlive the graph. */
clf_model *part_load(Pool *owner, Pool *scratch, Part part);

/* Binds dense memory, or with NULL only a shape, to one of the model's inputs. */
void part_bind(const clf_model *model, clf_runner *runner, int32_t input, int32_t rank, const int64_t *shape,
               const void *data);

#endif
