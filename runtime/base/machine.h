/* What this process may use of the machine, within its affinity mask and its control group. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint32_t machine_cores(void);
size_t machine_memory(void);
