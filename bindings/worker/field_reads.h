/* Which fields of its records a step's function can read, where its bytecode proves that it does nothing else
 * with them: it neither keeps, returns, changes nor compares a record, and passes one only to functions of
 * which the same holds. Such a function cannot tell a record from a stand-in (stand_in.h). */
#pragma once

#include "worker/code.h"
#include "worker/pack.h"

/* Appends Code.fields for the function at `function`, which the packer has packed. May raise. */
void field_reads_append(lua_State *L, Packer *packer, const CodeHeader *header, int function, Buffer *code);
