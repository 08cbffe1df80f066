// The error handler, and the tags that MLX's messages begin with.
#include <pthread.h>
#include <stdarg.h>

#include "call.h"

enum { MESSAGE_SIZE = 2304 };

// Counted, so that one thread can replace a handler that another is running.
typedef struct error_handler {
  mlxc_object base;
  mlx_error_handler_func function;
  void *data;
  void (*release)(void *data);
} error_handler;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static error_handler *installed;
static _Thread_local bool is_quiet;

bool mlxc_set_quiet(bool quiet) {
  bool earlier = is_quiet;
  is_quiet = quiet;
  return earlier;
}

static void destroy_handler(void *object) {
  error_handler *handler = object;
  if (handler->release) handler->release(handler->data);
}

static wf_status install(mlx_error_handler_func function, void *data, void (*release)(void *)) {
  error_handler *handler = mlxc_new(sizeof *handler, destroy_handler);
  if (!handler) return WF_MEMORY_ERROR;
  handler->function = function;
  handler->data = data;
  handler->release = release;
  pthread_mutex_lock(&lock);
  error_handler *old = installed;
  installed = mlxc_retain(handler);
  pthread_mutex_unlock(&lock);
  mlxc_release(old);
  return WF_OK;
}

void mlx_set_error_handler(mlx_error_handler_func handler, void *data, void (*dtor)(void *)) {
  CALL(install(handler, data, dtor));
}

static void send(const char *message) {
  if (is_quiet) return;
  pthread_mutex_lock(&lock);
  error_handler *handler = mlxc_retain(installed);
  pthread_mutex_unlock(&lock);
  if (!handler || !handler->function) {
    printf("MLX error: %s\n", message);
    exit(255);
  }
  handler->function(message, handler->data);
  mlxc_release(handler);
}

void _mlx_error(const char *file, int line, const char *fmt, ...) {
  char message[MESSAGE_SIZE] = "";
  va_list arguments;
  va_start(arguments, fmt);
  if (fmt) vsnprintf(message, sizeof message, fmt, arguments);
  va_end(arguments);
  size_t length = strlen(message);
  snprintf(message + length, sizeof message - length, " at %s:%d", file ? file : "?", line);
  send(message);
}

void mlxc_report(const char *name) {
  char message[MESSAGE_SIZE];
  const char *text = wf_last_error();
  if (*text == '[') {
    snprintf(message, sizeof message, "%s", text);
  } else {
    snprintf(message, sizeof message, "[%s] %s", strstr(name, "mlx_") + 4, text);
  }
  send(message);
}
