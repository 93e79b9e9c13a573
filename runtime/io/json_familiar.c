#include "io/json_familiar.h"

#include <stdlib.h>

#include "io/decimal.h"
#include "io/json_encoding.h"
#include "io/json_tokens.h"
#include "io/scan.h"
#include "record/order.h"

#define TEXT_LIMIT (64 * KIB)
#define UNUSUAL_LIMIT 256   /* bytes in a string that is not plain ASCII: json.c is faster with more */
#define LONG_NUMBER_LIMIT 8 /* in a text, for the same reason */
#define DEPTH_LIMIT 12
#define KEYS_IN_FORM 64 /* a bit each */
#define KEY_LIMIT 1024  /* in all the forms: more are data, and not names */
#define KEY_BYTES 54    /* so that comparing one stays within READ_AHEAD */
#define EXACT_DIGITS 15 /* so many fit in a float, so one division gives the nearest to a decimal */
#define PATIENCE 8      /* declined texts in a row, after which it rests */
#define REST 256        /* texts */

#define INLINE static ALWAYS_INLINE

typedef struct Key {
    char quoted[KEY_BYTES + 2];
    uint32_t size;      /* with its quotes */
    uint32_t next;      /* the key that followed it last time */
    struct Form *inner; /* of the objects in its value */
} Key;

/* The keys that the objects in one place have had, in ascending order. */
typedef struct Form {
    uint32_t count, first;
    Key *keys[KEYS_IN_FORM];
} Form;

struct JsonFamiliar {
    Form *root;
    Arena forms;
    size_t key_count;
    unsigned declined, resting;

    const char *end; /* of the text, whose last byte is a brace: so no number, word or space passes it */
    Arena inner;     /* its tables within tables, and its unescaped strings */
    unsigned long_numbers;
    Buffer lists[DEPTH_LIMIT];
};

static const int64_t tens[EXACT_DIGITS] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};

JsonFamiliar *json_familiar_new(void) {
    return calloc(1, sizeof(JsonFamiliar));
}

void json_familiar_delete(JsonFamiliar *self) {
    if (!self) return;
    arena_destroy(&self->forms);
    arena_destroy(&self->inner);
    for (size_t i = 0; i < DEPTH_LIMIT; i++) buffer_destroy(&self->lists[i]);
    free(self);
}

INLINE const char *skip_space(const char *at) {
    while (UNLIKELY(json_is_space(*at))) at++;
    return at;
}

/* The first quote, backslash or control character, or with `stops_at_high` any byte that is not ASCII. The
 * result may be past the end. */
INLINE const char *find_special(const char *at, const char *end, bool stops_at_high) {
    for (; at < end; at += sizeof(Bytes)) {
        Bytes bytes;
        memcpy(&bytes, at, sizeof bytes);
        Bytes special = (Bytes)((bytes == '"') | (bytes == '\\') | ((bytes & (char)0xe0) == 0));
        uint64_t mask = high_bits(stops_at_high ? special | bytes : special);
        if (mask) return at + __builtin_ctzll(mask);
    }
    return at;
}

/* The readers are given the start of a value, and return its end; or NULL to decline. */

static char *write_unescaped_code(char *to, const char *digits) {
    unsigned code = 0;
    for (int i = 0; i < 4; i++) {
        unsigned digit = (unsigned char)digits[i] - '0', letter = ((unsigned char)digits[i] | 0x20U) - 'a';
        if (digit > 9 && letter > 5) return NULL;
        code = code * 16 + (digit <= 9 ? digit : letter + 10);
    }
    if (code >= 0xd800 && code < 0xe000) return NULL;
    if (code >= 0x800) *to++ = (char)(0xe0 | code >> 12);
    if (code >= 0x80) *to++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
    *to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    return to;
}

static bool unescape(JsonFamiliar *self, Value *string) {
    static const char meanings[UINT8_MAX + 1] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                                 ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    char *bytes = arena_alloc(&self->inner, string->size), *to = bytes;
    for (const char *at = string->bytes, *end = at + string->size; to && at < end; at++) {
        if (*at != '\\') {
            *to++ = *at;
        } else if (*++at == 'u') {
            to = write_unescaped_code(to, at + 1);
            at += 4;
        } else {
            *to = meanings[(unsigned char)*at];
            to = *to ? to + 1 : NULL;
        }
    }
    if (to) *string = value_string(bytes, (size_t)(to - bytes));
    return to != NULL;
}

/* `at` is the first byte of it that is not plain ASCII. */
static const char *read_unusual_string(JsonFamiliar *self, const char *start, const char *at, Value *value) {
    bool has_escapes = false, is_ascii = true;
    const char *end = start + size_min((size_t)(self->end - start), UNUSUAL_LIMIT);
    for (; at < end && *at != '"'; at = find_special(at, end, is_ascii)) {
        if ((unsigned char)*at < ' ') return NULL;
        is_ascii &= *at == '\\';
        has_escapes |= *at == '\\';
        at += *at == '\\' ? 2 : 1;
    }
    if (at >= end) return NULL;
    *value = value_string(start, (size_t)(at - start));
    if (!is_ascii && !json_is_utf8(value->bytes, value->size)) return NULL;
    return !has_escapes || unescape(self, value) ? at + 1 : NULL;
}

