#include "tools/cli/image.h"

#include <limits.h>
#include <math.h>
#include <stb_image.h>

#include "base/integers.h"
#include "tools/cli/image_orientation.h"

enum { MAX_PIXELS = 1 << 27, MAX_CHANNELS = 4 };

/* Decoded pixels, seen upright: pixel (x, y) starts at origin[x * x_step + y * y_step]. */
typedef struct Image {
    const uint16_t *origin;
    int64_t width, height, x_step, y_step;
} Image;

/* Which of an input's axes is which. */
typedef struct Axes {
    int channel, y, x;
} Axes;

/* How one pixel of a resized line is made from those of the source line. */
typedef struct Taps {
    int64_t first, count;
    float *weights;
} Taps;

static Image upright(const uint16_t *pixels, int64_t width, int64_t height, int channels, int orientation) {
    Image image = {pixels, width, height, channels, width * channels};
    if (orientation >= 5)
        image = (Image){pixels, height, width, image.y_step, image.x_step};
    if (orientation % 4 == 2 || orientation % 4 == 3) {
        image.origin += (image.width - 1) * image.x_step;
        image.x_step = -image.x_step;
    }
    if (orientation % 4 == 3 || orientation % 4 == 0) {
        image.origin += (image.height - 1) * image.y_step;
        image.y_step = -image.y_step;
    }
    return image;
}

static Image decode(Arena *arena, const char *path, Bytes bytes, int channels) {
    int width = 0, height = 0, stored_channels = 0;
    if (bytes.size > INT_MAX)
        fail(STATUS_UNSUPPORTED, "%s: an image may have at most 2 GB", path);
    if (stbi_info_from_memory(bytes.data, (int)bytes.size, &width, &height, &stored_channels) &&
        (int64_t)width * height > MAX_PIXELS)
        fail(STATUS_UNSUPPORTED, "%s: the image is %d by %d, and may have at most %d pixels", path, width,
             height, MAX_PIXELS);
    uint16_t *pixels =
        stbi_load_16_from_memory(bytes.data, (int)bytes.size, &width, &height, &stored_channels, channels);
    if (!pixels)
        fail(STATUS_BAD_INPUT, "%s: the image is damaged, cut short or of a rare kind (%s)", path,
             stbi_failure_reason() ? stbi_failure_reason() : "no reason given");
    arena_defer(arena, stbi_image_free, pixels);
    return upright(pixels, width, height, channels, image_orientation(bytes));
}

