// How processes keep in step, and how they part.
//
// MPI and NCCL wait for ever, or mix arrays up, when members disagree about what comes next. So a
// small notice goes ahead of each transfer and says what it is. A process that ends sends a last
// notice to each group and each member, which meets whatever they wait for next.
#pragma once

#include "core/kernels/collective.h"

// A group's `agree`.
bool wf_agree_on_step(const wf_step *step, bool on_gpu, bool is_spoiled, wf_fault *trouble);

// The same before a group is split, with a failure of this thread's.
wf_status wf_agree_on_split(const wf_process_group *group);

// Whether an MPI `code` is success. If not, this sets `trouble`, and every later agreement fails.
bool wf_went_well(int code, wf_fault *trouble);

// Notes which process has joined, since a child of fork is no member.
void wf_note_membership(void);
bool wf_is_member(void);

// Tells these groups, a list, that this process is ending, and waits until all their members are
// too. False as soon as one of them turns out to expect more of it.
bool wf_take_leave(const wf_process_group *groups);
