// Freeing Python's objects that Weft has let go of.
//
// Weft does so on its own threads, and with its locks held. Taking the GIL there could deadlock,
// so the objects wait here until Python next frees an array or ends a call.
#include <stdatomic.h>

#include "native.h"

static deferred *_Atomic waiting;

void release_later(void *item) {
  deferred *added = item;
  added->next = waiting;
  while (!atomic_compare_exchange_weak(&waiting, &added->next, added)) continue;
}

void release_deferred(void) {
  if (!atomic_load_explicit(&waiting, memory_order_relaxed)) return;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  for (deferred *item = atomic_exchange(&waiting, NULL), *next; item; item = next) {
    next = item->next;
    item->free(item);
  }
  PyErr_Restore(type, value, traceback);
}
