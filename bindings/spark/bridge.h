/* The driver's end of a Spark cluster: the Java bridge, started with spark-submit and spoken to over pipes.
 */
#pragma once

#include "spark/wire.h"

typedef struct ClusterOptions {
    char *master; /* NULL to run locally */
    char *worker; /* the path of a sparkl-worker that every node has; NULL to send ours */
    char *log;    /* a file for what Spark writes; NULL to show it only after a failure */
    Buffer conf;  /* Spark's own settings, each as "key=value" and a NUL */
} ClusterOptions;

typedef struct Bridge {
    Wire wire;
    pid_t process;
    File log;       /* what Spark writes */
    uint32_t cores; /* of the executors that had joined when it was ready */
} Bridge;

/* Returns once the application has an executor. */
Bridge *bridge_open(const ClusterOptions *options, Error *error);
/* Ends the application. Accepts NULL. */
void bridge_close(Bridge *bridge);
/* If the bridge has died, adds the end of its log to the error. Returns false. */
bool bridge_explain(const Bridge *bridge, Error *error);
