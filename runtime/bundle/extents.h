/* An extent program in a bundle's manifest, and the sizes that refer to it. A size is written as a number, or
 * as {"register": N} if it depends on the request. */
#ifndef RUNTIME_BUNDLE_EXTENTS_H
#define RUNTIME_BUNDLE_EXTENTS_H

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "runtime/bundle/bundle.h"

/* Writes the member "extents", unless the program has no free axis. */
void put_extent_program(JsonWriter *out, const ExtentProgram *program, const Model *model);

void put_size(JsonWriter *out, const char *key, const ExtentProgram *program, Register size);
void put_sizes(JsonWriter *out, const char *key, const ExtentProgram *program, const Register *sizes,
               int count);

typedef struct SizeReader {
    ExtentCompiler compiler; /* Adds a register for each number. */
    int stored_count;        /* Of the registers that the manifest may refer to. */
} SizeReader;

/* Fills the program of the bundle's executable from that member, which may be absent. `inputs` leads from the
 * name of each needed input to its Tensor in bundle->inputs. */
SizeReader read_extent_program(Arena *arena, Arena *scratch, Json json, Bundle *bundle, const Table *inputs);

/* A number must be from `low` to `high`. A register's value is for executable_size() to check. */
Register read_size(SizeReader *reader, Json json, int64_t low, int64_t high);

#endif
