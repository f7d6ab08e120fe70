/* The kinds of target, by number. */
#ifndef FUSION_TARGET_KINDS_H
#define FUSION_TARGET_KINDS_H

#include "fusion/target/target.h"

const char *target_kind_name(TargetKind kind); /* "cpu", "gpu", "mobile" or "fpga" */

/* The usual limits and traits of a kind, for planning with no device. */
DeviceFacts usual_facts(TargetKind kind);

/* A device whose limits are too low for its kind gets the mobile target, which any device can run. */
Target target_for(const DeviceFacts *device);

#endif
