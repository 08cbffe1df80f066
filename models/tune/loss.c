// The loss on a batch, without ever holding all its logits, and the mean loss on a set of examples.
#include "tune/loss.h"

#include "base/util.h"
#include "common/failure.h"
#include "lm/pass.h"

// How many logits exist at once. A GPU needs more rows to reach its speed.
enum { CPU_LOGITS = 1 << 24, GPU_LOGITS = 1 << 26, LEAST_ROWS = 64 };

wf_array wf_scale_gradient(wf_array a, double factor) {
  if (factor == 1) return a;
  wf_array constant = wf_stop_gradient(a);
  return wf_add(constant, wf_mul(wf_sub(a, constant), factor));
}

// Some of a batch's targets.
typedef struct chunk {
  const wf_lm *lm;
  wf_array labels, weights;
} chunk;

static wf_array chunk_loss(const wf_array *states, void *context) {
  const chunk *part = context;
  wf_array losses = wf_cross_entropy(wf_lm_logits(part->lm, *states), part->labels);
  return wf_sum(wf_mul(losses, part->weights));
}

static int64_t rows_in_chunk(const wf_lm *lm, int64_t targets) {
  int64_t logits = wf_default_stream().device.kind == WF_CPU ? CPU_LOGITS : GPU_LOGITS;
  int64_t most = wf_max64(logits / lm->info.vocabulary_size, LEAST_ROWS);
  return wf_round_up(wf_ceil_div(targets, wf_ceil_div(targets, most)), LEAST_ROWS);
}

// A chunk's gradient for its states is taken at once, after which its logits are dead. A term that
// is 0 hands those slopes to the backward pass. A head that is tuned gets its own through the sum.
wf_array wf_batch_loss(const wf_lm *lm, const wf_array batch[WF_BATCH_ARRAYS], wf_loss_mode mode) {
  wf_array states = wf_lm_states(lm, batch[WF_BATCH_TOKENS], mode.recomputes);
  if (wf_failed(states)) return states;
  int64_t targets = wf_size(batch[WF_BATCH_LABELS]), step = rows_in_chunk(lm, targets);
  if (targets < wf_dim(states, 0))
    states = wf_take(states, batch[WF_BATCH_PLACES], .axis = WF_INT(0));
  wf_array fixed = wf_stop_gradient(states), slopes = wf_zeros_like(states),
           total = wf_scalar(0, WF_FLOAT32);
  wf_array weights = wf_mul(batch[WF_BATCH_WEIGHTS], mode.learns ? mode.boost : 1);
  for (int64_t start = 0; start < targets; start += step) {
    int64_t count = wf_min64(step, targets - start);
    chunk part = {lm, wf_narrow(batch[WF_BATCH_LABELS], 0, start, count),
                  wf_narrow(weights, 0, start, count)};
    wf_array own = wf_narrow(fixed, 0, start, count), slope = NULL;
    total = wf_add(total, mode.learns ? wf_value_and_grad(chunk_loss, &part, &own, 1, &slope)
                                      : chunk_loss(&own, &part));
    if (slope) slopes = count < targets ? wf_narrow_update(slopes, slope, 0, start) : slope;
  }
  if (!mode.learns) return total;
  wf_array handover = wf_mul(wf_sub(states, fixed), wf_stop_gradient(slopes));
  total = wf_add(total, wf_sum(wf_astype(handover, WF_FLOAT32)));
  return wf_scale_gradient(wf_div(total, mode.boost), mode.boost);
}

static wf_status add_loss(const wf_course *course, wf_chosen chosen, double *sum) {
  WF_SCOPE;
  wf_array batch[WF_BATCH_ARRAYS];
  if (wf_make_batch(course->examples, chosen, 1, batch)) return wf_last_status();
  wf_scope inner = wf_scope_open();
  wf_array loss = wf_escape(wf_batch_loss(course->examples->lm, batch, (wf_loss_mode){0}));
  wf_scope_close(&inner);
  double value;
  if (wf_read(loss, &value, 1, WF_FLOAT64)) return wf_last_status();
  *sum += value;
  return WF_OK;
}

static wf_status sum_over(const wf_process_group *group, double totals[2]) {
  WF_SCOPE;
  wf_array own = wf_from_data(totals, 2, WF_FLOAT64, WF_SHAPE(2));
  return wf_read(wf_all_sum(own, group), totals, 2, WF_FLOAT64);
}

static wf_status mean_loss(wf_course *course, const wf_lm_loss_options *given, double *loss) {
  int64_t batches = wf_batches_in_epoch(course), targets = 0;
  if (given->max_batches) batches = wf_min64(batches, given->max_batches);
  double sum = 0;
  for (int64_t done = 0; done < batches;) {
    wf_chosen chosen;
    if (wf_course_choose(course, done++, &chosen)) return wf_last_status();
    chosen = wf_own_share(chosen, given->group);
    if (chosen.count && add_loss(course, chosen, &sum)) return wf_last_status();
    targets += wf_count_targets(chosen);
    if (given->progress && !given->progress(done, batches, given->context)) break;
  }
  double totals[] = {sum, (double)targets};
  if (given->group && sum_over(given->group, totals)) return wf_last_status();
  *loss = totals[0] / totals[1];
  return WF_OK;
}

wf_status(wf_lm_loss)(const wf_lm *lm, const wf_lm_examples *examples, double *loss,
                      const wf_lm_loss_options *options) {
  wf_lm_loss_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_examples("lm_loss", lm, examples)) return wf_last_status();
  if (!loss) return wf_fail(WF_VALUE_ERROR, "[lm_loss] `loss` is NULL");
  if (given.batch_size < 0 || given.batch_size > INT32_MAX || given.max_batches < 0) {
    return wf_fail(WF_VALUE_ERROR, "[lm_loss] the size or the number of batches is out of range");
  }
  wf_course course = {.examples = examples,
                      .batch_size = given.batch_size ? given.batch_size : WF_DEFAULT_BATCH_SIZE};
  wf_status status = mean_loss(&course, &given, loss);
  wf_course_free(&course);
  return status ? wf_fail(status, "[lm_loss] %s", wf_last_error()) : WF_OK;
}
