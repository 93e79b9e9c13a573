#pragma once

#include "scheduler/save.h"

/* Saves an RDD in the format of checkpoints. The options are {overwrite, single}; with `single` it must have
 * one partition. */
bool save_objects(const Save *save, Error *error);
