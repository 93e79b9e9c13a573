/* Lua's operations on operands, and the library functions that are translated in place of a call. */
#pragma once

#include "compiler/operand.h"

/* Arithmetic, with an operator of lua_arith. */
Operand arithmetic(Translator *t, int op, Operand a, Operand b);
/* Conditions. */
Ref is_truthy(Translator *t, Operand operand);
Ref is_equal(Translator *t, Operand a, Operand b);
Ref is_raw_equal(Translator *t, Operand a, Operand b);
Ref is_less(Translator *t, Operand a, Operand b, bool or_equal);
Operand length_of(Translator *t, Operand operand);
/* `..` of two or more. */
Operand concatenate(Translator *t, Operands parts);

/* Conversions as the library makes them of its arguments; each declines where that raises an error. */
Operand to_number(Translator *t, Operand operand);
Ref to_float(Translator *t, Operand operand);
Ref to_integer(Translator *t, Operand operand);
Ref to_optional_integer(Translator *t, Operand operand, Ref absent);
Operand to_string(Translator *t, Operand operand);

/* object[key], with metamethods. */
Operand index_get(Translator *t, Operand object, Operand key);
void index_set(Translator *t, Operand object, Operand key, Operand value);
/* The same with a constant integer. */
Operand index_get_at(Translator *t, Operand object, int64_t key);
void index_set_at(Translator *t, Operand object, int64_t key, Operand value);
/* The list {items...}. `tag` tells apart the tables of one library function. */
Operand table_of(Translator *t, int tag, Operands items);
/* An empty list, and table.insert at its end. */
Operand list_new(Translator *t, int tag);
void list_append(Translator *t, Operand list, Operand value);
/* Declines unless it is a table with an unambiguous length. Gives the address of its Values, and their
 * number. */
Ref list_items(Translator *t, Operand list, Ref *count);

/* The function that a table's metatable has for `event`; false if tables of its shape have none. Declines an
 * instance that has no metatable. */
bool metamethod(Translator *t, Operand table, const char *event, Operand *function);
Operands call(Translator *t, Operand function, Operands arguments);

/* Whether this call of the library function is all that is in a constructor, `{f(...)}`. If so, list_results
 * can put any number of results in the table: item(source, i) for `count` integers from `first`. */
bool results_go_to_list(Translator *t, Operands (*function)(Translator *, Operands), Operand *list);
Operands list_results(Translator *t, Operand list, Operand source, Ref first, Ref count,
                      Operand (*item)(Translator *, Operand, Operand));

/* A library function has one of `lower` and `iterate`. The second is for an iterator: it goes on with the
 * results, of which the first is not nil, and gives the open block in which there are no more. */
typedef struct Intrinsic {
    const char *name; /* as state_library_name has it */
    Operands (*lower)(Translator *t, Operands arguments);
    Label (*iterate)(Translator *t, Operands arguments, Operands *results);
    bool takes_any_count; /* it minds `arguments.actual` itself, or takes a nil argument as an absent one */
    bool ignores_arguments;
} Intrinsic;

/* Each ends with a NULL name. */
extern const Intrinsic base_intrinsics[], math_intrinsics[], table_intrinsics[], string_intrinsics[],
    utf8_intrinsics[], helper_intrinsics[], json_intrinsics[], os_intrinsics[];

Operand intrinsic_value(Translator *t, const Intrinsic *intrinsic);
/* A closure. Before its arguments, the intrinsic is given a list of `captures`, which it may read and write
 * with index_get_at and index_set_at. That costs nothing unless the closure escapes. */
Operand intrinsic_closure(Translator *t, const Intrinsic *intrinsic, Operands captures);
