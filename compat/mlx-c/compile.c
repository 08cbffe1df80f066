// Compiled closures, and the traces that are kept for them.
//
// Traces outlive the closure that they came from, and a client may bring a new closure under the
// same id for each call. So they hold none, and are told which one to trace.
#include <pthread.h>

#include "closure.h"

// The cache of mlx_compile's closures, which all threads share. Their ids are their addresses.
enum { SHARED_CACHE };

// A closure's numbers are its id, whether it is shapeless, and its constants.
enum { ID, SHAPELESS, CONSTANTS };

typedef struct traces {
  mlxc_object base;
  struct traces *next;
  wf_compiled *compiled;
  uint64_t cache;
  size_t count;
  int64_t numbers[];
} traces;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static traces *all_traces;
static atomic_int is_enabled = -1;  // until the environment has been read
static _Thread_local mlxc_task *to_trace;

// Removes the traces in `cache` of one function or, with `id` NULL, of all.
static void forget(uint64_t cache, const uintptr_t *id, bool with_shared) {
  traces *removed = NULL;
  pthread_mutex_lock(&lock);
  for (traces **link = &all_traces; *link;) {
    traces *entry = *link;
    bool matches = entry->cache == cache || (with_shared && entry->cache == SHARED_CACHE);
    if (matches && (!id || (uintptr_t)entry->numbers[ID] == *id)) {
      *link = entry->next;
      entry->next = removed;
      removed = entry;
    } else {
      link = &entry->next;
    }
  }
  pthread_mutex_unlock(&lock);
  for (traces *next; removed; removed = next) {
    next = removed->next;
    mlxc_release(removed);
  }
}

wf_status mlxc_forget_traces(uint64_t cache, const uintptr_t *id) {
  if (!mlxc_refused()) forget(cache, id, !id);
  return mlxc_refused();
}

static pthread_key_t thread_end;
static bool has_thread_end;

static void end_thread(void *cache) { forget((uintptr_t)cache, NULL, false); }

static void create_thread_end(void) {
  has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

uint64_t mlxc_own_cache(void) {
  static _Atomic uint64_t last_cache;
  static _Thread_local uint64_t own;
  if (own) return own;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_thread_end);
  own = ++last_cache;
  if (has_thread_end) pthread_setspecific(thread_end, (void *)(uintptr_t)own);
  return own;
}

static void trace(const wf_array *inputs, wf_array *outputs, void *unused) {
  (void)unused;
  mlxc_run_task(inputs, outputs, to_trace);
}

static void destroy_traces(void *object) { wf_compiled_free(((traces *)object)->compiled); }

static traces *new_traces(uint64_t cache, const mlxc_closure *closure) {
  size_t bytes = closure->count * sizeof(int64_t);
  traces *entry = mlxc_new(sizeof *entry + bytes, destroy_traces);
  if (!entry || !(entry->compiled = wf_compile(trace, NULL))) return NULL;
  entry->cache = cache;
  entry->count = closure->count;
  memcpy(entry->numbers, closure->numbers, bytes);
  entry->next = all_traces;
  return all_traces = mlxc_retain(entry);
}

static bool are_for(const traces *entry, uint64_t cache, const mlxc_closure *closure) {
  return entry->cache == cache && entry->count == closure->count &&
         memcmp(entry->numbers, closure->numbers, entry->count * sizeof(int64_t)) == 0;
}

// Retained; NULL on failure.
static traces *find_traces(uint64_t cache, const mlxc_closure *closure) {
  pthread_mutex_lock(&lock);
  traces *entry = all_traces;
  while (entry && !are_for(entry, cache, closure)) entry = entry->next;
  entry = mlxc_retain(entry ? entry : new_traces(cache, closure));
  pthread_mutex_unlock(&lock);
  return entry;
}

static bool compiles(void) {
  int unread = -1;
  if (is_enabled < 0)
    atomic_compare_exchange_strong(&is_enabled, &unread, !getenv("MLX_DISABLE_COMPILE"));
  return is_enabled;
}

