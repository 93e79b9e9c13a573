/* string.unpack with a known format, as a load for each field. */
#include "compiler/lower_text.h"
#include "library/ascii.h"

#define FIELD_LIMIT 64 /* results */

typedef struct Unpacker {
    Translator *t;
    Ir *ir;
    Slice format; /* what is left of it */
    bool is_big_endian;
    Operand data;
    Ref offset;
    Operand fields[FIELD_LIMIT + 1];
    int count;
} Unpacker;

static uint64_t load_big_endian(const char *bytes, size_t size) {
    return __builtin_bswap64(load_u64(bytes)) >> (64 - 8 * size);
}

static double widen_float(uint64_t bits) {
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    return narrow;
}

/* The digits after an option. */
static int64_t take_size(Unpacker *unpacker, int64_t absent) {
    Slice *format = &unpacker->format;
    if (!format->size || !ascii_is_digit(format->bytes[0])) return absent;
    int64_t size = 0;
    for (; format->size && ascii_is_digit(format->bytes[0]) && size < INT32_MAX / 100; format->size--)
        size = size * 10 + (*format->bytes++ - '0');
    return size;
}

/* Declines unless the data has that many more bytes. */
static Operand take_bytes(Unpacker *unpacker, Ref size) {
    Ir *ir = unpacker->ir;
    Ref start = unpacker->offset, left = ir_binary(ir, IR_SUB, unpacker->data.size, start);
    guard(unpacker->t, ir_not(ir, ir_binary(ir, IR_BELOW, left, size)));
    unpacker->offset = ir_binary(ir, IR_ADD, start, size);
    return text_between(unpacker->t, unpacker->data, start, unpacker->offset);
}

static Ref take_unsigned(Unpacker *unpacker, int64_t size) {
    Ir *ir = unpacker->ir;
    Ref bytes = take_bytes(unpacker, ir_int(ir, size)).bits;
    if (unpacker->is_big_endian)
        return IR_CALL_C(ir, IR_INT, EFFECT_READS, load_big_endian, bytes, ir_int(ir, size));
    return ir_with(ir, IR_AND, ir_load(ir, IR_INT, bytes, 0), (int64_t)(UINT64_MAX >> (64 - 8 * size)));
}

static bool add_field(Unpacker *unpacker, Operand field) {
    unpacker->fields[unpacker->count++] = field;
    return unpacker->count <= FIELD_LIMIT;
}

/* A lower-case option is signed. */
static bool unpack_integer(Unpacker *unpacker, char option, int64_t size) {
    if (size < 1 || size > 8) return false;
    Ir *ir = unpacker->ir;
    int64_t sign = ascii_is_lower(option) ? (int64_t)((uint64_t)1 << (8 * size - 1)) : 0;
    Ref integer = ir_with(ir, IR_SUB, ir_with(ir, IR_XOR, take_unsigned(unpacker, size), sign), sign);
    return add_field(unpacker, operand_integer(unpacker->t, integer));
}

static bool unpack_float(Unpacker *unpacker, int64_t size) {
    Ir *ir = unpacker->ir;
    Ref bits = take_unsigned(unpacker, size);
    Ref real =
        size == 8 ? ir_cast(ir, IR_FLOAT, bits) : IR_CALL_C(ir, IR_FLOAT, EFFECT_NONE, widen_float, bits);
    return add_field(unpacker, operand_float(unpacker->t, real));
}

static bool unpack_fixed_text(Unpacker *unpacker, int64_t size) {
    return size >= 0 && add_field(unpacker, take_bytes(unpacker, ir_int(unpacker->ir, size)));
}

static bool unpack_counted_text(Unpacker *unpacker, int64_t size) {
    return size >= 1 && size <= 8 && add_field(unpacker, take_bytes(unpacker, take_unsigned(unpacker, size)));
}

static bool unpack_terminated_text(Unpacker *unpacker) {
    Translator *t = unpacker->t;
    Ref start = unpacker->offset, end;
    guard(t, search_plain(t, unpacker->data, operand_literal(t, value_string("", 1)), start, 0, &end));
    unpacker->offset = ir_with(unpacker->ir, IR_ADD, end, 1);
    return add_field(unpacker, text_between(t, unpacker->data, start, end));
}

static bool unpack_option(Unpacker *unpacker, char option) {
    switch (option) {
    case 'b':
    case 'B': return unpack_integer(unpacker, option, 1);
    case 'h':
    case 'H': return unpack_integer(unpacker, option, sizeof(short));
    case 'i':
    case 'I': return unpack_integer(unpacker, option, take_size(unpacker, sizeof(int)));
    case 'l':
    case 'L':
    case 'j':
    case 'J':
    case 'T': return unpack_integer(unpacker, option, sizeof(int64_t));
    case 'f': return unpack_float(unpacker, sizeof(float));
    case 'd':
    case 'n': return unpack_float(unpacker, sizeof(double));
    case 'c': return unpack_fixed_text(unpacker, take_size(unpacker, -1));
    case 's': return unpack_counted_text(unpacker, take_size(unpacker, sizeof(size_t)));
    case 'z': return unpack_terminated_text(unpacker);
    case 'x': take_bytes(unpacker, ir_int(unpacker->ir, 1)); return true;
    case '<':
    case '=':
    case '>': unpacker->is_big_endian = option == '>'; return true;
    default: return option == ' ';
    }
}

Operands lower_unpack(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Unpacker unpacker = {.t = t, .ir = ir, .data = text_argument(t, arguments, 1)};
    if (!operand_text(operands_at(t, arguments, 0), &unpacker.format))
        return refuse(t, "calls string.unpack with a format that varies");
    unpacker.offset = start_offset(t, unpacker.data, optional_integer_argument(t, arguments, 2, 1));
    guard(t, ir_binary(ir, IR_LE, unpacker.offset, unpacker.data.size));
    while (unpacker.format.size) {
        unpacker.format.size--;
        if (!unpack_option(&unpacker, *unpacker.format.bytes++))
            return refuse(t, "calls string.unpack with alignment, a bad option or over %d fields",
                          FIELD_LIMIT);
    }
    add_field(&unpacker, operand_integer(t, ir_with(ir, IR_ADD, unpacker.offset, 1)));
    return operands_of(t, unpacker.fields, unpacker.count);
}