INLINE const char *read_string(JsonFamiliar *self, const char *start, Value *value) {
    const char *at = find_special(++start, self->end, true);
    if (UNLIKELY(at >= self->end || *at != '"')) return read_unusual_string(self, start, at, value);
    *value = value_string(start, (size_t)(at - start));
    return at + 1;
}

/* At least one, which it appends to the number. Eight are taken at a time, as their count is hard to predict.
 */
INLINE const char *read_digits(const char *start, uint64_t *number) {
    for (const char *at = start;; at += 8) {
        uint64_t word = load_u64(at) ^ 0x3030303030303030U;
        uint64_t others = (word | (word + 0x0606060606060606U)) & 0xf0f0f0f0f0f0f0f0U;
        unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
        if (count == 0) return at > start ? at : NULL;
        word <<= 64 - 8 * count;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
        *number = *number * (uint64_t)tens[count] + (uint32_t)(word * 10000 + (word >> 32));
        if (count < 8) return at + count;
    }
}

/* `at` is the end of its digits, where an exponent may follow. */
static const char *read_long_number(const char *start, const char *at, bool has_point, Value *value) {
    bool has_exponent = (*at | 0x20) == 'e';
    if (has_exponent && !(at = read_digits(at + 1 + (at[1] == '+' || at[1] == '-'), &(uint64_t){0})))
        return NULL;
    size_t size = (size_t)(at - start);
    *value = (Value){.kind = has_point || has_exponent ? VALUE_FLOAT : VALUE_INTEGER};
    bool is_read = value->kind == VALUE_FLOAT ? decimal_read_float(start, size, &value->real)
                                              : decimal_read_integer(start, size, &value->integer);
    return is_read ? at : NULL;
}

INLINE const char *read_number(JsonFamiliar *self, const char *start, Value *value) {
    bool is_negative = *start == '-';
    uint64_t digits = 0;
    const char *first = start + is_negative, *point = read_digits(first, &digits);
    if (!point || (*first == '0' && point > first + 1)) return NULL;
    bool has_point = *point == '.';
    const char *at = has_point ? read_digits(point + 1, &digits) : point;
    if (!at) return NULL;
    if (UNLIKELY(at - first - has_point > EXACT_DIGITS || (*at | 0x20) == 'e'))
        return self->long_numbers++ < LONG_NUMBER_LIMIT ? read_long_number(start, at, has_point, value)
                                                        : NULL;
    if (has_point)
        *value = value_float((is_negative ? -(double)digits : (double)digits) / (double)tens[at - point - 1]);
    else
        *value = value_integer(is_negative ? -(int64_t)digits : (int64_t)digits);
    return at;
}

INLINE const char *read_word(const char *at, Slice word, ValueKind kind, Value *value) {
    *value = (Value){.kind = kind};
    return memcmp(at, word.bytes, word.size) == 0 ? at + word.size : NULL;
}

static const char *read_array(JsonFamiliar *self, const char *at, Form **form, int depth, Value *value);
static const char *read_object(JsonFamiliar *self, const char *at, Form **known, int depth, Arena *arena,
                               Value *value);

/* This also passes the spaces on both sides, and leaves a byte of the text to read. */
INLINE const char *read_item(JsonFamiliar *self, const char *at, Form **form, int depth, Value *value) {
    switch (*(at = skip_space(at))) {
    case '"': at = read_string(self, at, value); break;
    case '{': at = read_object(self, at, form, depth + 1, &self->inner, value); break;
    case '[': at = read_array(self, at, form, depth + 1, value); break;
    case 't': at = read_word(at, slice_of("true"), VALUE_TRUE, value); break;
    case 'f': at = read_word(at, slice_of("false"), VALUE_FALSE, value); break;
    case 'n': at = read_word(at, slice_of("null"), VALUE_NULL, value); break;
    default: at = read_number(self, at, value);
    }
    return at && at < self->end ? skip_space(at) : NULL;
}

static const char *read_array(JsonFamiliar *self, const char *at, Form **form, int depth, Value *value) {
    if (depth == DEPTH_LIMIT) return NULL;
    Buffer *list = &self->lists[depth];
    buffer_clear(list);
    size_t begun = list_begin(list), count = 0;
    if (*skip_space(at + 1) == ']') at = skip_space(at + 1);
    for (Value item; *at == (count ? ',' : '['); count++) {
        if (!(at = read_item(self, at + 1, form, depth, &item))) return NULL;
        value_append(list, item);
    }
    list_end(list, begun, count);
    if (*at != ']' || list->failed) return NULL;
    *value = value_in(buffer_slice(list));
    return value_keep(value, &self->inner) ? at + 1 : NULL;
}