static wf_array run_in(uint64_t cache, mlxc_closure *closure, mlxc_arrays inputs) {
  if (!compiles()) return mlxc_apply(closure->parts[0], inputs);
  traces *entry = mlxc_use_default_stream() ? NULL : find_traces(cache, closure);
  if (!entry) return wf_last_error_array();
  mlxc_task task = {closure->parts[0], inputs.count}, *outer = to_trace;
  wf_array outputs;
  to_trace = &task;
  wf_compiled_call(entry->compiled, inputs.items, inputs.count, &outputs, 1);
  to_trace = outer;
  mlxc_release(entry);
  return outputs;
}

static wf_array run_shared(mlxc_closure *closure, mlxc_arrays inputs) {
  return run_in(SHARED_CACHE, closure, inputs);
}

static wf_array run_by_id(mlxc_closure *closure, mlxc_arrays inputs) {
  return run_in(mlxc_own_cache(), closure, inputs);
}

static void forget_shared(void *closure) {
  forget(SHARED_CACHE, &(uintptr_t){(uintptr_t)closure}, false);
}

static mlxc_closure *new_shared(mlx_closure fun, bool shapeless) {
  mlxc_closure *closure = mlxc_derive(fun, run_shared, CONSTANTS);
  if (!closure) return NULL;
  closure->numbers[ID] = (int64_t)(uintptr_t)closure;
  closure->numbers[SHAPELESS] = shapeless;
  closure->payload = closure;
  closure->release = forget_shared;
  return closure;
}

static mlxc_closure *new_by_id(mlx_closure fun, uintptr_t id, bool shapeless,
                               const uint64_t *constants, size_t count) {
  mlxc_closure *closure =
      !count || GIVEN(constants) ? mlxc_derive(fun, run_by_id, CONSTANTS + count) : NULL;
  if (!closure) return NULL;
  closure->numbers[ID] = (int64_t)id;
  closure->numbers[SHAPELESS] = shapeless;
  if (count) memcpy(closure->numbers + CONSTANTS, constants, count * sizeof *constants);
  return closure;
}

static wf_status set_mode(mlx_compile_mode mode) {
  if ((unsigned)mode > MLX_COMPILE_MODE_ENABLED) return mlxc_refuse("%d is no mode", (int)mode);
  is_enabled = mode != MLX_COMPILE_MODE_DISABLED;
  return WF_OK;
}

int mlx_compile(mlx_closure *res, mlx_closure fun, bool shapeless) {
  return CALL(mlxc_assign(res, new_shared(fun, shapeless)));
}

int mlx_detail_compile(mlx_closure *res, mlx_closure fun, uintptr_t fun_id, bool shapeless,
                       const uint64_t *constants, size_t constants_num) {
  return CALL(mlxc_assign(res, new_by_id(fun, fun_id, shapeless, constants, constants_num)));
}

int mlx_disable_compile(void) { return CALL(set_mode(MLX_COMPILE_MODE_DISABLED)); }

int mlx_enable_compile(void) { return CALL(set_mode(MLX_COMPILE_MODE_ENABLED)); }

int mlx_set_compile_mode(mlx_compile_mode mode) { return CALL(set_mode(mode)); }

typedef struct cache_object {
  mlxc_object base;
  uint64_t number;
} cache_object;

static cache_object *new_cache(void) {
  cache_object *cache = mlxc_new(sizeof *cache, NULL);
  if (cache) cache->number = mlxc_own_cache();
  return cache;
}

uint64_t mlxc_cache_in(mlx_compile_cache handle) {
  const cache_object *cache = OPEN(mlx_compile_cache, handle);
  return cache ? cache->number : 0;
}

mlx_compile_cache mlx_compile_cache_new(void) { return (mlx_compile_cache){0}; }

int mlx_detail_compile_cache(mlx_compile_cache *res) { return CALL(mlxc_assign(res, new_cache())); }

int mlx_compile_cache_free(mlx_compile_cache cache) { return mlxc_free(cache.ctx); }
