#include "scheduler/task_queue.h"

#include <stdlib.h>

#include "record/table.h"

static uint32_t worker_named(Value name, uint32_t workers) {
    size_t at = strlen(WORKER_NAME_PREFIX);
    if (name.kind != VALUE_STRING || name.size <= at || memcmp(name.bytes, WORKER_NAME_PREFIX, at) != 0)
        return workers;
    uint32_t number = 0;
    for (; at < name.size; at++) {
        if (name.bytes[at] < '0' || name.bytes[at] > '9' || number > workers) return workers;
        number = number * 10 + (uint32_t)(name.bytes[at] - '0');
    }
    return number >= 1 && number <= workers ? number - 1 : workers;
}

uint32_t task_preferred_worker(const TaskOrder *task, uint32_t workers) {
    TableCursor cursor = table_cursor(task->locations);
    uint32_t worker = workers;
    for (Value name; worker == workers && table_next_item(&cursor, &name);)
        worker = worker_named(name, workers);
    return worker;
}

bool task_queue_create(TaskQueue *queue, const TaskOrder *tasks, size_t count, uint32_t workers,
                       Error *error) {
    *queue = (TaskQueue){workers, memory_new(workers + 1, sizeof(size_t), error),
                         memory_new(count, sizeof(size_t), error), memory_new(workers, sizeof(bool), error)};
    if (!queue->first || !queue->next || !queue->busy) {
        task_queue_destroy(queue);
        return false;
    }
    for (uint32_t i = 0; i <= workers; i++) queue->first[i] = NO_TASK;
    for (size_t i = count; i-- > 0;) {
        size_t *first = &queue->first[task_preferred_worker(&tasks[i], workers)];
        queue->next[i] = *first;
        *first = i;
    }
    return true;
}

void task_queue_destroy(TaskQueue *queue) {
    free(queue->first);
    free(queue->next);
    free(queue->busy);
    *queue = (TaskQueue){0};
}

static size_t *list_for(TaskQueue *queue, uint32_t worker, size_t allowed) {
    if (queue->first[worker] < allowed) return &queue->first[worker];
    if (queue->first[queue->worker_count] < allowed) return &queue->first[queue->worker_count];
    for (uint32_t other = 0; other < queue->worker_count; other++)
        if (queue->busy[other] && queue->first[other] < allowed) return &queue->first[other];
    return NULL;
}

size_t task_queue_take(TaskQueue *queue, uint32_t worker, size_t allowed) {
    size_t *first = list_for(queue, worker, allowed);
    queue->busy[worker] = first != NULL;
    if (!first) return NO_TASK;
    size_t task = *first;
    *first = queue->next[task];
    return task;
}
