/* CLBlast, opened at run time. */
#ifndef RUNTIME_EXEC_CLBLAST_H
#define RUNTIME_EXEC_CLBLAST_H

#include "runtime/device/driver.h"

/* The environment variable CLFUSE_CLBLAST_LIBRARY names a library to take in place of the system's. */
bool clblast_is_available(void);

/* result = left * right, all row-major. Offsets and strides count elements. */
typedef struct GemmShape {
    int64_t rows, columns, depth;
    int64_t left_offset, left_stride, right_offset, right_stride;
} GemmShape;

/* Has CLBlast keep its compiled kernels, and with them their contexts, no longer than some such arena lives.
 */
void clblast_hold(Arena *arena);

/* Of the work space that a product needs; perhaps 0. */
int64_t clblast_scratch_bytes(cl_command_queue queue, const GemmShape *shape);

/* `operands` are the left, the right and the result. It may take several kernels; `event` is the last one's.
 */
void clblast_gemm(cl_command_queue queue, const GemmShape *shape, const cl_mem *operands, cl_mem scratch,
                  cl_event *event);

#endif
