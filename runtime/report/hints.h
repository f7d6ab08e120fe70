/* Whether a plan follows each hint, and if not, why. */
#ifndef RUNTIME_REPORT_HINTS_H
#define RUNTIME_REPORT_HINTS_H

#include "base/json_writer.h"
#include "runtime/exec/explanation.h"

/* Writes the key "hints" of a plan's report. */
void put_hints(JsonWriter *out, Explainer *explainer, Edges edges);

#endif
