// The CPU's side of the kernel cache: a C++ compiler makes shared objects, and dlopen loads them.
#include "backend/cpu/custom/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/cpu/backend.h"
#include "base/file.h"
#include "base/util.h"
#include "core/error.h"
#include "core/kernel_cache.h"

// No multiply and add are contracted, as on a GPU. Kernels cast pointers freely, and their frames
// must fit the stacks of stacks.h with room to spare.
#define FLAGS                                                                                  \
  "-x c++ -std=gnu++17 -O3 -shared -fPIC -pipe -fvisibility=hidden -fno-exceptions -fno-rtti " \
  "-fno-threadsafe-statics -fno-strict-aliasing -fno-math-errno -fno-trapping-math "           \
  "-ffp-contract=off -fstack-clash-protection "                                                \
  "-Werror=frame-larger-than=131072 -Wno-narrowing -Wno-attributes -Wno-psabi -Wfatal-errors"
#define LIBRARIES "-nodefaultlibs -lm -lc -lgcc"

enum { MAX_WORDS = 128 };

// A private folder, and the files that may be in it.
typedef struct folder {
  char path[PATH_MAX - 16], source[PATH_MAX], object[PATH_MAX], log[PATH_MAX];
} folder;

static const char *setting(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && value[strspn(value, " \t")] ? value : otherwise;
}

static const char *compiler_command(void) { return setting("WEFT_CXX", setting("CXX", "c++")); }

static wf_status make_folder(folder *made) {
  const char *parent = setting("TMPDIR", "/tmp");
  snprintf(made->path, sizeof made->path, "%s%s/weft-XXXXXX", parent[0] == '/' ? "" : "./", parent);
  if (!mkdtemp(made->path)) {
    return wf_fail(WF_IO_ERROR, "[kernel] cannot make a folder in %s: %s", parent, strerror(errno));
  }
  // The loader knows a library by its path, so none may come twice.
  static atomic_uint count;
  snprintf(made->object, PATH_MAX, "%s/%x.so", made->path, count++);
  snprintf(made->source, PATH_MAX, "%s/kernel.cpp", made->path);
  snprintf(made->log, PATH_MAX, "%s/log", made->path);
  return WF_OK;
}

static void remove_folder(const folder *made) {
  unlink(made->source);
  unlink(made->object);
  unlink(made->log);
  rmdir(made->path);
}

static wf_status write_file(const char *path, const char *bytes, size_t size) {
  FILE *file = fopen(path, "we");
  bool written = file && fwrite(bytes, 1, size, file) == size;
  if (file && fclose(file) == 0 && written) return WF_OK;
  return wf_fail(WF_IO_ERROR, "[kernel] cannot write %s: %s", path, strerror(errno));
}

static wf_status read_file(const char *path, wf_text *text) {
  wf_source *file = wf_source_open(path);
  if (!file) return wf_fail(wf_last_status(), "[kernel] cannot read %s: %s", path, wf_last_error());
  wf_text_append(text, file->bytes.data, file->bytes.size);
  wf_source_release(file);
  return text->failed ? wf_out_of_memory() : WF_OK;
}

// Cuts `text` at its blanks, and gives the new count of words.
static int split(char *text, char **words, int count) {
  char *rest = NULL;
  for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
    if (count < MAX_WORDS) words[count++] = word;
  }
  return count;
}

// Sets `*succeeded`, unless it cannot run the program at all.
static wf_status run(char *const *words, const folder *place, bool *succeeded) {
  posix_spawn_file_actions_t actions;
  pid_t child = 0;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) return wf_out_of_memory();
  error = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  if (!error) error = posix_spawn_file_actions_addopen(&actions, 1, place->log, O_WRONLY, 0);
  if (!error) error = posix_spawn_file_actions_adddup2(&actions, 1, 2);
  if (!error) error = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) {
    return wf_fail(error == ENOMEM ? WF_MEMORY_ERROR : WF_DEVICE_ERROR,
                   "[kernel] cannot run the C++ compiler \"%s\": %s; install g++ or clang, or name "
                   "one in WEFT_CXX",
                   words[0], strerror(error));
  }
  // A program that ignores SIGCHLD gets no status, and then the object alone tells.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  *succeeded = status == 0 && access(place->object, R_OK) == 0;
  return WF_OK;
}

// `line` is the compiler's command and then its flags. A command may be several words, as in
// "ccache g++", unless it is the path of a file.
static wf_status run_compiler(char *line, folder *place, wf_text *binary) {
  char *flags = strrchr(line, '\n'), libraries[] = LIBRARIES, *words[2 * MAX_WORDS] = {line};
  *flags++ = '\0';
  int count = split(flags, words, access(line, X_OK) == 0 ? 1 : split(line, words, 0));
  words[count++] = place->source;
  words[count++] = "-o";
  words[count++] = place->object;
  split(libraries, words + count, 0);
  bool succeeded = false;
  wf_status status = run(words, place, &succeeded);
  if (status) return status;
  if (succeeded) return read_file(place->object, binary);
  wf_text log = {0};
  status = read_file(place->log, &log);
  if (!status)
    status = wf_custom_compile_error(log.length ? log.data : "the compiler says nothing");
  wf_text_free(&log);
  return status;
}

static wf_status compile(void *context, const char *source, wf_text *binary) {
  const wf_kernel_cache *cache = context;
  folder place;
  wf_status status = make_folder(&place);
  if (status) return status;
  char *line = strdup(cache->identity);
  status = line ? write_file(place.source, source, strlen(source)) : wf_out_of_memory();
  if (!status) status = write_file(place.log, "", 0);
  if (!status && line) status = run_compiler(line, &place, binary);
  free(line);
  remove_folder(&place);
  return status;
}

static wf_status load(void *context, const char *source, const wf_text *binary, void **handle) {
  (void)context;
  (void)source;
  folder place;
  wf_status status = make_folder(&place);
  if (status) return status;
  status = write_file(place.object, binary->data, binary->length);
  void *library = status ? NULL : dlopen(place.object, RTLD_NOW | RTLD_LOCAL);
  *handle = library ? dlsym(library, "weft_entry") : NULL;
  if (!status && !*handle) {
    status = wf_fail(WF_DEVICE_ERROR, "[kernel] cannot load a compiled kernel: %s", dlerror());
  }
  remove_folder(&place);
  return status;
}

static const char *machine_flags(void) {
#ifdef __x86_64__
  bool is_baseline = strcmp(wf_cpu_instruction_set(wf_host_context()), "baseline") == 0;
  return is_baseline ? "-m64" : "-m64 -mavx2 -mfma -mf16c";
#else
  return "";
#endif
}

wf_status wf_cpu_compile_custom(const wf_custom_code *code, wf_custom_entry *entry) {
  static wf_kernel_cache cache = {.compile = compile, .load = load, .context = &cache};
  if (!code->cpu.text) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] a kernel in CUDA runs only on a CUDA device",
                   code->name);
  }
  wf_text identity = {0}, source = {0};
  wf_text_printf(&identity, "%s\n" FLAGS " %s %s", compiler_command(), machine_flags(),
                 setting("WEFT_CXXFLAGS", ""));
  wf_custom_append_source(&source, &code->cpu);
  cache.identity = identity.data;
  wf_cached_kernel *kernel =
      identity.failed || source.failed ? NULL : wf_kernel_cache_request(&cache, source.data);
  wf_status status = kernel ? wf_kernel_cache_build(&cache) : wf_out_of_memory();
  if (kernel) *entry = (wf_custom_entry)kernel->handle;
  wf_text_free(&identity);
  wf_text_free(&source);
  return status;
}
