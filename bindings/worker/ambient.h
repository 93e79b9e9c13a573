/* Packing a step's functions together with what surrounds them on the driver: the changes that the script has
 * made to the modules that they use, the globals that those modules read, and the registered classes. */
#pragma once

#include "worker/pack.h"

/* Fills packer->graphs with the patches and the graph of `roots`, in the order in which a worker is to unpack
 * them. Raises if something cannot travel. */
void ambient_pack(lua_State *L, Packer *packer, Roots roots);

/* Of one of Packer.needs. */
bool ambient_is_library(lua_State *L, int need);
