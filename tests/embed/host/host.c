/* host SCRIPT [ARGUMENT...]: runs a script with every stage compiled. It is both C and C++. */
#include <sparkl.h>
#include <stdio.h>

int main(int argc, char **argv) {
    sparkl_context *context = sparkl_new();
    bool failed = sparkl_configure(context, "jit", "always") ||
                  sparkl_set_arguments(context, argc - 2, argv + 2) || sparkl_run_file(context, argv[1]);
    if (failed) fprintf(stderr, "%s\n", sparkl_error(context));
    sparkl_close(context);
    return failed;
}
