#include <criterion/criterion.h>
#include <errno.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/id_map.h"
#include "base/machine.h"
#include "base/scratch.h"

Test(buffer, keeps_its_bytes_as_it_grows_past_a_huge_page) {
    Buffer buffer = {0};
    for (uint32_t i = 0; i < 3000000; i++) buffer_append(&buffer, &i, sizeof i);
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < 3000000; i++) wrong += load_u32(buffer.bytes + (size_t)4 * i) != i;
    cr_assert(!buffer.failed && wrong == 0);
    buffer_destroy(&buffer);
}

Test(buffer, a_failure_sticks) {
    Buffer buffer = {0};
    Error error;
    buffer_printf(&buffer, "%d%s", 12, "x");
    cr_assert_str_eq(buffer_text(&buffer), "12x");
    cr_assert_null(buffer_reserve(&buffer, SIZE_MAX - 1));
    buffer_append_byte(&buffer, 'y');
    cr_assert(!buffer_check(&buffer, &error) && error.code == ERROR_MEMORY);
    buffer_destroy(&buffer);
}

Test(arena, allocations_stay_apart_and_a_reset_keeps_one_chunk) {
    Arena arena = {0};
    char *pieces[300];
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        pieces[i] = memset(arena_alloc(&arena, i * i + 1), (int)i, i * i + 1);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        cr_assert(pieces[i][0] == (char)i && pieces[i][i * i] == (char)i);
    arena_reset(&arena);
    cr_assert(arena.held <= HUGE_PAGE && arena_used(&arena) < 64);
    arena_destroy(&arena);
}

Test(budget, refuses_what_does_not_fit_even_when_overdrawn) {
    Budget budget = {.limit = 10};
    cr_assert(budget_try_take(&budget, 10) && !budget_try_take(&budget, 1));
    budget_take(&budget, 5);
    cr_assert(budget_left(&budget) == 0 && !budget_try_take(&budget, SIZE_MAX));
    budget_give_back(&budget, 12);
    cr_assert_eq(budget_left(&budget), 7);
}

Test(id_map, finds_ids_put_in_any_order) {
    IdMap map = {0};
    Error error;
    int items[101];
    for (uint64_t i = 0; i < 101; i++)
        cr_assert(id_map_put(&map, i * 37 % 101, &items[i * 37 % 101], &error));
    for (uint64_t id = 0; id < 101; id += 2) cr_assert_eq(id_map_remove(&map, id), &items[id]);
    for (uint64_t id = 0; id < 103; id++)
        cr_assert_eq(id_map_get(&map, id), id % 2 && id < 101 ? &items[id] : NULL);
    id_map_destroy(&map);
}

Test(error, context_is_added_on_both_sides_and_never_overflows) {
    Error error;
    errno = ENOENT;
    error_system(&error, "cannot open %s", "x");
    error_prefix(&error, "job.lua:%d: ", 3);
    cr_assert_str_eq(error.message, "job.lua:3: cannot open x: No such file or directory");
    error_append(&error, "%5000s", "");
    cr_assert(strlen(error.message) == sizeof error.message - 1 && error.system_code == ENOENT);
}

static void count_entry(void *count, const char *path, const char *name) {
    (void)path, (void)name;
    ++*(int *)count;
}

Test(pending_file, leaves_the_old_content_until_it_is_committed) {
    Error error;
    Scratch *scratch = scratch_new(NULL, &error);
    Buffer folder = {0}, path = {0}, content = {0};
    cr_assert(scratch_new_path(scratch, "folder", &folder, &error) && folder_make(folder.bytes, &error));
    buffer_printf(&path, "%s/file", folder.bytes);
    cr_assert(file_replace(path.bytes, slice_of("old"), true, &error));
    PendingFile pending;
    cr_assert(pending_file_open(&pending, path.bytes, &error) &&
              file_write(&pending.file, slice_of("new"), &error));
    pending_file_rollback(&pending);
    int entries = 0;
    folder_each(folder.bytes, count_entry, &entries);
    cr_assert(entries == 1 && file_read_whole(path.bytes, 3, &content, &error));
    cr_assert_str_eq(buffer_text(&content), "old");
    cr_assert_not(file_read_whole(path.bytes, 2, &content, &error));
    scratch_delete(scratch);
    cr_assert_not(path_exists(folder.bytes));
    buffer_destroy(&folder);
    buffer_destroy(&path);
    buffer_destroy(&content);
}

Test(machine, has_a_core_and_no_more_memory_than_is_installed) {
    cr_assert(machine_cores() >= 1 && machine_cores() <= sysconf(_SC_NPROCESSORS_CONF));
    cr_assert(machine_memory() > MIB &&
              machine_memory() <= (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize());
}
