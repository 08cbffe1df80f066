// The pool of tickets, which spares each run the making of an event.
#include "backend/cuda/ticket.h"

#include <string.h>

static unsigned refill(wf_ticket_pool *pool) {
  enum { COUNT = 1024 };
  void *memory = NULL;
  unsigned result = wf_cu.allocate_pinned(&memory, COUNT * sizeof(wf_ticket));
  if (result) return result;
  wf_ticket *tickets = memset(memory, 0, COUNT * sizeof(wf_ticket));
  for (int i = 0; i + 1 < COUNT; i++) tickets[i].next_free = &tickets[i + 1];
  pool->free = tickets;
  return 0;
}

wf_status wf_ticket_take(wf_ticket_pool *pool, wf_ticket **ticket) {
  pthread_mutex_lock(&pool->lock);
  unsigned result = pool->free ? 0 : refill(pool);
  wf_ticket *taken = pool->free;
  if (!result && !taken->ended) {
    result = wf_cu.event_create(&taken->ended, WF_CU_EVENT_DISABLE_TIMING);
  }
  if (!result) {
    pool->free = taken->next_free;
    atomic_store(&taken->result, WF_CUDA_ERROR_NOT_READY);
    *ticket = taken;
  }
  pthread_mutex_unlock(&pool->lock);
  return wf_cuda_check(result, "create an event");
}

void wf_ticket_give_back(wf_ticket_pool *pool, wf_ticket *ticket) {
  pthread_mutex_lock(&pool->lock);
  ticket->next_free = pool->free;
  pool->free = ticket;
  pthread_mutex_unlock(&pool->lock);
}

bool wf_ticket_has_ended(wf_ticket *ticket, bool wait) {
  if (atomic_load(&ticket->result) != WF_CUDA_ERROR_NOT_READY) return true;
  unsigned result = wait ? wf_cu.event_wait(ticket->ended) : wf_cu.event_query(ticket->ended);
  if (result == WF_CUDA_ERROR_NOT_READY) return false;
  atomic_store(&ticket->result, result);
  return true;
}
