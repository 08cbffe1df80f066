// WEFT_EXPLAIN=1: each new plan as text, with the reason why fusion stopped at each step.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan/draft.h"

static void print_slot(wf_text *text, const wf_plan *plan, const wf_operand *operand) {
  static const char *const kinds[] = {"in", "out", "tmp"};
  int home = wf_slot_of(plan, operand)->home;
  wf_text_printf(text, " %s%d", kinds[plan->slots[home].kind], home);
}

static void print_program(wf_text *text, const wf_plan *plan, const wf_program *program) {
  const char *separator = "";
  wf_text_printf(text, " [");
  for (int i = 0; i < program->instruction_count; i++) {
    int op = program->instructions[i].op;
    if (op >= WF_OP_COUNT) continue;
    wf_text_printf(text, "%s%s", separator, wf_scalar_ops[op].name);
    separator = " ";
  }
  wf_text_printf(text, "]");
  for (int i = 0; i < program->load_count; i++) print_slot(text, plan, &program->loads[i]);
}

static void print_step(wf_text *text, const wf_draft *draft, int index) {
  const wf_plan *plan = draft->plan;
  const wf_step *step = &plan->steps[index];
  const wf_planned *item = draft->step_items[index];
  wf_text_printf(text, "%4d  %s", index, step->name);
  for (int i = 0; i < step->input_count; i++) print_slot(text, plan, &step->inputs[i]);
  if (step->program) print_program(text, plan, step->program);
  if (step->epilogue) {
    wf_text_printf(text, ", then");
    print_program(text, plan, step->epilogue);
  }
  const wf_program *storing = step->kernel == WF_KERNEL_MAP ? step->program : step->epilogue;
  const wf_operand *outputs = storing ? storing->stores : &step->output;
  int count = storing ? storing->store_count : 1;
  wf_text_printf(text, " ->");
  for (int i = 0; i < count; i++) print_slot(text, plan, &outputs[i]);
  const wf_operand *last = &outputs[count - 1];
  wf_text_printf(text, " %s%s", wf_dtype_name(last->dtype),
                 WF_INTS_TEXT(((wf_ints){last->shape, (size_t)last->ndim})));
  const wf_bands *bands = draft->step_bands[index];
  if (bands) wf_text_printf(text, ", in bands of %" PRId64 " rows", bands->band_rows);
  const char *reason = item->group->last_member->reason;
  wf_text_printf(text, "%s%s\n", reason ? "; stored, since " : "", reason ? reason : "");
}

void wf_explain(const wf_draft *draft) {
  const char *setting = getenv("WEFT_EXPLAIN");
  if (!setting || !*setting || strcmp(setting, "0") == 0) return;
  const wf_plan *plan = draft->plan;
  wf_text text = {0};
  wf_text_printf(&text,
                 "plan on %s: %d nodes in %d steps, %d in place, arena of %" PRId64 " bytes\n",
                 plan->context->backend->name, draft->count, plan->step_count, plan->in_place_count,
                 plan->arena_bytes);
  for (int i = 0; i < plan->step_count; i++) print_step(&text, draft, i);
  if (text.data) (void)fputs(text.data, stderr);
  wf_text_free(&text);
}
