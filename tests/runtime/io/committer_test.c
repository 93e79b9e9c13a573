#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/committer.h"

static char folder[] = "/tmp/sparkl-committer-XXXXXX";

static void enter_folder(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_folder(void) {
    folder_remove(folder);
}

TestSuite(committer, .init = enter_folder, .fini = remove_folder);

Test(committer, the_slower_of_two_saves_does_not_replace_the_other) {
    Committer first, second;
    Error error;
    cr_assert(committer_begin(&first, "out", false, &error) &&
              committer_begin(&second, "out", false, &error));
    cr_assert(!path_exists("out"));
    cr_assert(committer_commit_folder(&first, &error) && path_exists("out/_SUCCESS"));
    cr_assert(!committer_commit_folder(&second, &error));
    cr_assert(strstr(error.message, "already exists"));
}

Test(committer, a_save_removes_what_a_killed_one_left) {
    Committer killed, next;
    Error error;
    cr_assert(committer_begin(&killed, "out", false, &error));
    file_close(&killed.claim);
    cr_assert(path_exists(killed.staging) && committer_begin(&next, "out", false, &error));
    cr_assert(!path_exists(killed.staging));
    committer_abort(&killed);
    committer_abort(&next);
}

Test(committer, an_overwrite_goes_through_a_link) {
    Committer committer;
    Error error;
    cr_assert(folder_make("real", &error) && symlink("real", "link") == 0);
    cr_assert(committer_begin(&committer, "link", true, &error) &&
              committer_commit_folder(&committer, &error));
    cr_assert(path_exists("real/_SUCCESS") && path_exists("link/_SUCCESS"));
}

Test(committer, the_names_of_parts_sort_in_their_order) {
    Buffer path = {0};
    part_path(&path, slice_of("a"), 7, 100000, "");
    part_path(&path, slice_of(" b"), 7, 100001, ".gz");
    cr_assert_str_eq(buffer_text(&path), "a/part-00007 b/part-000007.gz");
    buffer_destroy(&path);
}
