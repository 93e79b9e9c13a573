#include "worker/define.h"

#include "base/digest.h"
#include "worker/accumulator.h"
#include "worker/ambient.h"
#include "worker/broadcast.h"
#include "worker/code.h"
#include "worker/field_reads.h"
#include "worker/inspect.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/state.h"

/* The number of parameters of a script's or module's Lua function; -1 if it is any other, or takes `...`. */
static int parameter_count(lua_State *L, int function) {
    if (!is_lua_function(L, function)) return -1;
    lua_Debug about;
    lua_pushvalue(L, function);
    lua_getinfo(L, ">Su", &about);
    return about.isvararg || state_is_library_chunk(about.source) ? -1 : about.nparams;
}

static bool takes_key_function(const char *label) {
    static const char *const labels[] = {"sortBy", "top", "takeOrdered", "topByKey", "min", "max"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcmp(label, labels[i]) == 0) return true;
    return false;
}

/* These would take a pair's key alone, or its value for an option. */
static bool is_unary(const char *library_name) {
    static const char *const names[] = {"tostring",       "tonumber",           "type",
                                        "rawlen",         "string.len",         "string.lower",
                                        "string.upper",   "string.reverse",     "math.abs",
                                        "math.ceil",      "math.floor",         "math.sqrt",
                                        "math.tointeger", "table.concat",       "utf8.len",
                                        "sparkl.trim",    "sparkl.json.encode", "sparkl.json.decode"};
    for (size_t i = 0; library_name && i < COUNT_OF(names); i++)
        if (strcmp(library_name, names[i]) == 0) return true;
    return false;
}

static void check_record_arity(lua_State *L, int function, bool pairs, const char *label) {
    int count = parameter_count(L, function);
    if (pairs && is_unary(state_library_name(L, function)))
        raise_plain(L,
                    "%s: the records are pairs, but %s is for one value: call it from a function of (key, "
                    "value), or use mapValues",
                    label, state_library_name(L, function));
    if (pairs && count == 1)
        raise_plain(
            L,
            "%s: the records are pairs, so the function takes (key, value), but it has one parameter: "
            "write (k, _) or (_, v)",
            label);
    if (!pairs && count == 2 && takes_key_function(label))
        raise_plain(L,
                    "%s: the function gives the key of one record, and is not a comparison of two (if the "
                    "records are {key, value} lists, call toPairs() first)",
                    label);
    if (!pairs && count >= 2)
        raise_plain(L,
                    "%s: the records are single values, but the function has %d parameters: if they are "
                    "{key, value} lists, call toPairs() first",
                    label, count);
}

static void check_fold_arity(lua_State *L, const StepSpec *spec) {
    for (int slot = SLOT_FUNCTION; slot <= SLOT_CREATE; slot++) {
        int count = spec->slots[slot] ? parameter_count(L, spec->slots[slot]) : 0;
        if (slot == SLOT_CREATE && count > 1)
            raise_plain(L, "%s: create is given a value alone, but it has %d parameters", spec->label, count);
        if (count > 2)
            raise_plain(L,
                        "%s: a function that combines is given two values, but this has %d parameters: "
                        "operations by key pass no key, and the others pass a pair as one {key, value} list",
                        spec->label, count);
    }
}

/* `function(line) line:find("x") end` is how Scala is written, and in Lua it drops every record. */
static void check_returns(lua_State *L, const StepSpec *spec, Returns returns) {
    bool filters = spec->op == STEP_FILTER || spec->op == STEP_FILTER_MAP;
    bool expands = spec->op == STEP_FLAT_MAP || spec->op == STEP_FLAT_MAP_VALUES;
    if ((filters && returns.omission != OMISSION_NONE) || (expands && returns.omission == OMISSION_OF_TEXT))
        raise_plain(L, "%s: the function never returns anything: write `return` before its last call",
                    spec->label);
}

static void check_arity(lua_State *L, const StepSpec *spec) {
    int function = spec->slots[SLOT_FUNCTION];
    if (spec->op == STEP_COMBINE) check_fold_arity(L, spec);
    if (!function || spec->op > STEP_FOREACH) return;
    if (spec->op != STEP_MAP_VALUES && spec->op != STEP_FLAT_MAP_VALUES)
        check_record_arity(L, function, spec->pairs_in, spec->label);
    else if (parameter_count(L, function) >= 2)
        raise_plain(
            L, "%s: the function is given the value alone, but it has %d parameters: use map for the key",
            spec->label, parameter_count(L, function));
}

static bool gives_pairs(const StepSpec *spec, Returns returns) {
    switch (spec->op) {
    case STEP_MAP: return spec->pairs_out || returns.pair || returns.pair_of_false;
    case STEP_FILTER_MAP: return spec->pairs_out || returns.pair;
    case STEP_FILTER: return spec->pairs_in;
    case STEP_FLAT_MAP:
    case STEP_PARTITION:
    case STEP_PARTITION_WITH_INDEX: return spec->pairs_out;
    case STEP_MAP_VALUES:
    case STEP_FLAT_MAP_VALUES:
    case STEP_KEY_BY:
    case STEP_TO_PAIRS: return true;
    default: return false;
    }
}

