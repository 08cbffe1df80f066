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
  error_handler *handler = mlxc_adopt(sizeof *handler, destroy_handler, release, data);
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

// Weft's tags that MLX spells otherwise, or reports from the op that they are made of.
static const struct {
  const char *ours, *theirs;
} renamed[] = {{"[sub]", "subtract"},
               {"[mul]", "multiply"},
               {"[div]", "divide"},
               {"[neg]", "negative"},
               {"[zeros][ones]", "full"},
               {"[conv1d][conv2d][conv3d][conv_general]", "conv"},
               {"[conv_transpose1d][conv_transpose2d][conv_transpose3d]", "conv"},
               {"[fft][ifft][rfft][irfft][ifftn][rfftn][irfftn]", "fftn"}};

// Sends `text` under MLX's form of `tag`, which is the name of one of Weft's or mlx-c's ops.
static void send_tagged(const char *function, const char *tag, int length, const char *text) {
  char ours[80], message[MESSAGE_SIZE];
  snprintf(ours, sizeof ours, "[%.*s]", length, tag);
  const char *theirs = strstr(text, " do not broadcast") ? "broadcast_shapes" : NULL;
  for (size_t i = 0; !theirs && i < sizeof renamed / sizeof *renamed; i++) {
    if (strstr(renamed[i].ours, ours)) theirs = renamed[i].theirs;
  }
  if (theirs) length = (int)strlen(tag = theirs);
  bool has_family = strncmp(tag, "random_", 7) == 0 || strncmp(tag, "linalg_", 7) == 0;
  int skipped = has_family ? 7 : 0;
  const char *space = !theirs && strstr(function, "mlx_linalg_") ? "linalg::" : "";
  snprintf(message, sizeof message, "[%s%.*s] %s", space, length - skipped, tag + skipped, text);
  send(message);
}

void mlxc_report(const char *name) {
  const char *text = wf_last_error(), *end = *text == '[' ? strstr(text, "] ") : NULL;
  const char *op = strstr(name, "mlx_") + strlen("mlx_");
  if (end) {
    send_tagged(name, text + 1, (int)(end - text - 1), end + 2);
  } else {
    send_tagged(name, op, (int)strlen(op), text);
  }
}
