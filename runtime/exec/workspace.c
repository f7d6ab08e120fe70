#include "runtime/exec/workspace.h"

#include "base/integers.h"

/* ---- On the device */

static void release_allocation(void *resource) {
    Allocation *allocation = resource;
    arena_release(&allocation->device);
    arena_release(&allocation->host);
    arena_release(&allocation->outgrown);
}

void allocation_settle(Allocation *allocation) {
    arena_release(&allocation->outgrown);
}

static void outgrow(Allocation *allocation, Arena *owner) {
    allocation_settle(allocation);
    allocation->outgrown = *owner;
    *owner = (Arena){0};
}

static void drop_staging(Allocation *allocation) {
    outgrow(allocation, &allocation->host);
    allocation->staging = NULL;
}

Allocation *allocation_create(Arena *arena, clf_context *context) {
    Allocation *allocation = NEW(arena, Allocation);
    allocation->context = context;
    arena_defer(arena, release_allocation, allocation);
    return allocation;
}

static cl_mem new_buffer(Arena *arena, const clf_context *context, cl_mem_flags flags, int64_t bytes,
                         void *host) {
    cl_int error;
    cl_mem buffer = cl.CreateBuffer(context->context, host ? flags | CL_MEM_USE_HOST_PTR : flags,
                                    (size_t)bytes, host, &error);
    check_cl(error, "allocate a buffer");
    return own_memory(arena, buffer);
}

static void unmap(void *resource) {
    const Mapping *mapping = resource;
    if (!mapping->address)
        return;
    cl.EnqueueUnmapMemObject(mapping->queue, mapping->buffer, mapping->address, 0, NULL, NULL);
    cl.Finish(mapping->queue);
}

/* The arena unmaps the buffer, if need be, before it releases it. */
static Mapping *new_mappable(Arena *arena, const clf_context *context, int64_t bytes) {
    Mapping *mapping = NEW(arena, Mapping);
    *mapping = (Mapping){context->queue, new_buffer(arena, context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL)};
    arena_defer(arena, unmap, mapping);
    return mapping;
}

static bool is_mapped(const Allocation *allocation) {
    return allocation->mapping && allocation->mapping->address;
}

static void drop_buffer(Allocation *allocation) {
    if (is_mapped(allocation))
        outgrow(allocation, &allocation->device);
    allocation->mapping = NULL;
    arena_release(&allocation->device);
    allocation->buffer = allocation->images[0] = allocation->images[1] = NULL;
    allocation->bytes = 0;
    allocation->version++;
}

void allocation_reserve(Allocation *allocation, cl_mem_flags flags, int64_t bytes) {
    enum { PAGE_BYTES = 4096, WORTH_TRIMMING = 1 << 20, MOST_AHEAD = 4 << 20 };
    if (bytes <= allocation->bytes)
        return;
    if (allocation->grows_ahead)
        bytes = max64(bytes, min64(round_up(bytes + min64(bytes, MOST_AHEAD), PAGE_BYTES),
                                   allocation->context->device->facts.allocation_bytes));
    bool frees_much = allocation->bytes >= WORTH_TRIMMING;
    drop_buffer(allocation);
    if (allocation->stages_in_place)
        drop_staging(allocation);
    if (frees_much)
        trim_heap();
    char *host = NULL;
    if (allocation->stages_in_place) {
        host = arena_alloc(&allocation->host, (size_t)bytes + PAGE_BYTES, 1);
        allocation->staging = host += PAGE_BYTES - (uintptr_t)host % PAGE_BYTES;
        allocation->staging_bytes = bytes;
    }
    if (allocation->is_mappable)
        allocation->mapping = new_mappable(&allocation->device, allocation->context, bytes);
    allocation->buffer = allocation->mapping
                             ? allocation->mapping->buffer
                             : new_buffer(&allocation->device, allocation->context, flags, bytes, host);
    allocation->bytes = bytes;
}

void allocation_share(Allocation *allocation, cl_mem buffer, int64_t bytes) {
    drop_buffer(allocation);
    check_cl(cl.RetainMemObject(buffer), "share a buffer");
    allocation->buffer = own_memory(&allocation->device, buffer);
    allocation->bytes = bytes;
}

void allocation_borrow(Allocation *allocation, cl_mem buffer, int64_t bytes) {
    drop_buffer(allocation);
    allocation->buffer = buffer;
    allocation->bytes = bytes;
}

