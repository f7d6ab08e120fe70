/* PoCL-Remote never ends a call that was waiting for a server when the connection broke. It only marks the
 * device as unavailable. The other servers are that one's peers, and may stop answering with no such mark. So
 * each call that may wait for a remote device is made on a thread of its own, while the caller watches all of
 * them. Once any is lost, these calls give CL_DEVICE_NOT_AVAILABLE, and a thread that still waits is left
 * where it is. */
#ifndef RUNTIME_DEVICE_WATCHDOG_H
#define RUNTIME_DEVICE_WATCHDOG_H

#include "runtime/device/driver.h"

#ifdef __ANDROID__ /* A phone's drivers have no remote devices, and its library must stay small. */
enum { HAS_WATCHDOG = 0 };
#else
enum { HAS_WATCHDOG = 1 };
#endif

/* Has the driver connect to its servers, unless that is done, and fails if it takes too long. For one thread
 * at a time. */
void watchdog_start_driver(void);

/* Watches a remote device from now on. For one thread at a time. The first call swaps entries of `cl`, which
 * no other thread may then be using. Calls for local devices pass straight through. */
void watchdog_add(cl_device_id device);

#endif
