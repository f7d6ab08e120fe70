#include "fusion/target/kinds.h"

#define ROW(KIND, name) {#name, &name##_target},

static const struct {
    const char *name;
    const TargetKindInfo *info;
} kinds[TARGET_KIND_COUNT] = {TARGET_KINDS(ROW)};

const char *target_kind_name(TargetKind kind) {
    return kinds[kind].name;
}

DeviceFacts usual_facts(TargetKind kind) {
    return kinds[kind].info->usual;
}

Target target_for(const DeviceFacts *device) {
    Target target = {*device};
    if (!kinds[device->kind].info->describe(&target))
        mobile_target.describe(&target);
    return target;
}
