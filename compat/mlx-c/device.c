// Devices, what is known of them, and their memory.
#include "device.h"

#include <pthread.h>
#include <sys/utsname.h>
#include <unistd.h>

typedef struct device_object {
  mlxc_object base;
  mlxc_device device;
} device_object;

// The device that Weft picks is GPU 0, unless it is the CPU. Then there is no GPU.
static wf_device best;
static _Atomic int64_t default_device;  // twice its index, plus its type

static void find_best(void) {
  best = wf_default_stream().device;
  default_device = best.kind > WF_CPU ? MLX_GPU : MLX_CPU;
}

static wf_device best_device(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_best);
  // If WEFT_DEVICE cannot be met, asking again gives the reason.
  if (!best.kind && !wf_default_stream().device.kind) mlxc_refuse_latest();
  return best;
}

static int count_of(mlx_device_type type) {
  if (type != MLX_CPU && type != MLX_GPU) mlxc_refuse("%d is no type of device", (int)type);
  if (type == MLX_CPU) return 1;
  return best_device().kind > WF_CPU ? wf_device_count(best.kind) : 0;
}

wf_device mlxc_place_of(mlxc_device device) {
  if (best_device().kind <= WF_CPU || device.type == MLX_CPU) return (wf_device){WF_CPU, 0};
  // The picked device and the first of its kind change places.
  int index = device.index == 0 ? best.index : device.index == best.index ? 0 : device.index;
  return (wf_device){best.kind, index};
}

mlxc_device mlxc_default_device(void) {
  best_device();
  int64_t both = default_device;
  return (mlxc_device){(mlx_device_type)(both % 2), (int)(both / 2)};
}

static wf_status set_default(mlxc_device device) {
  if (!wf_device_description(mlxc_place_of(device))) mlxc_refuse_latest();
  if (!mlxc_refused()) default_device = 2 * (int64_t)device.index + device.type;
  return mlxc_refused();
}

static device_object *new_device(mlxc_device device) {
  if ((unsigned)device.type > MLX_GPU || device.index < 0) {
    mlxc_refuse("no device has type %d and index %d", (int)device.type, device.index);
  }
  device_object *made = mlxc_new(sizeof *made, NULL);
  if (made) made->device = device;
  return made;
}

mlxc_device mlxc_device_in(mlx_device handle) {
  const device_object *object = OPEN(mlx_device, handle);
  return object ? object->device : (mlxc_device){0};
}

wf_status mlxc_give_device(mlx_device *res, mlxc_device device) {
  return mlxc_assign(res, new_device(device));
}

static bool is_available(mlxc_device device) { return device.index < count_of(device.type); }

mlx_device mlx_device_new(void) { return (mlx_device){0}; }

mlx_device mlx_device_new_type(mlx_device_type type, int index) {
  return MAKE(mlx_device, new_device((mlxc_device){type, index}));
}

int mlx_device_set(mlx_device *dev, mlx_device src) {
  return CALL(mlxc_assign(dev, OPEN(mlx_device, src)));
}

int mlx_device_free(mlx_device dev) { return mlxc_free(dev.ctx); }

bool mlx_device_equal(mlx_device lhs, mlx_device rhs) {
  bool equal = false;
  CALL(PUT(&equal, mlxc_same_device(mlxc_device_in(lhs), mlxc_device_in(rhs))));
  return equal;
}

int mlx_device_get_index(int *index, mlx_device dev) {
  return CALL(PUT(index, mlxc_device_in(dev).index));
}

int mlx_device_get_type(mlx_device_type *type, mlx_device dev) {
  return CALL(PUT(type, mlxc_device_in(dev).type));
}

int mlx_device_tostring(mlx_string *str, mlx_device dev) {
  return CALL(mlxc_assign(str, mlxc_format(DEVICE_FORMAT, DEVICE_FIELDS(mlxc_device_in(dev)))));
}

int mlx_device_count(int *count, mlx_device_type type) { return CALL(PUT(count, count_of(type))); }

int mlx_device_is_available(bool *avail, mlx_device dev) {
  return CALL(PUT(avail, is_available(mlxc_device_in(dev))));
}

int mlx_get_default_device(mlx_device *dev) {
  return CALL(mlxc_give_device(dev, mlxc_default_device()));
}

int mlx_set_default_device(mlx_device dev) { return CALL(set_default(mlxc_device_in(dev))); }

