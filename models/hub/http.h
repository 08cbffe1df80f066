// GET requests to the hub, with redirects, retries and resumption.
#pragma once

#include "hub/curl.h"
#include "hub/settings.h"

// Starts as {0}, and loads libcurl at its first request.
typedef struct wf_http {
  wf_hub_settings settings;
  wf_curl curl;
  void *handle;
  bool was_answered;  // until then, a host that cannot be reached is not tried again
} wf_http;

// Reads the settings and loads libcurl, unless that has been done.
wf_status wf_http_open(wf_http *http);
void wf_http_close(wf_http *http);

typedef struct wf_http_request {
  const char *url;
  bool is_download;  // it asks for the bytes from `position` on, and resumes if it is cut
  int64_t position;

  // Takes part of a successful answer's body. If the server starts again, so does `position`.
  wf_status (*receive)(void *context, int64_t position, const char *bytes, size_t size);

  // If set, it is called often, even while nothing arrives. Its failure ends the request.
  wf_status (*poll)(void *context);
  void *context;
} wf_http_request;

typedef struct wf_http_response {
  long code;                                // such as 200; 0 if there was no answer
  char error_code[64], error_message[256];  // the hub's X-Error-Code and X-Error-Message
  char next_page[PATH_MAX];                 // from the Link header, or empty
  long retry_after;  // the seconds that the server asks to be left alone, or 0
} wf_http_response;

// Succeeds if an answer arrives whole, whatever its code.
wf_status wf_http_get(wf_http *http, const wf_http_request *request, wf_http_response *response);

static inline bool wf_http_is_success(const wf_http_response *response) {
  return response->code == 200 || response->code == 206;
}

// Sleeps, and polls meanwhile.
wf_status wf_http_pause(const wf_http_request *request, long milliseconds);
