/* A driver built on LLVM, as PoCL is, replaces the process's signal handlers when it starts. The VM needs its
 * own for null checks, safepoints, division by zero, shutdown hooks and thread dumps. */
#ifndef BINDINGS_JAVA_JNI_SIGNALS_H
#define BINDINGS_JAVA_JNI_SIGNALS_H

/* Used in pairs, by one thread at a time. They do nothing on Android, which chains handlers itself, or
 * Windows. */
void signals_save(void);
void signals_restore(void);

#endif
