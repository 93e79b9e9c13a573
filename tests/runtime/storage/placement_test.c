/* Stored partitions hold the keys that value_hash sent there, so format version 1 fixes its results. */
#include <criterion/criterion.h>

#include "base/digest.h"
#include "record/order.h"
#include "record/table.h"

Test(placement, the_hash_of_every_kind_of_key_is_that_of_version_1) {
    char text[300];
    Buffer table = {0};
    uint64_t digest = digest_chain_word(value_hash(value_boolean(false)), value_hash(value_boolean(true)));
    for (size_t i = 0; i < sizeof text; i++) {
        text[i] = (char)(i * 37);
        Value keys[] = {value_string(text, i), value_integer((int64_t)(i * 0x9E3779B97F4A7C15)),
                        value_float((double)i / 4)};
        for (size_t j = 0; j < COUNT_OF(keys); j++) {
            buffer_clear(&table);
            TABLE_APPEND(&table, {i % 2 ? value_integer(1) : value_text("name"), keys[j]});
            digest = digest_chain_word(digest, value_hash(keys[j]));
            digest = digest_chain_word(digest, value_hash(value_in(buffer_slice(&table))));
        }
    }
    buffer_destroy(&table);
    cr_assert_eq(digest, 0x59bd04e4b9d6cf7d, "%#llx", (unsigned long long)digest);
}
