/* The scheduler's answers to the rules' questions. */
#ifndef FUSION_SCHEDULE_ESTIMATES_H
#define FUSION_SCHEDULE_ESTIMATES_H

#include "fusion/schedule/scheduler.h"

/* A scheduler that has scheduled nothing yet. Give its `estimator` to the fusion. */
Scheduler *scheduler_create(const Fusion *fusion);

#endif
