// First values for parameters.
#include <math.h>
#include <weft/weft.h>

#include "nn/options.h"

static wf_init_options options_of(const void *context) {
  wf_init_options given;
  wf_copy_options(&given, sizeof given, context);
  given.gain = wf_nonzero_or(given.gain, 1);
  return given;
}

static wf_status check_rank(const char *op, wf_ints shape, size_t most) {
  if (shape.count && !shape.items) return wf_fail(WF_VALUE_ERROR, "[%s] a NULL shape", op);
  if (shape.count >= 2 && shape.count <= most) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] needs %s, not shape %s", op,
                 most == 2 ? "a matrix" : "two axes or more", WF_INTS_TEXT(shape));
}

wf_array wf_init_constant(wf_ints shape, wf_array key, void *context) {
  (void)key;
  return wf_full(shape, options_of(context).value, WF_FLOAT32);
}

wf_array wf_init_normal(wf_ints shape, wf_array key, void *context) {
  wf_init_options given = options_of(context);
  return wf_random_normal(shape, .key = key, .loc = given.mean, .scale = given.std);
}

wf_array wf_init_uniform(wf_ints shape, wf_array key, void *context) {
  wf_init_options given = options_of(context);
  return wf_random_uniform(given.low, wf_float_or(given.high, 1), shape, .key = key);
}

typedef enum scaling { GLOROT, HE } scaling;
typedef enum distribution { NORMAL, UNIFORM } distribution;

static wf_array by_fans(scaling how, distribution kind, wf_ints shape, wf_array key,
                        void *context) {
  if (check_rank(how == HE ? "init_he" : "init_glorot", shape, WF_MAX_NDIM)) {
    return wf_last_error_array();
  }
  wf_init_options given = options_of(context);
  double window = 1;
  for (size_t i = 1; i + 1 < shape.count; i++) window *= (double)shape.items[i];
  double in = window * (double)shape.items[shape.count - 1], out = window * (double)shape.items[0];
  double fan = how == GLOROT ? (in + out) / 2 : given.fan_out ? out : in;
  double deviation = given.gain / sqrt(fmax(fan, 1)), bound = sqrt(3) * deviation;
  if (kind == UNIFORM) return wf_random_uniform(-bound, bound, shape, .key = key);
  return wf_random_normal(shape, .key = key, .scale = WF_FLOAT(deviation));
}

wf_array wf_init_glorot_normal(wf_ints shape, wf_array key, void *context) {
  return by_fans(GLOROT, NORMAL, shape, key, context);
}

wf_array wf_init_glorot_uniform(wf_ints shape, wf_array key, void *context) {
  return by_fans(GLOROT, UNIFORM, shape, key, context);
}

wf_array wf_init_he_normal(wf_ints shape, wf_array key, void *context) {
  return by_fans(HE, NORMAL, shape, key, context);
}

wf_array wf_init_he_uniform(wf_ints shape, wf_array key, void *context) {
  return by_fans(HE, UNIFORM, shape, key, context);
}

wf_array wf_init_identity(wf_ints shape, wf_array key, void *context) {
  (void)key, (void)context;
  if (check_rank("init_identity", shape, 2)) return wf_last_error_array();
  return wf_eye(shape.items[0], .columns = WF_INT(shape.items[1]));
}

wf_array wf_init_sparse(wf_ints shape, wf_array key, void *context) {
  double sparsity = options_of(context).sparsity;
  if (check_rank("init_sparse", shape, 2)) return wf_last_error_array();
  if (!(sparsity >= 0 && sparsity <= 1)) {
    return wf_error_array(WF_VALUE_ERROR, "[init_sparse] sparsity %g is not in [0, 1]", sparsity);
  }
  WF_SCOPE;
  wf_array keys[2] = {0};
  if (key) wf_unstack(wf_random_split(key, 2), keys, 2, 0);
  wf_array order = wf_argsort(wf_random_uniform(0, 1, shape, .key = keys[0]), .axis = WF_INT(1));
  wf_array zeros = wf_narrow(order, 1, 0, (int64_t)ceil(sparsity * (double)shape.items[1]));
  return wf_escape(wf_put_along_axis(wf_init_normal(shape, keys[1], context), zeros, 0, 1));
}

// The signs of R's diagonal make Q uniform among such matrices.
wf_array wf_init_orthogonal(wf_ints shape, wf_array key, void *context) {
  if (check_rank("init_orthogonal", shape, 2)) return wf_last_error_array();
  WF_SCOPE;
  bool is_wide = shape.items[0] < shape.items[1];
  wf_array noise = wf_random_normal(shape, .key = key), q, r;
  wf_linalg_qr(is_wide ? wf_transpose(noise) : noise, &q, &r);
  q = wf_mul(q, wf_sign(wf_diag(r)));
  return wf_escape(wf_mul(is_wide ? wf_transpose(q) : q, options_of(context).gain));
}