INLINE Slice name_of(const Key *key) {
    return (Slice){key->quoted + 1, key->size - 2};
}

INLINE bool is_key_at(const Key *key, const char *at) {
    return json_bytes_equal(key->quoted, at, key->size);
}

/* This moves the keys after it, so the text in hand is declined. */
static void learn_key(JsonFamiliar *self, Form *form, const char *at) {
    Value name;
    const char *end = *at == '"' ? read_string(self, at, &name) : NULL;
    if (!end || name.bytes != at + 1 || name.size > KEY_BYTES || form->count == KEYS_IN_FORM ||
        self->key_count == KEY_LIMIT)
        return;
    Key *key = arena_alloc(&self->forms, sizeof *key);
    if (!key) return;
    *key = (Key){.size = name.size + 2};
    memcpy(key->quoted, at, key->size);
    uint32_t place = form->count++;
    for (; place > 0; place--) {
        Slice before = name_of(form->keys[place - 1]);
        if (value_compare(value_string(before.bytes, before.size), name) < 0) break;
        form->keys[place] = form->keys[place - 1];
    }
    form->keys[place] = key;
    self->key_count++;
    self->declined = 0;
}

/* Corrects the place that was expected. */
static bool find_key(JsonFamiliar *self, Form *form, const char *at, uint32_t *expected) {
    for (uint32_t place = 0; place < form->count; place++) {
        if (!is_key_at(form->keys[place], at)) continue;
        *expected = place;
        return true;
    }
    learn_key(self, form, at);
    return false;
}

/* `size` is at least that of the encoded keys and values. */
INLINE bool encode_object(const Form *form, const Value *values, uint64_t present, size_t size, Arena *arena,
                          Value *object) {
    char *bytes = arena_alloc(arena, JSON_OBJECT_HEADER + size + SHORT_TEXT),
         *keys = bytes + JSON_OBJECT_HEADER, *to = keys;
    if (!bytes) return false;
    size_t count = 0;
    for (uint64_t rest = present; rest; rest &= rest - 1, count++) {
        Slice name = name_of(form->keys[__builtin_ctzll(rest)]);
        to = json_value_write(to, value_string(name.bytes, name.size));
    }
    size_t keys_size = (size_t)(to - keys);
    for (uint64_t rest = present; rest; rest &= rest - 1)
        to = json_value_write(to, values[__builtin_ctzll(rest)]);
    json_object_finish(bytes, count, keys_size, to);
    value_read(bytes, object);
    return true;
}

static const char *read_object(JsonFamiliar *self, const char *at, Form **known, int depth, Arena *arena,
                               Value *value) {
    if (!*known && (*known = arena_alloc(&self->forms, sizeof(Form)))) **known = (Form){0};
    Form *form = *known;
    if (!form || depth == DEPTH_LIMIT) return NULL;
    Value values[KEYS_IN_FORM];
    uint64_t present = 0;
    size_t size = 0;
    uint32_t *expected = &form->first;
    if (*skip_space(at + 1) == '}') at = skip_space(at + 1);
    for (char separator = '{'; *at == separator; separator = ',') {
        at = skip_space(at + 1);
        if (UNLIKELY(!form->count || !is_key_at(form->keys[*expected], at)) &&
            !find_key(self, form, at, expected))
            return NULL;
        uint32_t place = *expected;
        Key *key = form->keys[place];
        if (key->size >= (size_t)(self->end - at) || *(at = skip_space(at + key->size)) != ':') return NULL;
        if (!(at = read_item(self, at + 1, &key->inner, depth, &values[place]))) return NULL;
        present = (present & ~(1ULL << place)) | (uint64_t)(values[place].kind != VALUE_NULL) << place;
        size += key->size + VALUE_HEADER_LIMIT + values[place].size;
        expected = &key->next;
    }
    return *at == '}' && encode_object(form, values, present, size, arena, value) ? at + 1 : NULL;
}

bool json_familiar_parse(JsonFamiliar *self, Slice text, Arena *arena, Value *value) {
    while (text.size && json_is_space(text.bytes[text.size - 1])) text.size--;
    if (text.size < 2 || text.size > TEXT_LIMIT || text.bytes[0] != '{' || text.bytes[text.size - 1] != '}')
        return false;
    if (self->resting) {
        self->resting--;
        return false;
    }
    self->end = text.bytes + text.size;
    self->long_numbers = 0;
    if (arena_used(&self->inner) > TEXT_LIMIT) arena_reset(&self->inner);
    bool is_read = read_object(self, text.bytes, &self->root, 0, arena, value) == self->end;
    self->declined = is_read ? 0 : self->declined + 1;
    if (self->declined >= PATIENCE) self->resting = REST;
    return is_read;
}