/* Keys' cubic with a = -1/2, as Pillow's "bicubic" is. */
static double cubic(double x) {
    x = fabs(x);
    if (x < 1)
        return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/* For `count` pixels, each `step` source pixels wide, about the centre of the source's `extent`. When it
 * shrinks, the filter widens, so that nothing aliases. */
static const Taps *make_taps(Arena *arena, int64_t count, double step, int64_t extent) {
    Taps *all = NEW_N(arena, Taps, count);
    double width = fmax(step, 1), margin = ((double)extent - (double)count * step) / 2;
    if (step == 1)
        margin = floor(margin); /* A plain crop need not blur. */
    for (int64_t i = 0; i < count; i++) {
        double centre = margin + ((double)i + 0.5) * step, sum = 0;
        Taps *taps = &all[i];
        taps->first = max64((int64_t)(centre - 2 * width + 0.5), 0);
        taps->count = min64((int64_t)(centre + 2 * width + 0.5), extent) - taps->first;
        taps->weights = NEW_N(arena, float, taps->count);
        for (int64_t k = 0; k < taps->count; k++) {
            taps->weights[k] = (float)cubic(((double)(taps->first + k) + 0.5 - centre) / width);
            sum += taps->weights[k];
        }
        for (int64_t k = 0; k < taps->count; k++)
            taps->weights[k] = (float)(taps->weights[k] / sum);
    }
    return all;
}

/* One channel, in rows, from 0 to 1. */
static const float *resize(Arena *arena, const Image *image, int channel, int64_t width, int64_t height) {
    double step = fmin((double)image->width / (double)width, (double)image->height / (double)height);
    const Taps *across = make_taps(arena, width, step, image->width);
    const Taps *down = make_taps(arena, height, step, image->height);
    int64_t top = down[0].first, bottom = down[height - 1].first + down[height - 1].count;

    float *narrow = arena_alloc(arena, (size_t)(bottom - top), (size_t)width * sizeof(float));
    for (int64_t y = top; y < bottom; y++)
        for (int64_t x = 0; x < width; x++) {
            const uint16_t *from =
                image->origin + y * image->y_step + across[x].first * image->x_step + channel;
            float sum = 0;
            for (int64_t k = 0; k < across[x].count; k++)
                sum += across[x].weights[k] * (float)from[k * image->x_step];
            narrow[(y - top) * width + x] = sum;
        }

    float *plane = NEW_N(arena, float, width *height);
    for (int64_t y = 0; y < height; y++)
        for (int64_t x = 0; x < width; x++) {
            float sum = 0;
            for (int64_t k = 0; k < down[y].count; k++)
                sum += down[y].weights[k] * narrow[(down[y].first - top + k) * width + x];
            plane[y * width + x] = fminf(fmaxf(sum / UINT16_MAX, 0), 1);
        }
    return plane;
}

static bool is_channel_count(int64_t extent) {
    return extent == 1 || extent == 3 || extent == 4;
}

static Axes find_axes(const char *path, const Value *input, const Shape *shape) {
    int last = shape->rank - 1;
    if (shape->rank == 3 || shape->rank == 4) {
        if (is_channel_count(shape->dims[last - 2]))
            return (Axes){last - 2, last - 1, last};
        if (is_channel_count(shape->dims[last]))
            return (Axes){last, last - 2, last - 1};
        if (shape->dims[last - 2] == UNKNOWN_DIM)
            return (Axes){last - 2, last - 1, last};
    }
    fail(STATUS_BAD_INPUT,
         "%s: input \"%s\" cannot take an image: it is neither NCHW nor NHWC with 1, 3 or 4 channels", path,
         input->name);
}

/* A number for each channel, from --mean or --std. */
static void read_statistic(Arena *arena, const Arguments *arguments, OptionId id, int channels,
                           double *values) {
    const char *text = option_text(arguments, id);
    OptionId from = text ? id : OPT_PRESET;
    if (!text && option_text(arguments, OPT_PRESET))
        text = id == OPT_MEAN ? "0.485,0.456,0.406" : "0.229,0.224,0.225";
    Strings parts = split(arena, text ? text : id == OPT_MEAN ? "0" : "1", ',');
    if (parts.count != 1 && parts.count != channels)
        fail(STATUS_BAD_INPUT, "%s gives %d numbers, but the input has %d channel%s", option_table[from].name,
             parts.count, channels, channels == 1 ? "" : "s");
    for (int c = 0; c < channels; c++) {
        values[c] = parse_real(id, parts.items[c % parts.count]);
        if (id == OPT_STD && values[c] == 0)
            fail(STATUS_BAD_INPUT, "--std cannot be 0");
    }
}

static void check_dtype(const Arguments *arguments, const char *path, const Value *input) {
    DType dtype = input->declared->dtype;
    if (dtype != U8 && !dtype_is_float(dtype))
        fail(STATUS_BAD_INPUT, "%s: input \"%s\" is %s, and an image can only be f32, f16 or u8", path,
             input->name, dtype_name(dtype));
    if (dtype == U8 && (option_text(arguments, OPT_MEAN) || option_text(arguments, OPT_STD) ||
                        option_text(arguments, OPT_PRESET)))
        fail(STATUS_BAD_INPUT, "%s: input \"%s\" takes plain u8 pixels, with no mean or deviation", path,
             input->name);
}

static int64_t stride_of(const Shape *shape, int axis) {
    int64_t stride = 1;
    for (int i = axis + 1; i < shape->rank; i++)
        stride *= shape->dims[i];
    return stride;
}

Tensor image_tensor(Arena *arena, const Arguments *arguments, const char *path, Bytes bytes,
                    const Value *input, const Shape *wanted) {
    check_dtype(arguments, path, input);
    Axes axes = find_axes(path, input, wanted);
    int channels = wanted->dims[axes.channel] == UNKNOWN_DIM ? 3 : (int)wanted->dims[axes.channel];
    double mean[MAX_CHANNELS], std[MAX_CHANNELS];
    read_statistic(arena, arguments, OPT_MEAN, channels, mean);
    read_statistic(arena, arguments, OPT_STD, channels, std);

    Arena *scratch = arena_child(arena);
    Image image = decode(scratch, path, bytes, channels);
    Tensor tensor = {input->declared->dtype, *wanted};
    int64_t *dims = tensor.shape.dims;
    for (int axis = 0; axis < wanted->rank; axis++)
        if (dims[axis] == UNKNOWN_DIM)
            dims[axis] = axis == axes.x         ? image.width
                         : axis == axes.y       ? image.height
                         : axis == axes.channel ? channels
                                                : 1;
    int64_t count = shape_count(&tensor.shape), width = dims[axes.x], height = dims[axes.y];
    void *data = arena_alloc(arena, tensor_bytes(&tensor), 1);

    int64_t channel_stride = stride_of(&tensor.shape, axes.channel),
            pixel_stride = stride_of(&tensor.shape, axes.x);
    for (int c = 0; c < channels && count; c++) {
        const float *plane = resize(scratch, &image, c, width, height);
        for (int64_t i = 0; i < width * height; i++) {
            double value = tensor.dtype == U8 ? round(plane[i] * 255.0) : (plane[i] - mean[c]) / std[c];
            /* A batch gets the same image in every place. */
            for (int64_t at = c * channel_stride + i * pixel_stride; at < count;
                 at += channels * width * height)
                element_set_real(tensor.dtype, data, at, value);
        }
    }
    arena_release(scratch);
    tensor.data = data;
    return tensor;
}
