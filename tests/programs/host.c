/* usage: host ARGUMENT LIBRARY. A C program that loads an OCaml program as a library. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noipa)) int run_library(const char* path, char** arguments) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) return fprintf(stderr, "%s\n", dlerror());
  ((void (*)(char**))dlsym(library, "caml_startup"))(arguments);
  return 0;
}

int main(int count, char** arguments) {
  return count != 3 || run_library(arguments[2], arguments) != 0;
}
