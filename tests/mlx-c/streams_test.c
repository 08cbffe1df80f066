// Devices, streams and memory, with WEFT_DEVICE=cpu: as on a machine with no GPU.
#include <pthread.h>
#include <sys/utsname.h>

#include "support.h"

#define DEVICE(type, index) KEEP(mlx_device, mlx_device_new_type(type, index))

static mlx_device default_device(void) {
  mlx_device *device = EMPTY(mlx_device);
  OK(mlx_get_default_device(device));
  return *device;
}

static size_t live_streams(void) {
  mlx_vector_stream streams = mlx_vector_stream_new();
  OK(mlx_get_streams(&streams));
  size_t count = mlx_vector_stream_size(streams);
  mlx_vector_stream_free(streams);
  return count;
}

MLX_TEST(devices_and_the_first_stream_describe_themselves) {
  TEXT_IS(mlx_stream_tostring, cpu, "Stream(Device(cpu, 0), 0)");
  TEXT_IS(mlx_device_tostring, default_device(), "Device(cpu, 0)");
  mlx_device second = GET(mlx_device, mlx_device_set, DEVICE(MLX_GPU, 1));
  TEXT_IS(mlx_device_tostring, second, "Device(gpu, 1)");
  mlx_device_type type;
  int index;
  OK(mlx_device_get_type(&type, second) || mlx_device_get_index(&index, second));
  assert_true(type == MLX_GPU && index == 1);
  assert_true(mlx_device_equal(second, DEVICE(MLX_GPU, 1)));
  assert_false(mlx_device_equal(second, DEVICE(MLX_GPU, 0)));
}

MLX_TEST(a_gpu_stream_runs_on_the_cpu_and_counts_stay_truthful) {
  mlx_stream gpu = KEEP(mlx_stream, mlx_default_gpu_stream_new());
  HOLDS(GET(mlx_array, mlx_square, ROW(2, 3), gpu), 4, 9);
  mlx_device device = GET(mlx_device, mlx_stream_get_device, gpu);
  OK(mlx_set_default_device(device));
  TEXT_IS(mlx_device_tostring, default_device(), "Device(gpu, 0)");
  OK(mlx_set_default_device(DEVICE(MLX_CPU, 0)));
  int gpus, cpus;
  bool has_gpu, has_cuda, has_cpu;
  OK(mlx_device_count(&gpus, MLX_GPU) || mlx_device_count(&cpus, MLX_CPU));
  OK(mlx_device_is_available(&has_gpu, device) || mlx_cuda_is_available(&has_cuda));
  OK(mlx_device_is_available(&has_cpu, default_device()));
  assert_true(gpus == 0 && cpus == 1 && !has_gpu && !has_cuda && has_cpu);
}

MLX_TEST(the_cpu_has_an_architecture_and_a_name) {
  mlx_device_info info = mlx_device_info_new();
  OK(mlx_device_info_get(&info, default_device()));
  mlx_vector_string keys = GET(mlx_vector_string, mlx_device_info_get_keys, info);
  assert_int_equal(mlx_vector_string_size(keys), 2);
  bool has_name, has_other, is_string;
  const char *text;
  OK(mlx_device_info_has_key(&has_name, info, "device_name") ||
     mlx_device_info_has_key(&has_other, info, "other"));
  OK(mlx_device_info_is_string(&is_string, info, "device_name") ||
     mlx_device_info_get_string(&text, info, "architecture"));
  assert_true(has_name && !has_other && is_string);
  struct utsname host;
  uname(&host);
  assert_string_equal(text, host.machine);
  assert_int_equal(mlx_device_info_get_string(&text, info, "other"), 2);
  assert_int_equal(mlx_device_info_get_size(&(size_t){0}, info, "device_name"), 2);
  OK(mlx_device_info_free(info));
}

MLX_TEST(streams_are_cheap_and_are_freed) {
  size_t before = live_streams();
  mlx_device device = default_device();
  int first = 0, index;
  for (int i = 0; i < 2000; i++) {
    mlx_stream stream = (i % 2 ? mlx_stream_new_device : mlx_stream_new_thread_unsafe)(device);
    OK(mlx_stream_get_index(i ? &index : &first, stream));
    assert_int_equal(live_streams(), before + 1);
    OK(mlx_stream_free(stream));
  }
  assert_int_equal(index, first + 1999);
  assert_int_equal(live_streams(), before);
}

static bool is_available(mlx_array a) {
  bool available = false;
  OK(_mlx_array_is_available(&available, a));
  return available;
}

static mlx_array start_work(mlx_stream stream) {
  mlx_array product = GET(mlx_array, mlx_matmul, counting(200, 200), counting(200, 200), stream);
  OK(mlx_async_eval(VECTOR(product)));
  return product;
}

MLX_TEST(the_default_stream_can_be_set_waited_for_and_cleared) {
  wf_stream native = wf_default_stream();
  mlx_stream other =
      GET(mlx_stream, mlx_stream_set, KEEP(mlx_stream, mlx_stream_new_device(default_device())));
  mlx_array first = start_work(other);
  OK(mlx_synchronize(other) || mlx_set_default_stream(other));
  assert_true(is_available(first));
  assert_true(mlx_stream_equal(GET(mlx_stream, mlx_get_default_stream, default_device()), other));
  mlx_array second = start_work(other);
  OK(mlx_synchronize_default());
  assert_true(is_available(second));
  OK(mlx_clear_streams());
  assert_false(mlx_stream_equal(KEEP(mlx_stream, mlx_default_cpu_stream_new()), other));
  assert_true(wf_default_stream().id == native.id);
}

