// The notices that go ahead of transfers, and the last ones.
#include "distributed/agreement.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <weft/scope.h>

#include "base/hash.h"
#include "core/fault.h"
#include "core/job.h"
#include "distributed/mpi.h"

// A group's notices are merged by taking the largest of each member, so a number that is also there
// negated shows whether all gave the same.
typedef struct notice {
  int64_t subject, negated_subject;  // 0 in a last notice
  int64_t bytes, negated_bytes;
  int64_t is_spoiled;
  int64_t leaver;  // in a last notice, one more than its sender's rank
} notice;

enum { NOTICE_WORDS = sizeof(notice) / sizeof(int64_t), SPLIT_SUBJECT = 1 };

static pid_t member;
static bool is_broken;  // messages may be left over, or a member is gone
static wf_fault breakage;

void wf_note_membership(void) { member = getpid(); }
bool wf_is_member(void) { return member == getpid(); }

static bool give_up(wf_fault cause, wf_fault *trouble) {
  is_broken = true;
  *trouble = breakage = cause;
  return false;
}

bool wf_went_well(int code, wf_fault *trouble) {
  return !code || give_up((wf_fault){.kind = WF_FAULT_TRANSPORT, .index = code}, trouble);
}

// A send and its receive have the same subject.
static notice notice_of(const wf_step *step, bool on_gpu, bool is_spoiled) {
  const wf_collective_attributes *what = step->attributes;
  const wf_operand *array = &step->output;
  const int64_t facts[] = {what->collective == WF_RECV ? WF_SEND : what->collective,
                           what->combination, array->dtype, on_gpu,
                           (int64_t)wf_hash(array->shape, (size_t)array->ndim * sizeof(int64_t))};
  int64_t subject = (int64_t)(wf_hash(facts, sizeof facts) >> 2) + SPLIT_SUBJECT + 1;
  int64_t bytes = wf_element_count(array) * (int64_t)wf_dtype_size(array->dtype);
  return (notice){subject, -subject, bytes, -bytes, is_spoiled, 0};
}

// MPI matches a collective that blocks only with others that do, and last notices must not.
static int begin_merging(notice *own, const wf_process_group *group, void **request) {
  return wf_mpi.begin_all_reduce(WF_MPI_IN_PLACE, own, NOTICE_WORDS, wf_mpi.int64, wf_mpi.max,
                                 group->mpi, request);
}

static int merge_with_all(notice *own, const wf_process_group *group) {
  void *request = NULL;
  int code = begin_merging(own, group, &request);
  return code ? code : wf_mpi.wait(&request, NULL);
}

static int merge_with_sender(notice *own, const wf_process_group *group, int sender) {
  int64_t theirs[NOTICE_WORDS] = {0}, *words = (int64_t *)own;
  int code =
      wf_mpi.receive(theirs, NOTICE_WORDS, wf_mpi.int64, sender, WF_NOTICE_TAG, group->mpi, NULL);
  for (int i = 0; i < NOTICE_WORDS; i++) {
    if (theirs[i] > words[i]) words[i] = theirs[i];
  }
  return code;
}

static bool can_talk(wf_fault *trouble) {
  if (!wf_is_member()) return give_up((wf_fault){.kind = WF_FAULT_FORKED}, trouble);
  if (wf_mpi_has_finished()) return give_up((wf_fault){.kind = WF_FAULT_TRANSPORT}, trouble);
  return !is_broken || give_up(breakage, trouble);
}

// A sender does not hear of a disagreement and goes on to send, so after one nothing can be
// trusted.
static bool is_accepted(const notice *merged, bool from_sender, wf_fault *trouble) {
  if (merged->leaver) {
    return give_up((wf_fault){.kind = WF_FAULT_PEER_LEFT, .index = merged->leaver - 1}, trouble);
  }
  if (merged->subject != -merged->negated_subject) {
    *trouble = (wf_fault){0, WF_FAULT_DISAGREEMENT, -merged->negated_bytes, merged->bytes};
    return from_sender && give_up(*trouble, trouble);
  }
  if (merged->is_spoiled) *trouble = (wf_fault){.kind = WF_FAULT_PEER_FAILED};
  return !merged->is_spoiled;
}

