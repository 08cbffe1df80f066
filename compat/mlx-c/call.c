// Beginning and ending calls, and counting the references to objects.
#include "call.h"

#include <stdarg.h>

static _Thread_local mlxc_call *current;

void mlxc_begin(mlxc_call *call) {
  call->outer = current;
  call->scope = wf_scope_open();
  current = call;
}

wf_status mlxc_use_stream(wf_stream stream) {
  wf_stream before = wf_default_stream();
  if (stream.id == before.id && mlxc_same_place(stream.device, before.device))
    return mlxc_refused();
  if (!current->earlier.id) current->earlier = before;
  return wf_set_default_stream(stream) ? mlxc_refuse_latest() : mlxc_refused();
}

int mlxc_leave(int status) {
  mlxc_call *call = current;
  // Destructors are the user's code, and may replace the thread's latest failure.
  if (status > 0) mlxc_refuse_latest();
  current = call->outer;
  if (call->earlier.id) wf_set_default_stream(call->earlier);
  for (mlxc_object *object = call->owned, *next; object; object = next) {
    next = object->next_owned;
    mlxc_release(object);
  }
  wf_scope_close(&call->scope);
  if (!call->refusal) return status;
  status = (int)wf_check(call->refusal);
  wf_release(call->refusal);
  return status;
}

int mlxc_end(int status) {
  const char *name = current->name;
  status = mlxc_leave(status);
  if (status <= 0) return -status;
  mlxc_report(name);
  return 1;
}

void *mlxc_end_with_object(void *object) {
  void *ctx = NULL;
  mlxc_end((int)mlxc_assign(&ctx, object));
  return ctx;
}

wf_status mlxc_refuse_latest(void) {
  if (!current->refusal) current->refusal = wf_retain(wf_last_error_array());
  return mlxc_refused();
}

wf_status mlxc_refuse(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  wf_fail(WF_VALUE_ERROR, "%s", message);
  return mlxc_refuse_latest();
}

wf_status mlxc_refuse_memory(void) {
  wf_fail(WF_MEMORY_ERROR, "out of memory");
  return mlxc_refuse_latest();
}

wf_status mlxc_refused(void) { return current->refusal ? wf_error_kind(current->refusal) : WF_OK; }

bool mlxc_is_given(const void *pointer, const char *name) {
  if (!pointer) mlxc_refuse("`%s` is NULL", name);
  return pointer != NULL;
}

wf_status mlxc_put(void *res, const void *value, size_t size) {
  if (GIVEN(res) && !mlxc_refused()) memcpy(res, value, size);
  return mlxc_refused();
}

static void *out_of_memory(void) {
  mlxc_refuse_memory();
  return NULL;
}

void *mlxc_new(size_t size, void (*destroy)(void *object)) {
  mlxc_object *object = malloc(size);  // glibc's calloc passes over its cache for each thread
  if (!object) return out_of_memory();
  memset(object + 1, 0, size - sizeof *object);
  *object = (mlxc_object){1, destroy, current->owned};
  return current->owned = object;
}

void *mlxc_adopt(size_t size, void (*destroy)(void *object), void (*release)(void *data),
                 void *data) {
  void *object = mlxc_refused() ? NULL : mlxc_new(size, destroy);
  if (!object && release) release(data);
  return object;
}

void *mlxc_scratch(size_t count, size_t size) {
  if (count > PTRDIFF_MAX / 2 / size) return out_of_memory();
  mlxc_object *header = mlxc_new(sizeof *header + count * size, NULL);
  return header ? header + 1 : NULL;
}

void *mlxc_retain(void *object) {
  if (object) ((mlxc_object *)object)->references++;
  return object;
}

void mlxc_release(void *object) {
  mlxc_object *header = object;
  if (!header || --header->references) return;
  if (header->destroy) header->destroy(object);
  free(object);
}

void *mlxc_open(void *ctx, const char *type) {
  if (ctx) return *(void **)ctx;
  mlxc_refuse("expected a non-empty %s", type);
  return NULL;
}

wf_status mlxc_assign(void *res, void *object) {
  if (!GIVEN(res) || mlxc_refused()) return mlxc_refused();
  void **ctx = res;
  void **box = *ctx ? *ctx : malloc(sizeof *box);
  if (!box) return mlxc_refuse_memory();
  void *old = *ctx ? *box : NULL;
  *box = mlxc_retain(object);
  *ctx = box;
  mlxc_release(old);
  return WF_OK;
}

int mlxc_free(void *ctx) {
  if (ctx) mlxc_release(*(void **)ctx);
  free(ctx);
  return 0;
}
