// Drives libcurl. Redirects are followed here, so that this file alone decides who sees the token.
#include "hub/http.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { MAX_REDIRECTS = 10, MAX_RETRIES = 3, FIRST_PAUSE_MS = 250, LONGEST_PAUSE_S = 30 };

typedef struct transfer {
  wf_http *http;
  const wf_http_request *request;
  wf_http_response *response;
  int64_t position;
  long limit_reset;   // seconds until the hub's count of requests starts again
  wf_status failure;  // one that no retry mends
  char cause[WF_CURL_ERROR_SIZE];
} transfer;

wf_status wf_http_open(wf_http *http) {
  if (http->handle) return WF_OK;
  if (wf_hub_read_settings(&http->settings) || wf_curl_load(&http->curl)) return wf_last_status();
  return (http->handle = http->curl.init()) ? WF_OK : wf_no_memory();
}

void wf_http_close(wf_http *http) {
  if (http->handle) http->curl.cleanup(http->handle);
  http->handle = NULL;
}

static bool starts_with(const char *text, const char *start) {
  return !strncasecmp(text, start, strlen(start));
}

// Whether a URL has the endpoint's own scheme, host and port, spelled in the same way.
static bool is_at_hub(const wf_http *http, const char *url) {
  const char *endpoint = http->settings.endpoint, *host = strstr(endpoint, "//") + 2;
  size_t length = host - endpoint + strcspn(host, "/");
  return !strncasecmp(url, endpoint, length) && url[length] == '/';
}

// A server's words may reach a terminal, so only printable ASCII is kept.
static void copy_header(char *into, size_t size, const char *line, const char *name) {
  if (!starts_with(line, name)) return;
  line += strlen(name);
  size_t length = 0;
  for (line += strspn(line, " "); *line && length + 1 < size; line++) {
    if (*line >= ' ' && *line <= '~') into[length++] = *line;
  }
  into[length] = '\0';
}

static void read_link(wf_http_response *response, char *line) {
  char *relation = starts_with(line, "link:") ? strstr(line, "rel=\"next\"") : NULL;
  if (!relation) return;
  *relation = '\0';
  const char *start = strrchr(line, '<'), *end = strrchr(line, '>');
  if (start && end > start)
    snprintf(response->next_page, PATH_MAX, "%.*s", (int)(end - start - 1), start + 1);
}

// Every answer may have a line such as: RateLimit: "api";r=0;t=55
static void read_rate_limit(transfer *state, const char *line) {
  for (const char *at = line; starts_with(line, "ratelimit:") && (at = strchr(at, ';'));) {
    at += 1 + strspn(at + 1, " ");
    if (starts_with(at, "t=")) state->limit_reset = strtol(at + 2, NULL, 10);
  }
}

static size_t take_header(const char *bytes, size_t one, size_t size, void *context) {
  transfer *state = context;
  wf_http_response *response = state->response;
  char line[PATH_MAX];
  snprintf(line, sizeof line, "%.*s", (int)size, bytes);
  copy_header(response->error_code, sizeof response->error_code, line, "x-error-code:");
  copy_header(response->error_message, sizeof response->error_message, line, "x-error-message:");
  if (starts_with(line, "retry-after:"))
    response->retry_after = strtol(strchr(line, ':') + 1, NULL, 10);
  read_rate_limit(state, line);
  read_link(response, line);
  return one * size;
}

static size_t take_body(const char *bytes, size_t one, size_t size, void *context) {
  transfer *state = context;
  wf_http_response *response = state->response;
  if (!response->code) {
    state->http->curl.getinfo(state->http->handle, WF_CURLINFO_RESPONSE_CODE, &response->code);
    if (response->code == 200) state->position = 0;
  }
  if (!wf_http_is_success(response)) return one * size;
  state->failure = state->request->receive(state->request->context, state->position, bytes, size);
  state->position += (int64_t)size;
  return state->failure ? 0 : size;
}

static int take_progress(void *context, int64_t down_total, int64_t down, int64_t up_total,
                         int64_t up) {
  (void)down_total, (void)down, (void)up_total, (void)up;
  transfer *state = context;
  if (!state->failure) state->failure = state->request->poll(state->request->context);
  return state->failure;
}

// libcurl reads the proxy variables itself, except HTTP_PROXY, and none about certificates.
static void apply_environment(const wf_http *http, const char *url) {
  const char *proxy = wf_hub_variable("HTTP_PROXY"), *folder = wf_hub_variable("SSL_CERT_DIR");
  bool is_cgi = getenv("REQUEST_METHOD");  // where a request's header can set HTTP_PROXY
  if (proxy && !is_cgi && !getenv("http_proxy") && starts_with(url, "http:")) {
    http->curl.setopt(http->handle, WF_CURLOPT_PROXY, proxy);
  }
  const char *bundle = wf_hub_variable("SSL_CERT_FILE");
  if (!bundle) bundle = wf_hub_variable("REQUESTS_CA_BUNDLE");
  if (!bundle) bundle = wf_hub_variable("CURL_CA_BUNDLE");
  if (bundle) http->curl.setopt(http->handle, WF_CURLOPT_CAINFO, bundle);
  if (folder) http->curl.setopt(http->handle, WF_CURLOPT_CAPATH, folder);
}