typedef struct worker {
  pthread_t thread;
  mlx_stream_thread_local token;
  mlx_array shared;
  int index, failures;
  float sum;
} worker;

static void *work(void *context) {
  worker *self = context;
  mlx_stream stream = mlx_stream_new();
  mlx_array sum = mlx_array_new();
  for (int i = 0; i < 50; i++) {
    self->failures += mlx_stream_from_thread_local(&stream, self->token) ||
                      mlx_sum(&sum, self->shared, false, stream) ||
                      mlx_array_item_float32(&self->sum, sum) || !live_streams();
  }
  mlx_stream_get_index(&self->index, stream);
  mlx_array_free(sum);
  mlx_stream_free(stream);
  return NULL;
}

MLX_TEST(threads_share_arrays_and_have_streams_that_end_with_them) {
  mlx_stream_thread_local made = mlx_stream_thread_local_new(default_device()), token = {0};
  OK(mlx_stream_thread_local_set(&token, made));
  mlx_stream own = GET(mlx_stream, mlx_stream_from_thread_local, made);
  assert_true(mlx_stream_equal(own, GET(mlx_stream, mlx_stream_from_thread_local, token)));
  mlx_array started = start_work(own), lazy = counting(3, 4);
  OK(mlx_synchronize_thread_local(token));
  assert_true(is_available(started));

  size_t before = live_streams();
  worker workers[2] = {{.token = token, .shared = lazy}, {.token = token, .shared = lazy}};
  for (int i = 0; i < 2; i++) pthread_create(&workers[i].thread, NULL, work, &workers[i]);
  for (int i = 0; i < 2; i++) {
    pthread_join(workers[i].thread, NULL);
    assert_true(workers[i].sum == 66 && workers[i].failures == 0);
  }
  assert_int_not_equal(workers[0].index, workers[1].index);
  assert_int_equal(live_streams(), before);
  OK(mlx_stream_thread_local_free(made) || mlx_stream_thread_local_free(token));
}

static void *free_token(void *token) {
  mlx_stream_thread_local_free(*(mlx_stream_thread_local *)token);
  return NULL;
}

MLX_TEST(a_thread_local_stream_ends_with_its_token) {
  size_t before = live_streams();
  for (int i = 0; i < 4; i++) {
    mlx_stream_thread_local token = mlx_stream_thread_local_new(default_device());
    OK(mlx_synchronize_thread_local(token));
    assert_int_equal(live_streams(), before + 1);
    pthread_t thread;
    if (i % 2) {
      free_token(&token);
    } else {
      OK(pthread_create(&thread, NULL, free_token, &token) || pthread_join(thread, NULL));
    }
  }
  assert_int_equal(live_streams(), before);
}

static size_t figure(int (*get)(size_t *)) {
  size_t bytes = 0;
  OK(get(&bytes));
  return bytes;
}

MLX_TEST(memory_is_counted_and_its_limit_is_only_advice) {
  enum { MEGABYTE = 1 << 20 };
  size_t usual = figure(mlx_get_memory_limit), earlier, before = figure(mlx_get_active_memory);
  OK(mlx_set_memory_limit(&earlier, 1));
  assert_true(earlier == usual && figure(mlx_get_memory_limit) == 1);
  mlx_array a = RUN(mlx_arange, 0, MEGABYTE, 1, MLX_INT8);
  OK(mlx_array_eval(a) || mlx_set_memory_limit(&earlier, usual));
  assert_true(figure(mlx_get_active_memory) >= before + MEGABYTE);
  OK(mlx_array_set_int(&a, 0));
  assert_true(figure(mlx_get_peak_memory) >= before + MEGABYTE &&
              figure(mlx_get_cache_memory) >= MEGABYTE);
  OK(mlx_reset_peak_memory() || mlx_clear_cache());
  assert_true(figure(mlx_get_peak_memory) == before && figure(mlx_get_cache_memory) == 0);
  OK(mlx_set_cache_limit(&usual, 5) || mlx_set_cache_limit(&earlier, usual));
  assert_int_equal(earlier, 5);
  OK(mlx_set_wired_limit(&usual, 7) || mlx_set_wired_limit(&earlier, usual));
  assert_true(usual == 0 && earlier == 7);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(devices_and_the_first_stream_describe_themselves),
      cmocka_unit_test(a_gpu_stream_runs_on_the_cpu_and_counts_stay_truthful),
      cmocka_unit_test(the_cpu_has_an_architecture_and_a_name),
      cmocka_unit_test(streams_are_cheap_and_are_freed),
      cmocka_unit_test(the_default_stream_can_be_set_waited_for_and_cleared),
      cmocka_unit_test(threads_share_arrays_and_have_streams_that_end_with_them),
      cmocka_unit_test(a_thread_local_stream_ends_with_its_token),
      cmocka_unit_test(memory_is_counted_and_its_limit_is_only_advice),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
