#include "library/text.h"

#include "library/lanes.h"
#include "library/number.h"

#define FIRST_CAPACITY 128

/* Every result has READ_AHEAD after it, the empty one too. */
static char *allocate(Arena *arena, size_t size) {
    return size <= VALUE_SIZE_LIMIT ? arena_alloc(arena, size) : NULL;
}

int64_t text_compare(Slice a, Slice b) {
    size_t common = size_min(a.size, b.size);
    int order = common ? memcmp(a.bytes, b.bytes, common) : 0;
    return order ? order : (int64_t)a.size - (int64_t)b.size;
}

int64_t text_find(Slice text, Slice needle, size_t from) {
    if (needle.size == 0) return (int64_t)from;
    if (needle.size > text.size - from) return -1;
    const char *found = needle.size == 1
                            ? memchr(text.bytes + from, needle.bytes[0], text.size - from)
                            : memmem(text.bytes + from, text.size - from, needle.bytes, needle.size);
    return found ? found - text.bytes : -1;
}

static bool is_newest(const TextBuilder *builder, const Arena *arena) {
    return builder->bytes && builder->bytes + builder->capacity == arena->next;
}

bool text_builder_grow(TextBuilder *builder, Arena *arena, size_t more) {
    builder->failed |= more > VALUE_SIZE_LIMIT - size_min(builder->size, VALUE_SIZE_LIMIT);
    if (builder->failed) return false;
    size_t capacity =
        size_max(size_max(2 * builder->capacity, FIRST_CAPACITY), (builder->size + more + 8) & ~7UL);
    if (is_newest(builder, arena) && (size_t)(arena->end - builder->bytes) > capacity) {
        arena->next = builder->bytes + capacity;
    } else {
        char *bytes = arena_alloc(arena, capacity);
        builder->failed = !bytes;
        if (!bytes) return false;
        if (builder->bytes) memcpy(bytes, builder->bytes, builder->size);
        builder->bytes = bytes;
    }
    builder->capacity = capacity;
    return true;
}

/* Most pieces are short, and one fixed-size move beats a call. There is room for a Lanes more. */
static void copy_piece(char *to, Slice piece) {
    if (piece.size > sizeof(Lanes)) {
        memcpy(to, piece.bytes, piece.size);
    } else if (piece.size) {
        Lanes lanes = lanes_load(piece.bytes);
        memcpy(to, &lanes, sizeof lanes);
    }
}

static inline void add_piece(TextBuilder *builder, Arena *arena, Slice piece) {
    char *end = text_builder_reserve(builder, arena, piece.size + sizeof(Lanes));
    if (!end) return;
    copy_piece(end, piece);
    builder->size += piece.size;
}

static inline void add_value(TextBuilder *builder, Arena *arena, Value value) {
    if (value.kind == VALUE_STRING) {
        add_piece(builder, arena, value_slice(value));
        return;
    }
    builder->failed |= !value_is_number(value);
    char *end = builder->failed ? NULL : text_builder_reserve(builder, arena, NUMBER_TEXT_LIMIT);
    if (!end) return;
    size_t size =
        value.kind == VALUE_INTEGER ? integer_write(end, value.integer) : float_write(end, value.real);
    builder->failed = size == 0;
    builder->size += size;
}

void text_builder_add(TextBuilder *builder, Arena *arena, Slice piece) {
    add_piece(builder, arena, piece);
}

void text_builder_add_value(TextBuilder *builder, Arena *arena, Value value) {
    add_value(builder, arena, value);
}

static Slice built_text(const TextBuilder *builder) {
    if (builder->failed || builder->size > VALUE_SIZE_LIMIT) return TEXT_DECLINED;
    return (Slice){builder->bytes, builder->size};
}

Slice text_builder_finish(TextBuilder *builder, Arena *arena) {
    if (!builder->bytes && !builder->failed) return (Slice){allocate(arena, 0), 0};
    if (is_newest(builder, arena)) {
        builder->capacity = (builder->size + 7) & ~7UL;
        arena->next = builder->bytes + builder->capacity;
    }
    return built_text(builder);
}

