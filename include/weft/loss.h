// Loss functions, with MLX's formulas. Cross-entropy with integer labels is in fast.h.
//
// Each gives one loss for each element or, where it works along the last axis, for each row: weigh
// them with wf_mul and reduce them with wf_mean or wf_sum. Arguments are real and have one shape,
// since broadcasting (N, 1) against (N) is nearly always a mistake. The result is float32, or
// float64 if an argument is.
#ifndef WEFT_LOSS_H
#define WEFT_LOSS_H

#include <weft/fast.h>

// -sum(targets * log_softmax(logits)) along the last axis, for targets that are probabilities.
WF_API wf_array wf_soft_cross_entropy(wf_array logits, wf_array targets,
                                      const wf_cross_entropy_options *options);

typedef struct wf_binary_cross_entropy_options {
  size_t size;
  bool probabilities;  // the inputs are p itself, whose logarithms are kept above -100
} wf_binary_cross_entropy_options;

// -(t * log(p) + (1 - t) * log(1 - p)), where p = sigmoid(inputs).
WF_API wf_array wf_binary_cross_entropy(wf_array inputs, wf_array targets,
                                        const wf_binary_cross_entropy_options *options);

// -log_probabilities[label], for (..., classes) and integer labels (...), as in wf_cross_entropy.
WF_API wf_array wf_nll_loss(wf_array log_probabilities, wf_array labels);

// sum(exp(t) * (t - inputs)) along the last axis. Both are logarithms of probabilities.
WF_API wf_array wf_kl_div_loss(wf_array inputs, wf_array targets);

// For d = predictions - targets: |d|, d^2 and log(cosh(d)).
WF_API wf_array wf_l1_loss(wf_array predictions, wf_array targets);
WF_API wf_array wf_mse_loss(wf_array predictions, wf_array targets);
WF_API wf_array wf_log_cosh_loss(wf_array predictions, wf_array targets);

// d^2 / 2 up to |d| = delta, and a straight line beyond; and that over beta, whose slope ends at 1.
// Both settings are above 0, and usually 1.
WF_API wf_array wf_huber_loss(wf_array predictions, wf_array targets, double delta);
WF_API wf_array wf_smooth_l1_loss(wf_array predictions, wf_array targets, double beta);

typedef struct wf_gaussian_nll_options {
  size_t size;
  bool full;   // adds the constant log(2 pi) / 2
  double eps;  // the least variance; default: 1e-6
} wf_gaussian_nll_options;

// (log(variances) + (means - targets)^2 / variances) / 2.
WF_API wf_array wf_gaussian_nll_loss(wf_array means, wf_array targets, wf_array variances,
                                     const wf_gaussian_nll_options *options);

// relu(1 - inputs * targets) and relu(margin - (first - second) * targets), for targets of 1 or -1.
WF_API wf_array wf_hinge_loss(wf_array inputs, wf_array targets);
WF_API wf_array wf_margin_ranking_loss(wf_array first, wf_array second, wf_array targets,
                                       double margin);

typedef struct wf_triplet_options {
  size_t size;
  double p;                  // the order of the norm, at least 1; default: 2
  wf_optional_float margin;  // default: 1
  double eps;                // added under the norm's root; default: 1e-6
} wf_triplet_options;

// relu(|anchors - positives| - |anchors - negatives| + margin), with norms along the last axis.
WF_API wf_array wf_triplet_loss(wf_array anchors, wf_array positives, wf_array negatives,
                                const wf_triplet_options *options);

// a . b / max(|a| |b|, 1e-8) along the last axis. As in MLX, this is the similarity itself.
WF_API wf_array wf_cosine_similarity_loss(wf_array a, wf_array b);

#ifdef WF_SUGAR
#define wf_soft_cross_entropy(...) \
  WF_CALL_2(wf_soft_cross_entropy, wf_cross_entropy_options, __VA_ARGS__, )
#define wf_binary_cross_entropy(...) \
  WF_CALL_2(wf_binary_cross_entropy, wf_binary_cross_entropy_options, __VA_ARGS__, )
#define wf_gaussian_nll_loss(...) \
  WF_CALL_3(wf_gaussian_nll_loss, wf_gaussian_nll_options, __VA_ARGS__, )
#define wf_triplet_loss(...) WF_CALL_3(wf_triplet_loss, wf_triplet_options, __VA_ARGS__, )
#endif

#endif
