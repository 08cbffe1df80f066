// Strings, and the plain values among arguments.
#include "values.h"

#include <stdarg.h>

mlxc_string *mlxc_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length < 0) mlxc_refuse("the text is too long");
  mlxc_string *string = length < 0 ? NULL : mlxc_new(sizeof *string + (size_t)length + 1, NULL);
  va_start(arguments, format);
  if (string) vsnprintf(string->text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return string;
}

mlx_string mlx_string_new(void) { return (mlx_string){0}; }

mlx_string mlx_string_new_data(const char *str) { return MAKE(mlx_string, STRING(str)); }

int mlx_string_set(mlx_string *str, mlx_string src) {
  return CALL(mlxc_assign(str, OPEN(mlx_string, src)));
}

int mlx_string_free(mlx_string str) { return mlxc_free(str.ctx); }

const char *mlx_string_data(mlx_string str) {
  mlxc_string *string = NULL;
  return CALL((string = OPEN(mlx_string, str), WF_OK)) ? NULL : string->text;
}

int mlx_version(mlx_string *str) { return CALL(mlxc_assign(str, mlxc_format("0.32.2"))); }

wf_ints mlxc_ints(const int *items, size_t count) {
  static const int64_t none[1];
  int64_t *wide = count && mlxc_is_given(items, "a list of integers")
                      ? mlxc_scratch(count, sizeof *wide)
                      : NULL;
  if (!wide) return (wf_ints){none, 0};
  for (size_t i = 0; i < count; i++) wide[i] = items[i];
  return (wf_ints){wide, count};
}

wf_dtype mlxc_dtype(mlx_dtype dtype) {
  if ((unsigned)dtype <= MLX_COMPLEX64) return (wf_dtype)(dtype + WF_BOOL);
  mlxc_refuse("%d is no dtype", (int)dtype);
  return WF_NO_DTYPE;
}

int mlxc_positive(int number, const char *name) {
  if (number <= 0) mlxc_refuse("`%s` must be positive, not %d", name, number);
  return number;
}

int mlxc_choice(const char *word, const char *name, const char *const *choices) {
  if (!mlxc_is_given(word, name)) return 0;
  char listed[128] = "";
  for (int i = 0; choices[i]; i++) {
    if (strcmp(word, choices[i]) == 0) return i;
  }
  for (int i = 0; choices[i]; i++) {
    size_t length = strlen(listed);
    snprintf(listed + length, sizeof listed - length, "%s\"%s\"", i ? ", " : "", choices[i]);
  }
  mlxc_refuse("`%s` is \"%s\", but must be one of %s", name, word, listed);
  return 0;
}

wf_array mlxc_refusal(wf_status status) { return wf_error_array(status, "%s", wf_last_error()); }
