/* What a shuffle-map task leaves for the reduce tasks. */
#pragma once

#include "task/task.h"

typedef struct MapOutput MapOutput;

/* Accepts NULL. */
void map_output_delete(MapOutput *output);