/* Starts with what is free in the arena's chunk, so that a short result needs no call to grow. */
static TextBuilder builder_at_end(Arena *arena) {
    size_t room = ((uintptr_t)arena->end - (uintptr_t)arena->next) & ~7UL;
    if (room <= FIRST_CAPACITY) return (TextBuilder){0};
    TextBuilder builder = {.bytes = arena->next, .capacity = FIRST_CAPACITY};
    arena->next += FIRST_CAPACITY;
    return builder;
}

Slice text_concat(Arena *arena, const Value *parts, size_t count) {
    TextBuilder builder = builder_at_end(arena);
    for (size_t i = 0; i < count; i++) add_value(&builder, arena, parts[i]);
    return text_builder_finish(&builder, arena);
}

Slice text_join(Arena *arena, const Value *parts, size_t count, Slice separator) {
    TextBuilder builder = builder_at_end(arena);
    for (size_t i = 0; i < count; i++) {
        if (i) add_piece(&builder, arena, separator);
        add_value(&builder, arena, parts[i]);
    }
    return text_builder_finish(&builder, arena);
}

static bool holds_exactly(const TextBuilder *builder, Value text) {
    return builder->bytes == text.bytes && builder->size == text.size && !builder->failed;
}

Slice text_append(Arena *arena, GrowingTexts *growing, const Value *parts, size_t count) {
    if (parts[0].kind != VALUE_STRING || parts[0].size < FIRST_CAPACITY)
        return text_concat(arena, parts, count);
    TextBuilder *latest = growing->latest;
    size_t found = 0;
    while (found < COUNT_OF(growing->latest) - 1 && !holds_exactly(&latest[found], parts[0])) found++;
    bool continues = holds_exactly(&latest[found], parts[0]);
    TextBuilder builder = continues ? latest[found] : (TextBuilder){0};
    for (size_t i = continues; i < count; i++) add_value(&builder, arena, parts[i]);
    memmove(latest + 1, latest, found * sizeof *latest);
    *latest = builder;
    return continues ? built_text(latest) : text_builder_finish(latest, arena);
}

/* Flips the case of the 26 letters from `first`. */
static inline Slice flip_case(Arena *arena, Slice text, unsigned char first) {
    char *bytes = arena_alloc(arena, (text.size + sizeof(Lanes) - 1) & ~(sizeof(Lanes) - 1));
    for (size_t i = 0; bytes && i < text.size; i += sizeof(Lanes)) {
        Lanes lanes = lanes_load(text.bytes + i);
        lanes ^= (Lanes)(lanes - first < 26) & ('a' - 'A');
        memcpy(bytes + i, &lanes, sizeof lanes);
    }
    return (Slice){bytes, text.size};
}

Slice text_upper(Arena *arena, Slice text) {
    return flip_case(arena, text, 'a');
}

Slice text_lower(Arena *arena, Slice text) {
    return flip_case(arena, text, 'A');
}

Slice text_reverse(Arena *arena, Slice text) {
    char *bytes = allocate(arena, text.size);
    for (size_t i = 0; bytes && i < text.size; i++) bytes[i] = text.bytes[text.size - 1 - i];
    return (Slice){bytes, text.size};
}

Slice text_repeat(Arena *arena, Slice text, int64_t times, Slice separator) {
    size_t period = text.size + separator.size, size;
    if (times <= 0 || period == 0) return (Slice){allocate(arena, 0), 0};
    if (__builtin_mul_overflow(period, times, &size)) return TEXT_DECLINED;
    char *bytes = allocate(arena, size);
    if (!bytes) return TEXT_DECLINED;
    if (text.size) memcpy(bytes, text.bytes, text.size);
    if (separator.size) memcpy(bytes + text.size, separator.bytes, separator.size);
    for (size_t done = period; done < size; done *= 2)
        memcpy(bytes + done, bytes, size_min(done, size - done));
    return (Slice){bytes, size - separator.size};
}

Slice text_of_bytes(Arena *arena, const int64_t *codes, size_t count) {
    char *bytes = allocate(arena, count);
    for (size_t i = 0; bytes && i < count; i++) {
        if ((uint64_t)codes[i] > UINT8_MAX) return TEXT_DECLINED;
        bytes[i] = (char)codes[i];
    }
    return (Slice){bytes, count};
}
