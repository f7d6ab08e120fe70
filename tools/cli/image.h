/* PNG and JPEG files as inputs. */
#ifndef TOOLS_CLI_IMAGE_H
#define TOOLS_CLI_IMAGE_H

#include "graph_json/model.h"
#include "tools/cli/arguments.h"

bool is_image(Bytes bytes);

/* The image turned upright, scaled to cover `wanted` and cropped about its centre; an UNKNOWN_DIM takes the
 * image's own extent. The shape tells channels first from channels last. Alpha is dropped unless four
 * channels are wanted. An input of u8 gets pixels from 0 to 255, and a float one (pixel / 255 - mean) / std.
 */
Tensor image_tensor(Arena *arena, const Arguments *arguments, const char *path, Bytes bytes,
                    const Value *input, const Shape *wanted);

#endif