void allocation_part(Allocation *allocation, const Allocation *whole, int64_t offset, int64_t bytes) {
    drop_buffer(allocation);
    cl_buffer_region region = {(size_t)offset, (size_t)bytes};
    cl_int error;
    cl_mem part = cl.CreateSubBuffer(whole->buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    check_cl(error, "make a sub-buffer");
    allocation->buffer = own_memory(&allocation->device, part);
    allocation->bytes = bytes;
}

cl_mem allocation_image(Allocation *allocation, cl_mem_flags flags, DType dtype) {
    cl_mem *image = &allocation->images[dtype == F16];
    if (*image)
        return *image;
    int64_t texels = allocation->bytes / (4 * (int64_t)dtype_size(dtype));
    cl_image_format format = {CL_RGBA, dtype == F16 ? CL_HALF_FLOAT : CL_FLOAT};
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER,
                                 .image_width =
                                     (size_t)min64(texels, allocation->context->device->facts.image_texels)};
    description.buffer = allocation->buffer;
    cl_int error;
    cl_mem made = cl.CreateImage(allocation->context->context, flags, &format, &description, NULL, &error);
    check_cl(error, "make an image");
    return *image = own_memory(&allocation->device, made);
}

/* ---- On the host */

static void *pinned_memory(Arena *arena, const clf_context *context, int64_t bytes) {
    Mapping *mapping = new_mappable(arena, context, bytes);
    CommandLog *commands = command_log_create(arena); /* It is not used again, so the arena may move. */
    cl_int error;
    mapping->address =
        cl.EnqueueMapBuffer(mapping->queue, mapping->buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                            (size_t)bytes, 0, NULL, command_log_add(commands, "map a buffer", NULL), &error);
    check_cl(error, "map a buffer");
    command_log_wait(commands);
    return mapping->address;
}

cl_event allocation_map(Allocation *allocation, cl_command_queue queue, int64_t bytes, CommandLog *commands) {
    REQUIRE(!is_mapped(allocation));
    cl_event *event = command_log_add(commands, "map an output", NULL);
    cl_int error;
    void *address = cl.EnqueueMapBuffer(queue, allocation->buffer, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                        (size_t)bytes, 0, NULL, event, &error);
    check_cl(error, "map an output");
    allocation->mapping->address = address;
    return *event;
}

void allocation_unmap(Allocation *allocation, cl_command_queue queue, CommandLog *commands) {
    if (!is_mapped(allocation))
        return;
    check_cl(cl.EnqueueUnmapMemObject(queue, allocation->buffer, allocation->mapping->address, 0, NULL,
                                      command_log_add(commands, "unmap an output", NULL)),
             "unmap an output");
    allocation->mapping->address = NULL;
}

/* A device with memory of its own copies faster to and from pages that its driver has pinned. */
void *allocation_staging(Allocation *allocation, int64_t bytes) {
    enum { WORTH_PINNING = 64 * 1024 };
    if (is_mapped(allocation))
        return allocation->mapping->address;
    if (allocation->staging && bytes <= allocation->staging_bytes)
        return allocation->staging;
    REQUIRE(!allocation->stages_in_place || !allocation->buffer);
    drop_staging(allocation);
    allocation->staging_bytes = bytes;
    const Device *device = allocation->context->device;
    if (device->shares_host_memory || device->is_remote || bytes < WORTH_PINNING)
        return allocation->staging = arena_alloc(&allocation->host, (size_t)bytes, 1);
    return allocation->staging = pinned_memory(&allocation->host, allocation->context, bytes);
}

/* ---- Workspaces */

struct Workspace {
    Arena *arena;
    clf_context *context;
    bool grows_ahead;
    ARRAY(Allocation *) areas[AREA_COUNT];
};

Workspace *workspace_create(Arena *arena, clf_context *context, bool grows_ahead) {
    return arena_copy(arena, &(Workspace){arena, context, grows_ahead}, sizeof(Workspace));
}

Allocation *workspace_allocation(Workspace *workspace, WorkspaceArea area, int index) {
    const Device *device = workspace->context->device;
    while (workspace->areas[area].count <= index) {
        Allocation *allocation = allocation_create(workspace->arena, workspace->context);
        allocation->grows_ahead = workspace->grows_ahead;
        bool is_shared = area == AREA_OUTPUTS && device->shares_host_memory;
        allocation->stages_in_place = is_shared && device->facts.kind == TARGET_CPU;
        allocation->is_mappable =
            is_shared && (device->facts.kind == TARGET_GPU || device->facts.kind == TARGET_MOBILE);
        PUSH(workspace->arena, workspace->areas[area], allocation);
    }
    return workspace->areas[area].items[index];
}