static CodeHeader describe_functions(lua_State *L, const StepSpec *spec, Arena *arena) {
    const int *slots = spec->slots;
    CodeHeader header;
    memset(&header, 0, sizeof header);
    Returns returns = {0};
    for (int slot = SLOT_CREATE; slot >= SLOT_FUNCTION; slot--) {
        if (!slots[slot]) continue;
        returns = inspect_returns(L, slots[slot], arena);
        header.assert_message |= returns.assert_message;
    }
    check_returns(L, spec, returns);
    header.op = (uint8_t)spec->op;
    header.pairs_in = spec->pairs_in;
    header.pairs_out = gives_pairs(spec, returns);
    header.has_function = slots[SLOT_FUNCTION] != 0;
    header.add_merges = spec->op == STEP_COMBINE &&
                        (!slots[SLOT_MERGE] || lua_rawequal(L, slots[SLOT_MERGE], slots[SLOT_FUNCTION]));
    return header;
}

static void pack_slots(lua_State *L, const StepSpec *spec, Packer *packer) {
    static const char *const names[STEP_SLOTS] = {"the function", "merge", "create", "zero"};
    if (spec->slots[SLOT_ZERO])
        record_view(L, spec->slots[SLOT_ZERO], lua_pushfstring(L, "the zero value of %s", spec->label));
    lua_createtable(L, STEP_SLOTS, 0);
    for (int slot = 0; slot < STEP_SLOTS; slot++) {
        if (!spec->slots[slot]) continue;
        lua_pushvalue(L, spec->slots[slot]);
        lua_rawseti(L, -2, slot + 1);
    }
    ambient_pack(L, packer, (Roots){lua_gettop(L), STEP_SLOTS, names});
}

static void append_with_nul(Buffer *buffer, const char *text) {
    buffer_append(buffer, text ? text : "", (text ? strlen(text) : 0) + 1);
}

static void append_search_paths(lua_State *L, Buffer *code) {
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    bool has_package = lua_getfield(L, -1, "package") == LUA_TTABLE;
    append_with_nul(code, has_package && lua_getfield(L, top + 2, "path") ? lua_tostring(L, -1) : NULL);
    append_with_nul(code, has_package && lua_getfield(L, top + 2, "cpath") ? lua_tostring(L, -1) : NULL);
    lua_settop(L, top);
}

/* Appends the broadcasts' blobs to `blobs`, and notes in the header what else it needs. */
static void list_shared_variables(lua_State *L, const StepSpec *spec, Packer *packer, CodeHeader *header,
                                  Buffer *blobs) {
    for (lua_Integer i = 1; lua_rawgeti(L, packer->needs, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        const Broadcast *broadcast = luaL_testudata(L, -1, BROADCAST_TYPE);
        bool is_accumulator = luaL_testudata(L, -1, ACCUMULATOR_TYPE) != NULL;
        header->has_accumulators |= is_accumulator;
        header->has_outside_tables |= !is_accumulator && !ambient_is_library(L, -1);
        if (!broadcast) continue;
        if (!broadcast->blob || broadcast->blob->store != spec->store)
            raise_plain(L, "%s: the function uses a broadcast of another context", spec->label);
        buffer_append(blobs, &broadcast->blob, sizeof(Blob *));
    }
    lua_pop(L, 1);
}

static void append_graphs(lua_State *L, Packer *packer, CodeHeader *header) {
    header->fingerprint = header->op | header->pairs_in << 8 | header->pairs_out << 16;
    lua_Integer count = (lua_Integer)lua_rawlen(L, packer->graphs);
    for (lua_Integer i = 1; i <= count; i++, lua_pop(L, 2)) {
        lua_rawgeti(L, packer->graphs, i);
        lua_rawgeti(L, -1, PACKED_BYTES);
        Slice bytes = stack_slice(L, -1);
        Graph graph;
        graph_read(bytes.bytes, &graph);
        header->digest = digest_chain_word(header->digest, graph.header.digest);
        header->functions = graph.header.functions;
        header->fingerprint = digest_chain_word(header->fingerprint, graph.header.fingerprint);
        buffer_append(&packer->result, bytes.bytes, bytes.size);
    }
    header->patch_count = count ? (uint32_t)count - 1 : 0;
}

StepDefinition step_define(lua_State *L, const StepSpec *spec) {
    int top = lua_gettop(L);
    check_arity(L, spec);
    Packer *packer = packer_push(L, spec->label);
    CodeHeader header = describe_functions(L, spec, &packer->arena);
    packer->embeds_broadcasts = !spec->store;
    if (header.has_function) pack_slots(L, spec, packer);
    header.writes = packer->demands.writes;

    Buffer *code = &packer->result, *blobs = &packer->objects;
    buffer_append(code, &header, sizeof header);
    append_with_nul(code, spec->label);
    append_with_nul(code, spec->site);
    if (packer->demands.writes)
        append_search_paths(L, code); /* every use of a module counts as writing */
    else
        buffer_append(code, "\0", 2);
    field_reads_append(L, packer, &header, spec->slots[SLOT_FUNCTION], code);
    buffer_clear(blobs);
    list_shared_variables(L, spec, packer, &header, blobs);
    append_graphs(L, packer, &header);
    if (code->failed || blobs->failed) raise_no_memory(L);
    memcpy(code->bytes, &header, sizeof header);

    /* One Lua object holds the result, so that the collector knows its size. */
    char *kept = lua_newuserdatauv(L, blobs->size + code->size, 1);
    if (blobs->size) memcpy(kept, blobs->bytes, blobs->size);
    memcpy(kept + blobs->size, code->bytes, code->size);
    lua_pushvalue(L, packer->needs);
    lua_setiuservalue(L, -2, 1);
    StepDefinition definition = {{kept + blobs->size, code->size},
                                 header.pairs_out,
                                 (Blob *const *)kept,
                                 blobs->size / sizeof(Blob *)};
    packer_release(packer);
    keep_top(L, top);
    return definition;
}
