/* The commands that turn a bundle's source into an FPGA's binary. */
#ifndef RUNTIME_BUNDLE_BOARDS_H
#define RUNTIME_BUNDLE_BOARDS_H

#include "base/file_set.h"
#include "runtime/program/programs.h"

/* Writes the scripts that build these kernels with Intel's and AMD's FPGA tools, or with NULL removes them.
 */
void bundle_write_board_scripts(FileSet *files, const char *folder, const KernelSource *kernels, int count);

#endif
