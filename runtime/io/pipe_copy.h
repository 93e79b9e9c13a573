/* A pipe has no size and can be read only once, but a partition must be cut in advance and may be computed
 * again. So a pipe is first copied to the scratch folder, and from then on is a file like any other. */
#pragma once

#include "io/input_format.h"
#include "io/paths.h"
#include "io/source.h"

/* Describes a listed file, or its copy. Texts are kept in `arena`, or are the listed file's. */
bool source_file_of(const ListedFile *listed, const SplitRequest *request, SourceFile *file, Arena *arena,
                    Error *error);
