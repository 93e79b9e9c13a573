#include <criterion/criterion.h>
#include <pthread.h>

#include "base/random.h"
#include "support/read_splits.h"

#define PIECES 40

static const Field latin1[] = {{{.kind = VALUE_STRING, .size = 8, .bytes = "encoding"},
                                {.kind = VALUE_STRING, .size = 6, .bytes = "latin1"}},
                               {{0}, {0}}};

static void append_random(Buffer *text, Random *random, const char *alphabet, size_t size) {
    while (size--) buffer_append_byte(text, alphabet[random_up_to(random, strlen(alphabet) - 1)]);
}

/* Long enough that a task cannot see the start of the file, and full of stray quotes. */
Test(splits, any_csv_is_the_same_however_it_is_cut) {
    static const char *const alphabets[] = {"a,\n\"", "aaaa,,\n\r\" ", ",\n\"", "aaaaaaaaaaaaaaaa,,\n\""};
    const Field options[] = {{value_text("separator"), value_text(",")},
                             {value_text("onError"), value_text("skip")}};
    for (uint64_t seed = 0; seed < 40; seed++) {
        Random random = random_seeded(seed, 0, 0);
        Buffer text = {0};
        buffer_append_text(&text, "x,y\n");
        append_random(&text, &random, alphabets[seed % COUNT_OF(alphabets)], 30000);
        buffer_append_text(&text, "a\"\n");
        Buffer whole = {0}, cut = {0};
        cr_assert(test_read_all("csv", buffer_slice(&text), MIB, options, &whole));
        cr_assert(test_read_all("csv", buffer_slice(&text), 500 + seed * 97, options, &cut));
        cr_assert(whole.size && slice_equal(buffer_slice(&whole), buffer_slice(&cut)), "seed %d", (int)seed);
        buffer_destroy(&text);
        buffer_destroy(&whole);
        buffer_destroy(&cut);
    }
}

typedef struct Race {
    TestInput input;
    Buffer expected[PIECES];
    atomic_uint started, wrong;
    uint32_t stride;
} Race;

static void *read_pieces(void *data) {
    Race *race = data;
    for (uint32_t turn; (turn = race->started++) < 2 * PIECES;) {
        uint32_t piece = turn * race->stride % PIECES;
        Buffer records = {0};
        Error error;
        race->wrong += !test_input_read(&race->input, piece, &records, &error) ||
                       !slice_equal(buffer_slice(&records), buffer_slice(&race->expected[piece]));
        buffer_destroy(&records);
    }
    return NULL;
}

/* A converted file can be read only in order, so it goes through the relay; a plain one does not. */
Test(splits, the_relay_gives_each_piece_in_any_order_and_to_any_thread) {
    Random random = random_seeded(1, 0, 0);
    Buffer text = {0};
    Error error;
    Race race = {0};
    append_random(&text, &random, "abcdefg\r\n", (size_t)PIECES * 1000);
    cr_assert(test_input_open(&race.input, "text", buffer_slice(&text), 1000, (Field[2]){0}, &error));
    for (uint32_t i = 0; i < PIECES; i++)
        cr_assert(test_input_read(&race.input, i, &race.expected[i], &error));
    test_input_close(&race.input);

    cr_assert(test_input_open(&race.input, "text", buffer_slice(&text), 1000, latin1, &error));
    cr_assert_eq(race.input.splits.count, PIECES);
    for (race.stride = 1; race.stride < PIECES; race.stride += 2) {
        pthread_t threads[3];
        race.started = 0;
        for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, read_pieces, &race);
        for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    }
    cr_assert_eq(race.wrong, 0);
    test_input_close(&race.input);
    for (size_t i = 0; i < PIECES; i++) buffer_destroy(&race.expected[i]);
    buffer_destroy(&text);
}
