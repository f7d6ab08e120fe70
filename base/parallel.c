#include "base/parallel.h"

#include <stdio.h>

/* A task and how it ended. A failure's message is thread-local, so it is copied. */
typedef struct Outcome {
    Closure task;
    Status status;
    char message[MESSAGE_SIZE];
} Outcome;

static void run_and_record(void *user) {
    Outcome *outcome = user;
    CATCH(outcome->status, outcome->task.run(outcome->task.user));
    if (outcome->status != STATUS_OK)
        snprintf(outcome->message, sizeof outcome->message, "%s", last_error());
}

void run_in_parallel(Closure here, Closure aside) {
    Outcome first = {here}, second = {aside};
    Thread thread = {{run_and_record, &second}};
    bool has_started = thread_start(&thread);
    run_and_record(&first);
    if (has_started)
        thread_join(&thread);
    else
        run_and_record(&second);
    const Outcome *reported = first.status != STATUS_OK ? &first : &second;
    if (reported->status != STATUS_OK)
        fail(reported->status, "%s", reported->message);
}
