#include "graph_json/files.h"

#include <string.h>

#define PICKLE                                                                                               \
    "a Python pickle, such as an old PyTorch .pt file; export a model with torch.onnx.export(), and a "      \
    "tensor with numpy.save()"
#define CONVERT_IMAGE "; images must be PNG or JPEG, so convert it first"
#define WEB_PAGE "a web page; download the file itself, not the page about it"

static const struct {
    size_t offset;
    const char *magic, *what;
} foreign_files[] = {
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX first"},
    {4, "ORTM", "an ONNX Runtime .ort file; use the .onnx file that it was made from"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch .pt file or a NumPy .npz; export a model with torch.onnx.export(), "
     "and a tensor with numpy.save()"},
    {0, "\x80\x02\x8A", PICKLE},
    {0, "\x80\x04\x95", PICKLE},
    {0, "\x80\x05\x95", PICKLE},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX first"},
    {0, "GGUF", "a GGUF model; use an ONNX export of it"},
    {0, "\x1F\x8B\x08", "compressed with gzip; unpack it first"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xFF\xD8\xFF", "a JPEG image"},
    {8, "WEBP", "a WebP image" CONVERT_IMAGE},
    {0, "BM", "a BMP image" CONVERT_IMAGE},
    {0, "GIF8", "a GIF image" CONVERT_IMAGE},
    {0, "II*", "a TIFF image" CONVERT_IMAGE},
    {4, "ftyphei", "a HEIC image" CONVERT_IMAGE},
    {4, "ftypavi", "an AVIF image" CONVERT_IMAGE},
    {0, "<!DOCTYPE", WEB_PAGE},
    {0, "<!doctype", WEB_PAGE},
    {0, "<html", WEB_PAGE},
};

static bool has_magic(Bytes bytes, size_t offset, const char *magic) {
    return bytes.size >= offset + strlen(magic) && memcmp(bytes.data + offset, magic, strlen(magic)) == 0;
}

void refuse_lfs_pointer(const char *path, Bytes bytes) {
    if (has_magic(bytes, 0, "version https://git-lfs"))
        fail(STATUS_BAD_INPUT, "%s: this is a Git LFS pointer, not the file itself; run `git lfs pull`",
             path);
}

void refuse_foreign_file(const char *path, Bytes bytes) {
    if (bytes.size == 0)
        fail(STATUS_BAD_INPUT, "%s: the file is empty", path);
    refuse_lfs_pointer(path, bytes);
    for (int i = 0; i < COUNT_OF(foreign_files); i++)
        if (has_magic(bytes, foreign_files[i].offset, foreign_files[i].magic))
            fail(STATUS_BAD_INPUT, "%s: this is %s", path, foreign_files[i].what);
}

Bytes source_read(const FileSource *source, Arena *arena, const char *path) {
    return source ? source->read(source->user, arena, path) : file_map(arena, path);
}

const char *path_stem(Arena *arena, const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return arena_substring(arena, name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

/* Judged by the text alone, and by Windows' rules too, so that a model means the same everywhere. */
static bool leaves_folder(const char *name) {
    if (name[0] == '/' || name[0] == '\\' || (name[0] && name[1] == ':'))
        return true;
    for (const char *part = name; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (strncmp(part, "..", 2) == 0 && strspn(part, ". ") == length)
            return true;
        part += length;
    }
    return false;
}

const char *path_beside(Arena *arena, const char *owner, const char *name) {
    if (!*name || leaves_folder(name))
        fail(STATUS_BAD_INPUT,
             "%s: the weights path \"%s\" must name a file within this file's folder: relative, and without "
             "\"..\"",
             owner, name);
    char *path = arena_format(arena, "%.*s%s", (int)(path_name(owner) - owner), owner, name);
    for (char *c = path + strlen(path) - strlen(name); *c; c++)
        if (*c == '\\')
            *c = '/';
    return path;
}

static void read_into(Bytes *bytes, const FileSource *source, Arena *arena, const char *path) {
    *bytes = source_read(source, arena, path);
}

/* The owner may be a link into the model's own folder, where it may be a link again, as in a model cache. So
 * the file is sought beside each link in turn. */
static const char *find_beside(Arena *arena, const char *owner, const char *name) {
    enum { MAX_LINKS = 40 };
    const char *step = owner;
    for (int links = 0; step && links <= MAX_LINKS; links++) {
        const char *path = path_beside(arena, step, name);
        if (file_exists(path))
            return path;
        step = link_target(arena, step);
    }
    return path_beside(arena, owner, name);
}

Bytes source_read_beside(const FileSource *source, Arena *arena, const char *owner, const char *name) {
    const char *path = source ? path_beside(arena, owner, name) : find_beside(arena, owner, name);
    Bytes bytes = {0};
    Status status;
    CATCH(status, read_into(&bytes, source, arena, path));
    if (status != STATUS_OK)
        fail(status, "%s: cannot read its weights: %s", owner, last_error());
    return bytes;
}
