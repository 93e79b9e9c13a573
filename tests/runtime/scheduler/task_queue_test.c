#include <criterion/criterion.h>

#include "record/table.h"
#include "scheduler/task_queue.h"

static Arena arena;
static TaskQueue queue;

static void clean_up(void) {
    task_queue_destroy(&queue);
    arena_destroy(&arena);
}

TestSuite(task_queue, .fini = clean_up);

static TaskOrder preferring(const char *place) {
    TaskOrder order = {0};
    cr_assert(list_make(&arena, (Value[]){value_text("some-host"), value_text(place)}, 2, &order.locations));
    return order;
}

Test(task_queue, a_worker_takes_its_own_then_anyones_then_a_busy_workers) {
    TaskOrder tasks[] = {preferring("worker-2"), {0}, preferring("worker-1"), preferring("worker-2")};
    Error error;
    cr_assert(task_queue_create(&queue, tasks, 4, 2, &error));
    cr_assert_eq(task_queue_take(&queue, 0, 4), 2);
    cr_assert_eq(task_queue_take(&queue, 0, 4), 1);
    cr_assert_eq(task_queue_take(&queue, 0, 4), NO_TASK, "the other worker is free");
    cr_assert_eq(task_queue_take(&queue, 1, 4), 0);
    cr_assert_eq(task_queue_take(&queue, 0, 3), NO_TASK, "the last task may not start yet");
    cr_assert_eq(task_queue_take(&queue, 0, 4), 3);
}

Test(task_queue, only_an_existing_workers_name_is_a_preference) {
    const char *others[] = {"worker-", "worker-0", "worker-13", "worker-1x", "worker-99999999999999999999",
                            "host"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        TaskOrder order = preferring(others[i]);
        cr_assert_eq(task_preferred_worker(&order, 12), 12, "%s", others[i]);
    }
    TaskOrder last = preferring("worker-12");
    cr_assert_eq(task_preferred_worker(&last, 12), 11);
}
