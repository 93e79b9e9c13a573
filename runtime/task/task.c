#include "task/task.h"

#include <assert.h>
#include <stdlib.h>

typedef struct TaskHook {
    struct TaskHook *older;
    TaskListener listener;
    void *data;
} TaskHook;

Operators *task_operators(Task *task, Error *error) {
    Operators *operators = atomic_load(task->operators);
    if (operators) return operators;
    if (!task->host->open) {
        error_set(error, ERROR_USAGE, "this engine has no host for users' functions");
        return NULL;
    }
    operators = task->host->open(task->host->data, task->settings, error);
    atomic_store(task->operators, operators);
    return operators;
}

bool task_on_completion(Task *task, TaskListener listener, void *data, Error *error) {
    TaskHook *hook = memory_new(1, sizeof *hook, error);
    if (!hook) return false;
    *hook = (TaskHook){task->hooks, listener, data};
    task->hooks = hook;
    return true;
}

void task_post_note(Task *task, Value note) {
    value_append(&task->notes, note);
}

bool task_complete(Task *task, bool succeeded, Error *error) {
    while (task->hooks) {
        TaskHook hook = *task->hooks;
        free(task->hooks);
        task->hooks = hook.older;
        Error later; /* the first failure is the one to report */
        if (succeeded)
            succeeded = hook.listener(hook.data, TASK_SUCCEEDED, error);
        else
            hook.listener(hook.data, TASK_FAILED, &later);
    }
    return succeeded && buffer_check(&task->notes, error) && buffer_check(&task->checkpoint_notes, error);
}

void task_destroy(Task *task) {
    assert(!task->hooks);
    buffer_destroy(&task->notes);
    buffer_destroy(&task->checkpoint_notes);
}
