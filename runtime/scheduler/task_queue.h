/* Which task a free worker takes next: one that prefers it, else one with no preference among the workers,
 * else one whose preferred worker is busy. The caller does the locking. */
#pragma once

#include "scheduler/executor.h"

#define NO_TASK SIZE_MAX
#define WORKER_NAME_PREFIX "worker-"

typedef struct TaskQueue {
    uint32_t worker_count;
    size_t *first; /* of each worker's list; the list after the last is of tasks for anyone */
    size_t *next;  /* of each task, in its list */
    bool *busy;
} TaskQueue;

bool task_queue_create(TaskQueue *queue, const TaskOrder *tasks, size_t count, uint32_t workers,
                       Error *error);
void task_queue_destroy(TaskQueue *queue);
/* Takes a task before `allowed` and marks the worker busy, or else gives NO_TASK and marks it free. */
size_t task_queue_take(TaskQueue *queue, uint32_t worker, size_t allowed);
/* The first of the task's locations that is a worker, from 0; `workers` if none is. */
uint32_t task_preferred_worker(const TaskOrder *task, uint32_t workers);