static void configure(transfer *state) {
  const wf_http *http = state->http;
  int (*set)(void *, int, ...) = http->curl.setopt;
  const wf_hub_settings *settings = &http->settings;
  long timeout =
      state->request->is_download ? settings->download_timeout : settings->answer_timeout;
  char text[64];
  snprintf(text, sizeof text, "weft/%s", wf_version());
  set(http->handle, WF_CURLOPT_USERAGENT, text);
  snprintf(text, sizeof text, "%" PRId64 "-", state->position);
  if (state->request->is_download && state->position) set(http->handle, WF_CURLOPT_RANGE, text);
  set(http->handle, WF_CURLOPT_NOSIGNAL, 1L);
  set(http->handle, WF_CURLOPT_CONNECTTIMEOUT, timeout);
  set(http->handle, WF_CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(http->handle, WF_CURLOPT_LOW_SPEED_TIME, timeout);
  set(http->handle, WF_CURLOPT_BUFFERSIZE, 1L << 18);
  set(http->handle, WF_CURLOPT_ERRORBUFFER, state->cause);
  set(http->handle, WF_CURLOPT_HEADERFUNCTION, take_header);
  set(http->handle, WF_CURLOPT_HEADERDATA, state);
  set(http->handle, WF_CURLOPT_WRITEFUNCTION, take_body);
  set(http->handle, WF_CURLOPT_WRITEDATA, state);
  set(http->handle, WF_CURLOPT_XFERINFOFUNCTION, take_progress);
  set(http->handle, WF_CURLOPT_XFERINFODATA, state);
  set(http->handle, WF_CURLOPT_NOPROGRESS, (long)!state->request->poll);
}

// One request and its answer. Returns libcurl's code, and gives where a redirect leads, or NULL.
static int exchange(transfer *state, const char *url, char **redirect) {
  wf_http *http = state->http;
  *state->response = (wf_http_response){0};
  configure(state);
  apply_environment(http, url);
  char authorization[WF_HUB_TOKEN_SIZE + 32];
  wf_curl_list headers = {authorization, NULL};
  if (*http->settings.token && is_at_hub(http, url)) {
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", http->settings.token);
    http->curl.setopt(http->handle, WF_CURLOPT_HTTPHEADER, &headers);
  }
  int code = http->curl.setopt(http->handle, WF_CURLOPT_URL, url);
  if (!code) code = http->curl.perform(http->handle);

  const char *location = NULL;
  http->curl.getinfo(http->handle, WF_CURLINFO_RESPONSE_CODE, &state->response->code);
  if (!code) http->curl.getinfo(http->handle, WF_CURLINFO_REDIRECT_URL, &location);
  *redirect = location ? strdup(location) : NULL;
  if (location && !*redirect) code = WF_CURLE_OUT_OF_MEMORY;
  if (state->response->code == 429 && !state->response->retry_after) {
    state->response->retry_after = state->limit_reset;
  }
  http->was_answered |= state->response->code != 0;
  http->curl.reset(http->handle);
  return code;
}

static int follow(transfer *state, const char *url, int redirects) {
  bool allows_plain = starts_with(state->http->settings.endpoint, "http://");
  if (!starts_with(url, "https://") && !(allows_plain && starts_with(url, "http://"))) {
    state->failure = wf_fail(WF_IO_ERROR, "the hub points to an address that is not https");
  } else if (redirects > MAX_REDIRECTS) {
    state->failure = wf_fail(WF_IO_ERROR, "the hub redirects over %d times", MAX_REDIRECTS);
  }
  if (state->failure) return 0;
  char *redirect;
  int code = exchange(state, url, &redirect);
  if (redirect) code = follow(state, redirect, redirects + 1);
  free(redirect);
  return code;
}

static bool is_about_certificates(int code) {
  return code == WF_CURLE_PEER_FAILED_VERIFICATION || code == WF_CURLE_SSL_CACERT_BADFILE;
}

static bool may_pass(const transfer *state, int code) {
  long answer = state->response->code;
  if (state->response->retry_after > LONGEST_PAUSE_S) return false;
  if (!code) return answer == 408 || answer == 429 || answer >= 500;
  return state->http->was_answered && !is_about_certificates(code);
}

static wf_status explain(const transfer *state, int code) {
  if (code == WF_CURLE_OUT_OF_MEMORY) return wf_no_memory();
  const char *cause = *state->cause ? state->cause : state->http->curl.strerror(code);
  if (is_about_certificates(code)) {
    return wf_fail(WF_IO_ERROR,
                   "the hub's certificate is not trusted (%s): install ca-certificates, or name "
                   "your network's own in SSL_CERT_FILE",
                   cause);
  }
  if (state->position && state->request->is_download) {
    return wf_fail(WF_IO_ERROR,
                   "the download was cut after %" PRId64 " bytes (%s): run again to resume it",
                   state->position, cause);
  }
  return wf_fail(WF_IO_ERROR,
                 "the hub cannot be reached (%s): check the network, HTTPS_PROXY and HF_ENDPOINT",
                 cause);
}

wf_status wf_http_pause(const wf_http_request *request, long milliseconds) {
  enum { TICK_MS = 50 };
  for (; milliseconds > 0; milliseconds -= TICK_MS) {
    if (request->poll && request->poll(request->context)) return wf_last_status();
    nanosleep(&(struct timespec){.tv_nsec = TICK_MS * 1000000L}, NULL);
  }
  return WF_OK;
}

wf_status wf_http_get(wf_http *http, const wf_http_request *request, wf_http_response *response) {
  int64_t position = request->position, furthest = position;
  for (int retries = 0;; retries++) {
    transfer state = {http, request, response, .position = position};
    int code = follow(&state, request->url, 0);
    if (state.failure) return state.failure;
    // A download that gets further each time is worth any number of tries.
    if (request->is_download) position = state.position;
    if (position > furthest) furthest = position, retries = 0;
    if (retries == MAX_RETRIES || !may_pass(&state, code))
      return code ? explain(&state, code) : WF_OK;
    long pause =
        response->retry_after > 0 ? 1000 * response->retry_after : FIRST_PAUSE_MS << retries;
    if (wf_http_pause(request, pause)) return wf_last_status();
  }
}
