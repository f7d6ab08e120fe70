/* The memory that runs work in: temporaries, inputs and outputs. Executions that never run at once share one.
 * Each buffer grows to the largest request, and is never made again for a smaller one. */
#ifndef RUNTIME_EXEC_WORKSPACE_H
#define RUNTIME_EXEC_WORKSPACE_H

#include "graph_json/tensor.h"
#include "runtime/exec/command_log.h"
#include "runtime/program/context.h"

typedef struct Mapping {
    cl_command_queue queue;
    cl_mem buffer;
    void *address; /* NULL unless it is mapped. */
} Mapping;

typedef struct Allocation {
    clf_context *context;
    Arena device, host; /* They own the buffer with its images, and the staging memory. */
    Arena outgrown;     /* Earlier staging memory, which the caller may have bound to an input of this run. */

    cl_mem buffer; /* NULL until it is first needed. */
    int64_t bytes;
    uint64_t version; /* Counts the buffers that it has had, since a new one may get an old one's address. */
    cl_mem images[2]; /* Over the whole buffer: of floats, and of halves. */

    void *staging;
    int64_t staging_bytes;
    bool stages_in_place; /* The buffer lies in the staging memory, so that the two are one copy. */

    bool grows_ahead; /* It takes more than is asked, since each request is a little larger than the last. */

    bool is_mappable; /* The driver puts the buffer where the host can read it with no copy. */
    Mapping *mapping; /* Of such a buffer. While it is mapped, it is the staging memory. */
} Allocation;

/* An empty one, which the arena owns. */
Allocation *allocation_create(Arena *arena, clf_context *context);

/* Makes the buffer at least this large. Growing it loses its contents, and nothing may be using it then. */
void allocation_reserve(Allocation *allocation, cl_mem_flags flags, int64_t bytes);

/* Each puts another buffer in place of its own: one that it takes a reference to; one that it does not, or
 * NULL; and a sub-buffer. */
void allocation_share(Allocation *allocation, cl_mem buffer, int64_t bytes);
void allocation_borrow(Allocation *allocation, cl_mem buffer, int64_t bytes);
void allocation_part(Allocation *allocation, const Allocation *whole, int64_t offset, int64_t bytes);

cl_mem allocation_image(Allocation *allocation, cl_mem_flags flags, DType dtype);

/* Dense host memory of at least this size, for a tensor with strides or an output that is the runner's own.
 */
void *allocation_staging(Allocation *allocation, int64_t bytes);

/* Each only enqueues. The first is for a mappable buffer, and gives the command's event. The second does
 * nothing unless the buffer is mapped, and must come before any kernel that uses it. */
cl_event allocation_map(Allocation *allocation, cl_command_queue queue, int64_t bytes, CommandLog *commands);
void allocation_unmap(Allocation *allocation, cl_command_queue queue, CommandLog *commands);

/* Frees the staging memory that has been outgrown. Call it when no command is in flight. */
void allocation_settle(Allocation *allocation);

typedef enum WorkspaceArea { AREA_INPUTS, AREA_OUTPUTS, AREA_TEMPORARIES, AREA_COUNT } WorkspaceArea;

typedef struct Workspace Workspace;
Workspace *workspace_create(Arena *arena, clf_context *context, bool grows_ahead);
Allocation *workspace_allocation(Workspace *workspace, WorkspaceArea area, int index);

#endif
