/* Where the values in a Lua function's registers come from, and where they go. */
#pragma once

#include "worker/bytecode.h"

/* Tables within tables are followed this deep. */
#define LEVELS_FOLLOWED 8
/* In instructions. In a longer one the searches give up, as they are quadratic. */
#define LONGEST_FUNCTION 2048

bool register_is_written(Instruction instruction, int target);
/* Whether the instruction may store the register's value, write into it, or show it to other code. */
bool register_is_exposed(Instruction instruction, int target);
/* The latest instruction before `pc` that sets the register, or -1 if a jump may pass it by. */
int register_writer(const Prototype *prototype, int pc, int target);
/* The string that the instruction at `pc` loads into the register; its bytes are NULL if it does not. */
Slice register_loaded_string(const Prototype *prototype, int pc, int target);
/* The local variable that is in the register at `pc`, or NULL. */
const LocalScope *register_local(const Prototype *prototype, int pc, int target);
/* Whether the register surely holds a table that this call has made. */
bool register_holds_new_table(const Prototype *prototype, int pc, int target);

/* Visits each instruction, from `pc` on, that may run while the register keeps its value. False if a visit
 * is, or if those are not all that can see the value. */
typedef bool (*RegisterVisitor)(void *data, int pc, int target);
bool register_follow(const Prototype *prototype, int pc, int target, RegisterVisitor visit, void *data);

/* For the table that the instruction at `pc` puts in the register: how many levels of it, itself first, the
 * function only indexes, measures or tests. If they have no metatables, nothing can change them through it.
 */
int register_levels_read(const Prototype *prototype, int pc, int target);