int mlx_cuda_is_available(bool *res) { return CALL(PUT(res, best_device().kind == WF_CUDA)); }

// A device's facts are a map of text.
static const char *const info_keys[] = {"architecture", "device_name"};

#define INFO(handle) DICT(mlx_device_info, handle)

static mlxc_map *new_info(wf_device device) {
  struct utsname host = {0};
  uname(&host);
  const char *architecture = device.kind == WF_CPU    ? host.machine
                             : device.kind == WF_CUDA ? "cuda"
                                                      : "vulkan";
  mlxc_map *info = mlxc_new_map(wf_dict_new());
  const char *name = wf_device_description(device);
  if (!info || !name || wf_dict_set_metadata(info->dict, info_keys[0], architecture) ||
      wf_dict_set_metadata(info->dict, info_keys[1], name)) {
    mlxc_refuse_latest();
  }
  return info;
}

static const char *fact(const wf_dict *info, const char *key) {
  return GIVEN(key) ? wf_dict_get_metadata(info, key) : NULL;
}

mlx_device_info mlx_device_info_new(void) { return (mlx_device_info){0}; }

int mlx_device_info_get(mlx_device_info *info, mlx_device dev) {
  return CALL(mlxc_assign(info, new_info(mlxc_place_of(mlxc_device_in(dev)))));
}

int mlx_device_info_free(mlx_device_info info) { return mlxc_free(info.ctx); }

int mlx_device_info_get_keys(mlx_vector_string *keys, mlx_device_info info) {
  return CALL(mlxc_give_texts(keys, info_keys, wf_dict_metadata_count(INFO(info))));
}

int mlx_device_info_has_key(bool *exists, mlx_device_info info, const char *key) {
  return CALL(PUT(exists, fact(INFO(info), key) != NULL));
}

int mlx_device_info_is_string(bool *is_string, mlx_device_info info, const char *key) {
  return CALL(fact(INFO(info), key) ? (int)PUT(is_string, true) : MLXC_MISSING);
}

int mlx_device_info_get_string(const char **value, mlx_device_info info, const char *key) {
  return CALL(fact(INFO(info), key) ? (int)PUT(value, fact(INFO(info), key)) : MLXC_MISSING);
}

// No fact is a size.
int mlx_device_info_get_size(size_t *value, mlx_device_info info, const char *key) {
  return CALL((GIVEN(value), fact(INFO(info), key), MLXC_MISSING));
}

static wf_memory_usage usage(void) {
  wf_memory_usage found = {.size = sizeof found};
  if (wf_get_memory_usage(best_device(), &found)) mlxc_refuse_latest();
  return found;
}

static wf_status set_cache_limit(size_t *res, size_t limit) {
  if (PUT(res, (size_t)usage().cache_limit)) return mlxc_refused();
  return wf_set_cache_limit(best_device(), limit < INT64_MAX ? (int64_t)limit : INT64_MAX);
}

// MLX goes past its memory limit when it must, and Weft never goes past its own. A program that
// sets a low one would start to fail, so it is not passed on.
static atomic_size_t memory_limit, wired_limit;

static void find_memory_limit(void) {
  memory_limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

static atomic_size_t *advised_limit(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_memory_limit);
  return &memory_limit;
}

int mlx_get_active_memory(size_t *res) { return CALL(PUT(res, (size_t)usage().active)); }

int mlx_get_peak_memory(size_t *res) { return CALL(PUT(res, (size_t)usage().peak)); }

int mlx_reset_peak_memory(void) { return CALL(wf_reset_peak_memory(best_device())); }

int mlx_get_cache_memory(size_t *res) { return CALL(PUT(res, (size_t)usage().cached)); }

int mlx_set_cache_limit(size_t *res, size_t limit) { return CALL(set_cache_limit(res, limit)); }

int mlx_clear_cache(void) { return CALL((wf_free_cached_memory(), WF_OK)); }

int mlx_get_memory_limit(size_t *res) { return CALL(PUT(res, *advised_limit())); }

int mlx_set_memory_limit(size_t *res, size_t limit) {
  return CALL(GIVEN(res) && PUT(res, atomic_exchange(advised_limit(), limit)));
}

int mlx_set_wired_limit(size_t *res, size_t limit) {
  return CALL(GIVEN(res) && PUT(res, atomic_exchange(&wired_limit, limit)));
}
