// Each thread's latest failure, and error arrays.
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/node.h"

// The attributes of an error array.
typedef struct failure {
  wf_status kind;
  const char *message;
} failure;

static const wf_primitive error_primitive = {.name = "error", .role = WF_ROLE_DATA};

// A node that is never freed, since its count of references cannot reach zero.
#define PERMANENT_ERROR(self, kind, message)                                     \
  {                                                                              \
    .references = SIZE_MAX / 2, .primitive = &error_primitive, .error = &(self), \
    .attributes = &(failure){kind, message}, .visit = -1                         \
  }

struct wf_node wf_out_of_memory_node =
    PERMANENT_ERROR(wf_out_of_memory_node, WF_MEMORY_ERROR, "out of memory");
static struct wf_node null_node = PERMANENT_ERROR(null_node, WF_VALUE_ERROR, "an array is NULL");

static _Thread_local wf_saved_failure latest;

void wf_save_failure(wf_saved_failure *saved) { *saved = latest; }
void wf_restore_failure(const wf_saved_failure *saved) { latest = *saved; }

wf_status wf_last_status(void) { return latest.kind; }
const char *wf_last_error(void) { return latest.message; }

static WF_PRINTF(2, 0) wf_status record(wf_status kind, const char *format, va_list arguments) {
  char message[WF_MESSAGE_SIZE];  // apart from latest.message, which the arguments may point into
  if (vsnprintf(message, sizeof message, format, arguments) < 0) message[0] = '\0';
  memcpy(latest.message, message, strlen(message) + 1);
  latest.kind = kind == WF_OK ? WF_VALUE_ERROR : kind;
  return latest.kind;
}

wf_status wf_fail(wf_status kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  kind = record(kind, format, arguments);
  va_end(arguments);
  return kind;
}

wf_status wf_out_of_memory(void) { return wf_check(&wf_out_of_memory_node); }

wf_array wf_new_error(wf_status kind, const char *message) {
  size_t size = strlen(message) + 1;
  struct error_node {
    struct wf_node node;
    failure failure;
    char message[];
  } *error = malloc(sizeof *error + size);
  if (!error) return wf_retain(&wf_out_of_memory_node);
  error->failure = (failure){kind, memcpy(error->message, message, size)};
  error->node = (struct wf_node){.references = 1,
                                 .primitive = &error_primitive,
                                 .attributes = &error->failure,
                                 .error = &error->node,
                                 .visit = -1};
  return &error->node;
}

wf_array wf_last_error_array(void) {
  if (latest.kind == WF_OK) wf_fail(WF_VALUE_ERROR, "[last_error_array] nothing has failed");
  return wf_autorelease(wf_new_error(latest.kind, latest.message));
}

wf_array wf_error_array(wf_status kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record(kind, format, arguments);
  va_end(arguments);
  return wf_last_error_array();
}

static wf_array cause_of(wf_array a) {
  return a ? atomic_load_explicit(&a->error, memory_order_acquire) : &null_node;
}

bool wf_failed(wf_array a) { return cause_of(a) != NULL; }

wf_status wf_error_kind(wf_array a) {
  wf_array cause = cause_of(a);
  return cause ? ((const failure *)cause->attributes)->kind : WF_OK;
}

const char *wf_error(wf_array a) {
  wf_array cause = cause_of(a);
  return cause ? ((const failure *)cause->attributes)->message : NULL;
}

wf_status wf_check(wf_array a) {
  return wf_failed(a) ? wf_fail(wf_error_kind(a), "%s", wf_error(a)) : WF_OK;
}

wf_array wf_first_failure(const wf_array *arrays, size_t count) {
  for (size_t i = 0; i < count; i++) {
    wf_array cause = cause_of(arrays ? arrays[i] : NULL);
    if (cause) {
      wf_check(cause);
      return wf_autorelease(wf_retain(cause));
    }
  }
  return NULL;
}
