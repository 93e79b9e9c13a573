/* Checking encodings that come from outside the process. */
#include "record/codec.h"

#include "record/table.h"

/* Each of these returns the end of what it checked, or NULL if that is malformed. */
static const char *check_value(const char *at, const char *end, int depth);

static const char *check_values(const char *at, const char *end, size_t count, bool holes, int depth) {
    for (size_t i = 0; at && i < count; i++) {
        if (at == end || (*at == TAG_NIL && !holes)) return NULL;
        at = check_value(at, end, depth);
    }
    return at;
}

static bool check_list(const char *body, const char *end, int depth) {
    return end - body >= 4 && check_values(body + 4, end, load_u32(body), true, depth) == end;
}

static bool check_map(const char *body, const char *end, int depth) {
    if (end - body < 8 || load_u32(body + 4) > (size_t)(end - body - 8)) return false;
    const char *keys_end = body + 8 + load_u32(body + 4);
    return check_values(body + 8, keys_end, load_u32(body), false, depth) == keys_end &&
           check_values(keys_end, end, load_u32(body), false, depth) == end;
}

static bool check_object(const char *body, const char *end, int depth) {
    if (body == end || !(*body == TAG_STRING || (unsigned char)*body >= TAG_SHORT_STRING)) return false;
    const char *table = check_value(body, end, depth);
    if (!table || table == end || (*table != TAG_LIST && *table != TAG_MAP)) return false;
    return check_value(table, end, depth) == end;
}

static const char *check_sized(unsigned tag, const char *at, const char *end, int depth) {
    if (end - at < 4) return NULL;
    size_t size = load_u32(at);
    const char *body = at + 4;
    if (size > VALUE_SIZE_LIMIT || size > (size_t)(end - body)) return NULL;
    end = body + size;
    if (tag == TAG_STRING) return end;
    if (tag == TAG_OBJECT) return check_object(body, end, depth) ? end : NULL;
    if (depth >= STORED_DEPTH_LIMIT) return NULL;
    return (tag == TAG_LIST ? check_list : check_map)(body, end, depth + 1) ? end : NULL;
}

static const char *check_value(const char *at, const char *end, int depth) {
    unsigned tag = (unsigned char)*at++;
    size_t size;
    if (tag >= TAG_SHORT_STRING)
        size = tag - TAG_SHORT_STRING;
    else if (tag == TAG_INT32)
        size = 4;
    else if (tag == TAG_INT64 || tag == TAG_FLOAT)
        size = 8;
    else if (tag < TAG_INT64)
        size = 0;
    else
        return tag <= TAG_OBJECT ? check_sized(tag, at, end, depth) : NULL;
    return size <= (size_t)(end - at) ? at + size : NULL;
}

bool values_validate(Slice bytes, size_t count, Error *error) {
    if (bytes.size == 0 && count == 0) return true;
    if (bytes.size > 0) {
        const char *end = bytes.bytes + bytes.size;
        if (check_values(bytes.bytes, end, count, false, 0) == end) return true;
    }
    return error_set(error, ERROR_DATA, "its records are malformed, or nested over %d deep",
                     STORED_DEPTH_LIMIT);
}
