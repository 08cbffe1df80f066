// Simulates waves with a custom kernel that has a gradient of its own, and uses that gradient to
// find the medium that they crossed. The kernels are Metal, which runs on the CPU and on CUDA.
#include <err.h>
#include <stdio.h>
#include <weft/weft.h>

enum { SIDE = 16, TIME_STEPS = 10, UPDATES = 200 };

// The four cells beside cell i, on a square grid whose edges wrap around.
static const char *const header =
    "uint4 neighbours(uint i, uint side) {\n"
    "  uint x = i % side, row = i - x, count = side * side;\n"
    "  return uint4(row + (x + 1) % side, row + (x + side - 1) % side,\n"
    "               (i + side) % count, (i + count - side) % count);\n"
    "}\n";

// One step of the wave equation. `medium` is the square of the speed, in cells for each step.
static const char *const step_body =
    "uint i = thread_position_in_grid.x;\n"
    "uint4 near = neighbours(i, now_shape[0]);\n"
    "float curvature = 0;\n"
    "for (int k = 0; k < 4; k++) curvature += now[near[k]] - now[i];\n"
    "next[i] = 2 * now[i] - before[i] + medium[i] * curvature;\n";

// Its gradient. Being neighbours is mutual, so a cell gathers from the cells that read it.
static const char *const gradient_body =
    "uint i = thread_position_in_grid.x;\n"
    "uint4 near = neighbours(i, now_shape[0]);\n"
    "float curvature = 0, inflow = 0;\n"
    "for (int k = 0; k < 4; k++) {\n"
    "  curvature += now[near[k]] - now[i];\n"
    "  inflow += medium[near[k]] * d_next[near[k]] - medium[i] * d_next[i];\n"
    "}\n"
    "d_now[i] = 2 * d_next[i] + inflow;\n"
    "d_medium[i] = d_next[i] * curvature;\n";

typedef struct kernels {
  wf_kernel *step, *gradient;
} kernels;

// The inputs are the field before, the field now, and the medium.
static void step_forward(const wf_array *inputs, wf_array *next, void *context) {
  *next = wf_kernel_apply(((kernels *)context)->step, inputs, 3);
}

static void step_backward(const wf_array *inputs, const wf_array *next, const wf_array *d_next,
                          wf_array *gradients, void *context) {
  (void)next;
  gradients[0] = wf_neg(*d_next);
  wf_array given[] = {inputs[1], inputs[2], *d_next};
  wf_kernel_call(((kernels *)context)->gradient, given, 3, gradients + 1, 2);
}

static wf_array kernel_step(kernels *k, wf_array before, wf_array now, wf_array medium) {
  wf_array next;
  wf_custom_call(
      WF_OPTIONS(wf_custom_function, .function = step_forward, .vjp = step_backward, .context = k),
      WF_ARRAYS(before, now, medium), &next, 1);
  return next;
}

// The same step in plain ops, whose gradient Weft derives.
static wf_array plain_step(wf_array before, wf_array now, wf_array medium) {
  wf_array curvature = wf_mul(now, -4);
  for (int i = 0; i < 4; i++) {
    curvature = wf_add(curvature, wf_roll(now, WF_INTS(i % 2 ? 1 : -1), .axes = WF_AXES(i / 2)));
  }
  return wf_add(wf_sub(wf_mul(now, 2), before), wf_mul(medium, curvature));
}

// Every field of a wave that starts at rest. With no kernels, it uses plain ops.
static wf_array simulate(kernels *k, wf_array start, wf_array medium) {
  wf_array u[TIME_STEPS] = {start, start};
  for (int t = 2; t < TIME_STEPS; t++) {
    u[t] = k ? kernel_step(k, u[t - 2], u[t - 1], medium) : plain_step(u[t - 2], u[t - 1], medium);
  }
  return wf_stack(u, TIME_STEPS, 0);
}

static wf_array guess(wf_params *p) {
  return wf_param(p, NULL, "medium", WF_SHAPE(SIDE, SIDE), .initializer = wf_init_constant,
                  .context = WF_INIT(.value = 0.2));
}

// How far the guess is from explaining what was seen. The batch is the start and all fields.
static wf_array misfit(wf_params *p, const wf_array *batch, void *k) {
  return wf_mean(wf_mse_loss(simulate(k, batch[0], guess(p)), batch[1]));
}

static wf_array misfit_gradient(wf_params *p, const wf_array *batch, kernels *k) {
  wf_dict *gradients = wf_dict_new();
  wf_array value = wf_params_value_and_grad(misfit, p, batch, 2, k, gradients);
  wf_array gradient = wf_failed(value) ? value : wf_dict_get(gradients, "medium");
  wf_dict_free(gradients);
  return gradient;
}

// The largest difference, as a share of the largest element of `exact`.
static double error(wf_array found, wf_array exact) {
  wf_array share = wf_div(wf_max(wf_abs(wf_sub(found, exact))), wf_max(wf_abs(exact)));
  if (WF_EVAL(share)) errx(1, "%s", wf_last_error());
  return wf_item(share);
}

int main(void) {
  kernels k = {
      wf_kernel_new("wave", step_body, .header = header,
                    .inputs = WF_BUFFERS({.name = "before"}, {.name = "now"}, {.name = "medium"}),
                    .outputs = WF_BUFFERS({.name = "next"})),
      wf_kernel_new("wave_gradient", gradient_body, .header = header,
                    .inputs = WF_BUFFERS({.name = "now"}, {.name = "medium"}, {.name = "d_next"}),
                    .outputs = WF_BUFFERS({.name = "d_now"}, {.name = "d_medium"}))};
  if (!k.step || !k.gradient) errx(1, "%s", wf_last_error());

  // The true medium has a slow patch in its middle.
  wf_array squares = wf_square(wf_linspace(-2, 2, SIDE));
  wf_array patch = wf_exp(wf_neg(wf_add(squares, wf_expand_dims(squares, WF_AXES(1)))));
  wf_array medium = wf_sub(0.2, wf_mul(patch, 0.05));
  wf_array start = wf_random_normal(WF_SHAPE(SIDE, SIDE), .key = wf_random_key(1));
  wf_array seen[] = {start, simulate(&k, start, medium)};

  wf_params *params = wf_params_new();
  double slip = error(misfit_gradient(params, seen, &k), misfit_gradient(params, seen, NULL));
  printf("the kernel's gradient is within %.0e of that of plain ops\n", slip);
  if (!(slip < 1e-5)) return 1;

  wf_optimizer *adam = wf_adam(3e-3);
  for (int update = 0; update < UPDATES; update++) {
    WF_SCOPE;
    if (update % 50 == 0) {
      printf("update %d: the medium is off by %.1e\n", update, error(guess(params), medium));
    }
    wf_array value = wf_train_step(misfit, params, adam, seen, 2, &k);
    if (wf_failed(value)) errx(1, "%s", wf_error(value));
  }
  double miss = error(guess(params), medium);
  printf("at the end it is off by %.1e\n", miss);
  wf_optimizer_free(adam);
  wf_params_free(params);
  wf_kernel_free(k.step);
  wf_kernel_free(k.gradient);
  return !(miss < 0.01);
}
