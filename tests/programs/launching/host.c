// Has no MPI of its own, like an interpreter: opens the library that the argument names and runs its main function.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror());
    return ((int (*)(int, char **))dlsym(plugin, "main"))(argc - 1, argv + 1);
}
