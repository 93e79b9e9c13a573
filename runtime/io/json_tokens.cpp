#include "io/json_tokens.h"

#include <cstdlib>
#include <simdjson.h>

using simdjson::dom::element;
using simdjson::dom::element_type;

static_assert(JSON_PADDING >= simdjson::SIMDJSON_PADDING, "simdjson reads past the text");

struct JsonTokenizer {
    simdjson::dom::parser parser;
    size_t depth_limit = 0;
    JsonToken *tokens = nullptr;
    size_t capacity = 0;
    size_t string_bytes = 0;
    size_t objects = 0;
    simdjson::error_code failure = simdjson::SUCCESS;
};

/* These return the end of what they wrote. */

static JsonToken *put_container(JsonTokenizer *tokenizer, element value, JsonToken *token, size_t depth);

static inline JsonToken *put_string(JsonTokenizer *tokenizer, std::string_view text, JsonToken *token) {
    token->kind = JSON_STRING;
    token->size = static_cast<uint32_t>(text.size());
    token->bytes = text.data();
    tokenizer->string_bytes += text.size();
    return token + 1;
}

static inline __attribute__((always_inline)) JsonToken *put(JsonTokenizer *tokenizer, element value,
                                                            JsonToken *token, size_t depth) {
    *token = JsonToken{JSON_NULL, 0, {0}};
    switch (value.type()) {
    case element_type::STRING: return put_string(tokenizer, value.get_string().value_unsafe(), token);
    case element_type::INT64:
        token->kind = JSON_INTEGER;
        token->integer = value.get_int64().value_unsafe();
        break;
    case element_type::DOUBLE:
        token->kind = JSON_FLOAT;
        token->real = value.get_double().value_unsafe();
        break;
    case element_type::BOOL: token->kind = value.get_bool().value_unsafe() ? JSON_TRUE : JSON_FALSE; break;
    case element_type::UINT64: tokenizer->failure = simdjson::NUMBER_OUT_OF_RANGE; break;
    case element_type::NULL_VALUE: break;
    default: return put_container(tokenizer, value, token, depth + 1);
    }
    return token + 1;
}

static JsonToken *put_container(JsonTokenizer *tokenizer, element value, JsonToken *token, size_t depth) {
    JsonToken *end = token + 1;
    if (depth > tokenizer->depth_limit) {
        tokenizer->failure = simdjson::DEPTH_ERROR;
    } else if (value.is_array()) {
        simdjson::dom::array items = value.get_array().value_unsafe();
        token->kind = JSON_ARRAY;
        for (element item : items) end = put(tokenizer, item, end, depth);
    } else {
        simdjson::dom::object fields = value.get_object().value_unsafe();
        token->kind = JSON_OBJECT;
        tokenizer->objects++;
        for (auto field : fields)
            end = put(tokenizer, field.value, put_string(tokenizer, field.key, end), depth);
    }
    token->size = static_cast<uint32_t>(end - token - 1);
    return end;
}

static const char *describe(simdjson::error_code failure) {
    switch (failure) {
    case simdjson::MEMALLOC: return nullptr;
    case simdjson::EMPTY: return "it is empty";
    case simdjson::DEPTH_ERROR: return "it is nested deeper than the limit";
    case simdjson::UTF8_ERROR: return "it is not UTF-8; name its encoding with `encoding`";
    case simdjson::NUMBER_ERROR: return "a number is malformed, or does not fit in 64 bits";
    case simdjson::NUMBER_OUT_OF_RANGE:
        return "an integer is larger than 2^63 - 1, so it cannot be kept exact";
    case simdjson::UNCLOSED_STRING: return "a string is not closed";
    case simdjson::UNESCAPED_CHARS:
        return "a string has a line end, tab or other control character that is not escaped";
    case simdjson::STRING_ERROR: return "a string has a bad escape";
    case simdjson::T_ATOM_ERROR:
    case simdjson::F_ATOM_ERROR:
    case simdjson::N_ATOM_ERROR: return "a word is not true, false or null";
    default:
        return "a bracket, comma, colon or double quote is missing or out of place (JSON has no comments, "
               "NaN or Infinity)";
    }
}

/* All tokens but the first follow a bracket, comma or colon, and have a byte of their own. */
static bool make_room(JsonTokenizer *tokenizer, size_t text_size) {
    size_t most = text_size / 2 + 1;
    if (most <= tokenizer->capacity) return true;
    std::free(tokenizer->tokens);
    tokenizer->tokens = static_cast<JsonToken *>(std::malloc(most * sizeof(JsonToken)));
    tokenizer->capacity = tokenizer->tokens ? most : 0;
    return tokenizer->tokens != nullptr;
}

bool json_tokenize(JsonTokenizer *tokenizer, const char *text, size_t size, JsonTokens *tokens) {
    element root;
    tokenizer->string_bytes = tokenizer->objects = 0;
    tokenizer->failure = tokenizer->parser.parse(text, size, false).get(root);
    if (!tokenizer->failure && !make_room(tokenizer, size)) tokenizer->failure = simdjson::MEMALLOC;
    if (!tokenizer->failure) put(tokenizer, root, tokenizer->tokens, 0);
    *tokens = {tokenizer->tokens, tokenizer->string_bytes, tokenizer->objects,
               tokenizer->failure ? describe(tokenizer->failure) : nullptr};
    return !tokenizer->failure;
}

JsonTokenizer *json_tokenizer_new(size_t depth_limit) {
    auto *tokenizer = new (std::nothrow) JsonTokenizer;
    if (tokenizer) tokenizer->depth_limit = depth_limit;
    return tokenizer;
}

void json_tokenizer_delete(JsonTokenizer *tokenizer) {
    if (tokenizer) std::free(tokenizer->tokens);
    delete tokenizer;
}

bool json_is_utf8(const char *text, size_t size) {
    return simdjson::validate_utf8(text, size);
}
