#include <criterion/criterion.h>

#include "base/random.h"
#include "io/scan.h"

#define MOST 300

/* The bytes after the text are of the same kinds, so a scan that passes its end is caught. */
static Slice random_text(char bytes[MOST + READ_AHEAD], uint64_t seed) {
    Random random = random_seeded(seed, 0, 0);
    uint64_t kinds = 1 + random_up_to(&random, 8);
    for (size_t i = 0; i < MOST + READ_AHEAD; i++) bytes[i] = "\n\r\x8a,abcde"[random_up_to(&random, kinds)];
    return (Slice){bytes, seed % MOST};
}

Test(scan, finds_each_position_once) {
    char bytes[MOST + READ_AHEAD];
    uint32_t positions[10 + SCAN_SLACK];
    for (uint64_t seed = 0; seed < 1000; seed++) {
        Slice text = random_text(bytes, seed);
        size_t from = 0, expected = find_line_end(text, 0);
        for (size_t count; (count = scan_positions(text, &from, line_ends, positions, 10));) {
            for (size_t i = 0; i < count; i++, expected = find_line_end(text, expected + 1))
                if (positions[i] != expected) cr_assert_fail("seed %d", (int)seed);
        }
        cr_assert_eq(expected, text.size);
    }
}

Test(scan, counts_a_crlf_as_one_line_end) {
    char bytes[MOST + READ_AHEAD];
    for (uint64_t seed = 0; seed < 1000; seed++) {
        Slice text = random_text(bytes, seed);
        size_t expected = 0;
        for (size_t at = 0; (at = find_line_end(text, at)) < text.size; at = past_line_end(text, at))
            expected++;
        cr_assert_eq(scan_count_line_ends(text), expected);
    }
}
