// Events: marks in a stream that the host, or another stream, can wait for.
//
// An op always waits for the arrays that it reads, whatever their stream. Events order work that no
// array connects. They do not carry failures, which stay with the arrays that they spoil.
#ifndef WEFT_EVENT_H
#define WEFT_EVENT_H

#include <weft/device.h>

// It never changes, and any thread may use it.
typedef struct wf_event wf_event;

// An event that happens once every eval started on `stream` so far has ended; NULL on failure.
// wf_event_free takes NULL too, and may be called before the event has happened.
WF_API wf_event *wf_event_record(wf_stream stream);
WF_API void wf_event_free(wf_event *event);

// Whether it has happened. Never waits. False for NULL.
WF_API bool wf_event_is_done(const wf_event *event);

// Waits until it has happened.
WF_API wf_status wf_event_wait(const wf_event *event);

// Holds back the evals that are started on `stream` from now on until `event` has happened. This
// returns at once, unless `stream` is a GPU's and the event is another device's: then it waits.
WF_API wf_status wf_stream_wait(wf_stream stream, const wf_event *event);

#endif
