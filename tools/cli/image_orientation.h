/* Reads from EXIF which way up a photograph is. */
#ifndef TOOLS_CLI_IMAGE_ORIENTATION_H
#define TOOLS_CLI_IMAGE_ORIENTATION_H

#include "base/platform.h"

/* EXIF's orientation, 1 to 8, of a PNG or JPEG file; 1, upright, if it has none that can be read. */
int image_orientation(Bytes bytes);

#endif
