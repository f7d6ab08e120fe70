/* A contraction that is left unfused, with its operands and its result in memory as matrices, so that the
 * CLBlast variant supports it. */
#ifndef FUSION_FUSE_PLAIN_GEMM_H
#define FUSION_FUSE_PLAIN_GEMM_H

#include "fusion/fuse/fusion.h"

/* Whether the options, or tuning, ask for that. */
bool wants_plain_gemm(const Fusion *fusion, Prim *contract);

void open_plain_gemm(Fusion *fusion, Prim *contract);

#endif
