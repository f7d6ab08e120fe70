#include "fusion/options/images.h"

#include <string.h>

static const char *const memory_names[] = {[LAYOUT_BUFFER] = "buffers", [LAYOUT_IMAGE] = "images"};

static const char *decision_name(BufferKind kind) {
    return kind == BUFFER_WEIGHT ? "weights" : "activations";
}

bool can_be_image(const PlanContext *context, BufferKind kind, DType dtype, Extent count) {
    const DeviceFacts *device = &context->target->device;
    return (device->prefers_images || target_cooperates(context->target)) &&
           (kind == BUFFER_WEIGHT || kind == BUFFER_TEMPORARY) && (dtype == F32 || dtype == F16) &&
           extent_content(count) % 4 == 0 &&
           typical_count(count) <= 4 * min64(device->image_texels, INT32_MAX);
}

LayoutMemory memory_for(const PlanContext *context, BufferKind kind, DType dtype, Extent count) {
    if (!can_be_image(context, kind, dtype, count))
        return LAYOUT_BUFFER;
    bool usual = context->target->device.prefers_images;
    const char *tuned = tuned_choice(context, plan_subject(NULL), decision_name(kind));
    bool is_overruled = tuned && strcmp(tuned, memory_names[!usual]) == 0;
    return usual != is_overruled ? LAYOUT_IMAGE : LAYOUT_BUFFER;
}

void record_image_decision(const PlanContext *context, BufferKind kind, const Prim *anchor) {
    bool usual = context->target->device.prefers_images;
    const char *const names[] = {memory_names[usual], memory_names[!usual]};
    decide(context, plan_subject(anchor), decision_name(kind), names, 2, 2);
}
