/* stb_image's code, kept out of the files that use it. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#ifndef __clang_analyzer__
#include <stb_image.h>
#else
typedef int not_ours_to_analyse;
#endif
