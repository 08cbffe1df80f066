// Greedy decoding with a KV cache, for one attention layer with random weights. It shows how a loop
// carries state: the caches are written in place, and a token is read while the next is computed.
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <weft/weft.h>

enum { VOCABULARY = 256, WIDTH = 64, TOKENS = 32 };

typedef struct model {
  wf_array embedding, query, key, value, output;
} model;

typedef struct cache {
  wf_array keys, values;  // retained; (TOKENS, WIDTH), of which the first `length` rows are filled
  int64_t length;
} cache;

static wf_array weight(int64_t rows, int64_t columns) {
  return wf_random_normal(WF_SHAPE(rows, columns), .scale = WF_FLOAT(1 / sqrt(WIDTH)));
}

// Appends a row to a cache, and returns the rows so far.
static wf_array append(wf_array *rows, wf_array row, int64_t position) {
  wf_array longer = wf_retain(wf_narrow_update(*rows, row, 0, position));
  wf_release(*rows);
  *rows = longer;
  return wf_narrow(longer, 0, 0, position + 1);
}

// The scope closes before the eval, so that nothing holds the old caches any more.
static wf_array next_token(const model *m, cache *past, wf_array token) {
  WF_SCOPE;
  wf_array x = wf_take(m->embedding, token, .axis = WF_INT(0));
  wf_array keys = append(&past->keys, wf_matmul(x, m->key), past->length);
  wf_array values = append(&past->values, wf_matmul(x, m->value), past->length++);
  wf_array scores = wf_div(wf_matmul(wf_matmul(x, m->query), wf_transpose(keys)), sqrt(WIDTH));
  x = wf_add(x, wf_matmul(wf_softmax(scores, .axes = WF_AXES(-1)), values));
  return wf_escape(wf_argmax(wf_matmul(x, m->output), .axis = WF_INT(-1)));
}

int main(void) {
  wf_random_seed(1);
  model m = {weight(VOCABULARY, WIDTH), weight(WIDTH, WIDTH), weight(WIDTH, WIDTH),
             weight(WIDTH, WIDTH), weight(WIDTH, VOCABULARY)};
  if (WF_EVAL(m.embedding, m.query, m.key, m.value, m.output)) errx(1, "%s", wf_last_error());
  cache past = {wf_retain(wf_zeros(WF_SHAPE(TOKENS, WIDTH), WF_FLOAT32)),
                wf_retain(wf_zeros(WF_SHAPE(TOKENS, WIDTH), WF_FLOAT32)), 0};

  wf_array token = wf_retain(wf_zeros(WF_SHAPE(1), WF_UINT32));
  while (past.length < TOKENS) {
    WF_SCOPE;
    wf_array next = next_token(&m, &past, token);
    if (wf_async_eval(&next, 1) || WF_EVAL(token)) errx(1, "%s", wf_last_error());
    printf("%.0f%c", wf_item(token), past.length < TOKENS ? ' ' : '\n');
    wf_release(token);
    token = wf_retain(next);
  }
  if (WF_EVAL(token)) errx(1, "%s", wf_last_error());

  wf_release(token);
  wf_release(past.keys);
  wf_release(past.values);
  return 0;
}
