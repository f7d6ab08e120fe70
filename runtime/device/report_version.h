/* The version that reports carry. The list of devices is the first report, and target files are saved from
 * it. */
#ifndef RUNTIME_DEVICE_REPORT_VERSION_H
#define RUNTIME_DEVICE_REPORT_VERSION_H

/* Of every report, the command's too. Saved ones of this version or an earlier one must be read. */
enum { REPORT_VERSION = 1 };

#endif
