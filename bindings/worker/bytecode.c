#include "worker/bytecode.h"

#include <assert.h>

_Static_assert(LUA_VERSION_NUM == 504, "the bytecode is Lua 5.4's");

#define DUMP_HEADER_SIZE 32
#define ABSOLUTE_LINE (-128) /* in place of a difference between lines */

enum { DUMP_NIL = 0, DUMP_FALSE = 1, DUMP_TRUE = 17, DUMP_INTEGER = 3, DUMP_FLOAT = 19 };

typedef struct Reader {
    const char *at;
    Arena *arena;
} Reader;

static int read_byte(Reader *reader) {
    return (unsigned char)*reader->at++;
}

static size_t read_size(Reader *reader) {
    size_t size = 0;
    for (;;) {
        int byte = read_byte(reader);
        size = size << 7 | (byte & 127);
        if (byte & 128) return size;
    }
}

static int read_count(Reader *reader) {
    return (int)read_size(reader);
}

static Slice read_string(Reader *reader) {
    size_t size = read_size(reader);
    if (size == 0) return slice_of("?");
    reader->at += size - 1;
    return (Slice){reader->at - (size - 1), size - 1};
}

static void *read_array(Reader *reader, int *count, size_t item_size) {
    *count = read_count(reader);
    return arena_alloc(reader->arena, (size_t)*count * item_size);
}

static bool read_constant(Reader *reader, Value *constant) {
    int tag = read_byte(reader);
    if (tag == DUMP_NIL) {
        *constant = value_nil();
    } else if (tag == DUMP_FALSE || tag == DUMP_TRUE) {
        *constant = value_boolean(tag == DUMP_TRUE);
    } else if (tag == DUMP_INTEGER || tag == DUMP_FLOAT) {
        *constant = value_integer((int64_t)load_u64(reader->at));
        if (tag == DUMP_FLOAT) constant->kind = VALUE_FLOAT;
        reader->at += 8;
    } else {
        Slice text = read_string(reader);
        *constant = value_string(arena_copy_text(reader->arena, text), text.size);
        return constant->bytes != NULL && text.size <= VALUE_SIZE_LIMIT;
    }
    return true;
}

static bool read_lines(Reader *reader, Prototype *prototype) {
    int count = read_count(reader);
    const char *differences = reader->at;
    reader->at += count;
    read_count(reader);
    if (count == 0) return true;
    prototype->lines = arena_alloc(reader->arena, (size_t)count * sizeof(int));
    if (!prototype->lines) return false;
    for (int pc = 0, line = prototype->first_line; pc < count; pc++) {
        if ((signed char)differences[pc] == ABSOLUTE_LINE) {
            read_count(reader);
            line = read_count(reader);
        } else {
            line += (signed char)differences[pc];
        }
        prototype->lines[pc] = line;
    }
    return true;
}

static bool read_names(Reader *reader, Prototype *prototype) {
    prototype->locals = read_array(reader, &prototype->local_count, sizeof(LocalScope));
    if (!prototype->locals) return false;
    for (int i = 0; i < prototype->local_count; i++) {
        LocalScope *local = &prototype->locals[i];
        if (!(local->name = arena_copy_text(reader->arena, read_string(reader)))) return false;
        local->start = read_count(reader);
        local->end = read_count(reader);
    }
    for (int i = 0, count = read_count(reader); i < count; i++)
        if (!(prototype->upvalues[i].name = arena_copy_text(reader->arena, read_string(reader))))
            return false;
    return true;
}

static bool read_code(Reader *reader, Prototype *prototype) {
    prototype->code = read_array(reader, &prototype->code_count, sizeof(uint32_t));
    if (!prototype->code) return false;
    memcpy(prototype->code, reader->at, (size_t)prototype->code_count * sizeof(uint32_t));
    reader->at += (size_t)prototype->code_count * sizeof(uint32_t);

    prototype->constants = read_array(reader, &prototype->constant_count, sizeof(Value));
    if (!prototype->constants) return false;
    for (int i = 0; i < prototype->constant_count; i++)
        if (!read_constant(reader, &prototype->constants[i])) return false;

    prototype->upvalues = read_array(reader, &prototype->upvalue_count, sizeof(UpvalueSource));
    if (!prototype->upvalues) return false;
    for (int i = 0; i < prototype->upvalue_count; i++, reader->at += 3)
        prototype->upvalues[i] = (UpvalueSource){"?", reader->at[0] != 0, (unsigned char)reader->at[1]};
    return true;
}

/* Lua's parser bounds the depth of this recursion. */
static bool read_prototype(Reader *reader, Prototype *prototype) {
    read_string(reader);
    *prototype = (Prototype){.first_line = read_count(reader)};
    read_count(reader);
    prototype->parameter_count = read_byte(reader);
    prototype->is_vararg = read_byte(reader) != 0;
    prototype->register_count = read_byte(reader);
    if (!read_code(reader, prototype)) return false;
    prototype->children = read_array(reader, &prototype->child_count, sizeof(Prototype));
    if (!prototype->children) return false;
    for (int i = 0; i < prototype->child_count; i++)
        if (!read_prototype(reader, &prototype->children[i])) return false;
    return read_lines(reader, prototype) && read_names(reader, prototype);
}

static int append_piece(lua_State *L, const void *piece, size_t size, void *dump) {
    (void)L;
    buffer_append(dump, piece, size);
    return 0;
}

Prototype *prototype_read(lua_State *L, int index, Arena *arena) {
    assert(lua_isfunction(L, index) && !lua_iscfunction(L, index));
    Buffer dump = {0};
    lua_pushvalue(L, index);
    lua_dump(L, append_piece, &dump, false);
    lua_pop(L, 1);
    Prototype *prototype = dump.failed ? NULL : arena_alloc(arena, sizeof *prototype);
    if (prototype) {
        Reader reader = {dump.bytes + DUMP_HEADER_SIZE, arena};
        if (!read_prototype(&reader, prototype)) prototype = NULL;
        assert(!prototype || reader.at == dump.bytes + dump.size);
    }
    buffer_destroy(&dump);
    return prototype;
}
