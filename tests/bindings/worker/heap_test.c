#include "worker/heap.h"

#include <criterion/criterion.h>
#include <lua.h>
#include <string.h>

#include "base/random.h"

Test(heap, blocks_keep_their_bytes_through_any_mix_of_requests) {
    enum { BLOCKS = 3000 };
    static unsigned char *blocks[BLOCKS];
    static size_t sizes[BLOCKS];
    Heap heap = {.limit = SIZE_MAX};
    Random random = random_seeded(1, 0, 0);
    for (int round = 0; round < 200000; round++) {
        size_t at = random_up_to(&random, BLOCKS - 1);
        size_t size = random_up_to(&random, 3) ? random_up_to(&random, round % 2 ? 700 : 40) : 0;
        blocks[at] = heap_allocate(&heap, blocks[at], sizes[at], size);
        for (size_t i = 0; i < size_min(size, sizes[at]); i++)
            if (blocks[at][i] != (unsigned char)at) cr_assert_fail("round %d", round);
        if (size) memset(blocks[at], (unsigned char)at, size);
        sizes[at] = size;
    }
    for (size_t at = 0; at < BLOCKS; at++) heap_allocate(&heap, blocks[at], sizes[at], 0);
    cr_assert_eq(heap.used, 0);
    heap_destroy(&heap);
}

Test(heap, pages_freed_by_one_size_serve_another) {
    static void *blocks[4 * MIB / 32];
    Heap heap = {.limit = SIZE_MAX};
    for (size_t size = 32; size <= 256; size += 32) {
        for (size_t i = 0; i < 4 * MIB / size; i++) blocks[i] = heap_allocate(&heap, NULL, 0, size);
        for (size_t i = 0; i < 4 * MIB / size; i++) heap_allocate(&heap, blocks[i], size, 0);
    }
    cr_assert_leq(heap.segment_count, 3);
    heap_destroy(&heap);
}

Test(heap, only_objects_are_held_to_the_limit_itself) {
    Heap heap = {.limit = 8000};
    void *object = heap_allocate(&heap, NULL, LUA_TSTRING, 7500);
    void *buffer = heap_allocate(&heap, NULL, 0, 3000);
    cr_assert(object && buffer);
    cr_assert_null(heap_allocate(&heap, NULL, LUA_TSTRING, 16));
    heap_allocate(&heap, buffer, 3000, 0);
    cr_assert_null(heap_allocate(&heap, NULL, LUA_TSTRING, 16), "a collection freed too little");
    cr_assert(heap.hit_limit);
    heap_allocate(&heap, object, 7500, 0);
    heap_destroy(&heap);
}