bool wf_agree_on_step(const wf_step *step, bool on_gpu, bool is_spoiled, wf_fault *trouble) {
  const wf_collective_attributes *what = step->attributes;
  const wf_process_group *group = what->group;
  if (!group->mpi) return true;
  if (!can_talk(trouble)) return false;
  notice own = notice_of(step, on_gpu, is_spoiled);
  int peer = (int)what->peer, code;
  if (what->collective == WF_SEND) {
    code = wf_mpi.send(&own, NOTICE_WORDS, wf_mpi.int64, peer, WF_NOTICE_TAG, group->mpi);
  } else if (what->collective == WF_RECV) {
    own.is_spoiled = false;  // the sender cannot know, and will send
    code = merge_with_sender(&own, group, peer);
  } else {
    code = merge_with_all(&own, group);
  }
  return wf_went_well(code, trouble) && is_accepted(&own, what->collective == WF_RECV, trouble);
}

wf_status wf_agree_on_split(const wf_process_group *group) {
  notice own = {.subject = SPLIT_SUBJECT, .negated_subject = -SPLIT_SUBJECT};
  wf_fault trouble = {0};
  if (can_talk(&trouble) && wf_went_well(merge_with_all(&own, group), &trouble) &&
      is_accepted(&own, false, &trouble)) {
    return WF_OK;
  }
  wf_array error = wf_describe_fault(&trouble);
  wf_status status = wf_check(error);
  wf_release(error);
  return status;
}

// Starts a group's last messages: one to all, and one to and from each other member.
static int begin_leaving(const wf_process_group *group, notice *notices, void **requests) {
  int count = 2 * group->size - 1;
  for (int i = 0; i < count; i++) notices[i] = (notice){.leaver = group->rank + 1};
  int code = begin_merging(notices++, group, requests++);
  for (int peer = 0; peer < group->size && !code; peer++) {
    if (peer == group->rank) continue;
    code = wf_mpi.begin_send(notices++, NOTICE_WORDS, wf_mpi.int64, peer, WF_NOTICE_TAG, group->mpi,
                             requests++) ||
           wf_mpi.begin_receive(notices++, NOTICE_WORDS, wf_mpi.int64, peer, WF_NOTICE_TAG,
                                group->mpi, requests++);
  }
  return code;
}

// The others may have much left to do alone, so this sleeps where MPI's own wait would spin.
static bool all_are_leaving(const notice *notices, void **requests, int count) {
  for (;;) {
    int index = 0, has_ended = 0;
    if (wf_mpi.test_any(count, requests, &index, &has_ended, NULL)) return false;
    if (!has_ended) {
      nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    } else if (index == WF_MPI_UNDEFINED || notices[index].subject) {
      return index == WF_MPI_UNDEFINED;
    }
  }
}

bool wf_take_leave(const wf_process_group *groups) {
  // MPI may still be using these when this gives up.
  static notice *notices;
  static void **requests;
  if (is_broken) return false;
  int count = 0;
  for (const wf_process_group *group = groups; group; group = group->next) {
    if (group->mpi) count += 2 * group->size - 1;
  }
  notices = calloc((size_t)count + 1, sizeof *notices);
  requests = calloc((size_t)count + 1, sizeof *requests);
  bool goes_well = notices && requests;
  for (int first = 0; groups && goes_well; groups = groups->next) {
    if (!groups->mpi) continue;
    goes_well = !begin_leaving(groups, notices + first, requests + first);
    first += 2 * groups->size - 1;
  }
  goes_well = goes_well && all_are_leaving(notices, requests, count);
  give_up((wf_fault){.kind = WF_FAULT_PEER_LEFT}, &(wf_fault){0});
  return goes_well;
}
