// libcurl's stable binary interface, which is declared here so that building needs no libcurl.
#pragma once

#include <weft/error.h>

// Each is libcurl's constant of the same name.
enum {
  WF_CURLOPT_LOW_SPEED_LIMIT = 19,
  WF_CURLOPT_LOW_SPEED_TIME = 20,
  WF_CURLOPT_NOPROGRESS = 43,
  WF_CURLOPT_CONNECTTIMEOUT = 78,
  WF_CURLOPT_BUFFERSIZE = 98,
  WF_CURLOPT_NOSIGNAL = 99,
  WF_CURLOPT_WRITEDATA = 10001,
  WF_CURLOPT_URL = 10002,
  WF_CURLOPT_PROXY = 10004,
  WF_CURLOPT_RANGE = 10007,
  WF_CURLOPT_ERRORBUFFER = 10010,
  WF_CURLOPT_USERAGENT = 10018,
  WF_CURLOPT_HTTPHEADER = 10023,
  WF_CURLOPT_HEADERDATA = 10029,
  WF_CURLOPT_XFERINFODATA = 10057,
  WF_CURLOPT_CAINFO = 10065,
  WF_CURLOPT_CAPATH = 10097,
  WF_CURLOPT_WRITEFUNCTION = 20011,
  WF_CURLOPT_HEADERFUNCTION = 20079,
  WF_CURLOPT_XFERINFOFUNCTION = 20219,

  WF_CURLINFO_REDIRECT_URL = 0x10001F,
  WF_CURLINFO_RESPONSE_CODE = 0x200002,

  WF_CURLE_OUT_OF_MEMORY = 27,
  WF_CURLE_PEER_FAILED_VERIFICATION = 60,
  WF_CURLE_SSL_CACERT_BADFILE = 77,

  WF_CURL_GLOBAL_DEFAULT = 3,
  WF_CURL_ERROR_SIZE = 256,
};

typedef struct wf_curl_list {
  char *data;
  struct wf_curl_list *next;
} wf_curl_list;

typedef struct wf_curl {
  int (*global_init)(long flags);
  void *(*init)(void);
  int (*setopt)(void *handle, int option, ...);
  int (*perform)(void *handle);
  int (*getinfo)(void *handle, int info, ...);
  void (*reset)(void *handle);
  void (*cleanup)(void *handle);
  const char *(*strerror)(int code);
} wf_curl;

wf_status wf_curl_load(wf_curl *functions);
