/* `--target`: planning for a kind of device, or for a device described in a file. */
#ifndef RUNTIME_DEVICE_TARGET_H
#define RUNTIME_DEVICE_TARGET_H

#include "base/json_reader.h"
#include "fusion/target/device_facts.h"
#include "runtime/device/quirks.h"

/* The facts to plan with. `target` is a target kind's name, a file saved from `clfuse devices --json` (of
 * which the device marked "default" counts, or else the first), or NULL for the device's own. No limit is
 * above that of `device`, which is NULL when planning with none; one of the two must be given. */
DeviceFacts target_facts(Arena *scratch, const char *target, const DeviceFacts *device);

/* The facts that a device reports and a target file holds, by key. Each is an int64_t or a bool. */
typedef struct FactField {
    const char *key;
    size_t offset;
    bool is_flag, is_limit;
    int64_t least, most;
} FactField;
extern const FactField fact_fields[]; /* Ends with a NULL key. */

int64_t fact_value(const DeviceFacts *facts, const FactField *field);
void set_fact(DeviceFacts *facts, const FactField *field, int64_t value);

/* From an object with a "family" and those keys. One that is missing, as in a file of an earlier version,
 * takes the value that vendor_facts() gives for the object's names. */
DeviceFacts read_facts(Arena *scratch, Json device);

/* The target kind's usual facts, with those that differ by vendor. */
DeviceFacts vendor_facts(TargetKind kind, const Quirks *quirks);

/* From a device's list of extensions. */
bool offers_sub_groups(const char *extensions);

/* Sets the cost model's figures from the target kind and the size. */
void estimate_rates(DeviceFacts *facts);

#endif
