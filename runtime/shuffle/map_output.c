#include "shuffle/map_output.h"

#include <stdlib.h>

void map_output_delete(MapOutput *output) {
    free(output);
}
