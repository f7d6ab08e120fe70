/* Reads a bundle from a folder or from memory. */
#ifndef RUNTIME_BUNDLE_READ_H
#define RUNTIME_BUNDLE_READ_H

#include "runtime/bundle/bundle.h"

/* Checks all but the kernels' code: that the files belong together, and that a run stays within the memory
 * that the host gives it. A NULL `source` is the file system. */
const Bundle *bundle_read(Arena *arena, const char *folder, const FileSource *source);

#endif
