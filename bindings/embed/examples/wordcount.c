/* wordcount FILE...: prints how often each word occurs. */
#include <sparkl.h>
#include <stdio.h>

static bool print(void *out, const sparkl_value *words, const sparkl_value *counts, size_t size) {
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%.*s\t%lld\n", (int)words[i].size, words[i].bytes, (long long)counts[i].integer);
    return !ferror(out);
}

int main(int argc, char **argv) {
    const char *job = "return sc:textFile({...}):flatMap(function(line) return line:gmatch('%S+') end)"
                      "  :map(function(word) return word, 1 end)"
                      "  :reduceByKey(function(a, b) return a + b end):sortByKey()";
    sparkl_context *sc = sparkl_new();
    bool failed = sparkl_set_arguments(sc, argc - 1, argv + 1) || sparkl_run_string(sc, job) ||
                  sparkl_stream(sc, NULL, print, stdout);
    if (failed) fprintf(stderr, "wordcount: %s\n", sparkl_error(sc));
    sparkl_close(sc);
    return failed;
}
