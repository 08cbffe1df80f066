// A job whose rank 1 ends too soon. Usage: deserter HOW WHEN
//
// HOW is "kill", "fail" or "succeed". WHEN names what the others then wait for: "init", "sum",
// "split", "part" (a sum in a split group), "send" or "recv".
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

static int leave(const char *how) {
  fputs("rank 1 deserts\n", stderr);
  if (strcmp(how, "kill") == 0) raise(SIGKILL);
  return strcmp(how, "fail") == 0;
}

static wf_status go_on(const char *when, wf_process_group *world, wf_process_group *part) {
  wf_array x = wf_ones(WF_SHAPE(1 << 20), WF_FLOAT32);
  if (strcmp(when, "split") == 0) return wf_process_group_split(world, 0, 0) ? 0 : wf_last_status();
  if (strcmp(when, "send") == 0) return WF_EVAL(wf_send(x, 1, world));
  if (strcmp(when, "recv") == 0) return WF_EVAL(wf_recv_like(x, 1, world));
  return WF_EVAL(wf_all_sum(x, strcmp(when, "part") == 0 ? part : world));
}

int main(int count, char **words) {
  if (count != 3) return 2;
  bool deserts = strcmp(getenv("OMPI_COMM_WORLD_RANK") ?: "", "1") == 0;
  if (deserts && strcmp(words[2], "init") == 0) return leave(words[1]);
  if (strcmp(words[2], "init") == 0) setenv("WEFT_JOIN_SECONDS", "5", 1);
  wf_process_group *world = wf_distributed_init();
  if (!world) return fprintf(stderr, "%s\n", wf_last_error()), 0;
  wf_process_group *part = wf_process_group_split(world, 0, 0);
  if (!part || WF_EVAL(wf_all_sum(wf_ones(WF_SHAPE(1), WF_FLOAT32), world))) return 0;
  if (deserts) return leave(words[1]);
  // Even a program that ignores the failure must not end as a success.
  if (go_on(words[2], world, part)) fprintf(stderr, "%s\n", wf_last_error());
  return 0;
}
