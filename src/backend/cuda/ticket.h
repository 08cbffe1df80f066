// Tickets: how the host learns that a run has ended, and how it went.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backend/cuda/driver.h"
#include "backend/cuda/timer.h"

// It lives in pinned memory, which the GPU reaches at the same address.
typedef struct wf_ticket {
  wf_fault fault;        // the GPU writes it only if the run ends with a fault
  wf_cu_event ended;     // recorded after the run
  atomic_uint result;    // the driver's word on the event: not ready, success or a failure
  wf_cuda_timer *timer;  // if the run is being profiled
  struct wf_ticket *next_free;
} wf_ticket;

// Tickets are recycled and never freed. Any thread may use the pool.
typedef struct wf_ticket_pool {
  pthread_mutex_t lock;
  wf_ticket *free;
} wf_ticket_pool;

wf_status wf_ticket_take(wf_ticket_pool *pool, wf_ticket **ticket);
void wf_ticket_give_back(wf_ticket_pool *pool, wf_ticket *ticket);

// A run that failed has ended too.
bool wf_ticket_has_ended(wf_ticket *ticket, bool wait);
