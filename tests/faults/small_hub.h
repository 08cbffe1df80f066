// A hub on loopback with one model, "org/model". It is a child process, so that its own calls meet
// no fault, and it ends when its parent does.
#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/text.h"
#include "base/util.h"
#include "hub/digest.h"
#include "unit/scratch.h"

#define HUB_COMMIT "1111111111111111111111111111111111111111"
#define HUB_TOKEN "hf_made_up"

typedef struct hub_file {
  const char *name, *contents;
} hub_file;

static const hub_file hub_files[] = {
    {"config.json", "{}"},
    {"model.safetensors.index.json", "{\"weight_map\": {\"a\": \"parts/a.safetensors\"}}"},
    {"parts/a.safetensors", "the bytes of the weights"},
};

// As git does it.
static inline const char *hash_of(const char *contents, char hash[WF_DIGEST_TEXT_SIZE]) {
  char header[32];
  wf_digest digest = wf_digest_start(WF_SHA1);
  wf_digest_add(&digest, header, snprintf(header, sizeof header, "blob %zu", strlen(contents)) + 1);
  wf_digest_add(&digest, contents, strlen(contents));
  wf_digest_finish(&digest, hash);
  return hash;
}

// Gives the answer's code. Every commit has the same files.
static inline int route(const char *request, wf_text *body) {
  if (!strstr(request, "Bearer " HUB_TOKEN "\r")) return 401;
  if (strstr(request, "/revision/main ")) {
    wf_text_printf(body, "{\"sha\": \"" HUB_COMMIT "\"}");
    return 200;
  }
  bool lists = strstr(request, "/tree/");
  for (size_t i = 0; i < WF_COUNT_OF(hub_files); i++) {
    const hub_file *file = &hub_files[i];
    char hash[WF_DIGEST_TEXT_SIZE], ending[128];
    snprintf(ending, sizeof ending, "/%s ", file->name);
    if (strstr(request, ending)) {
      const char *range = strstr(request, "bytes=");
      wf_text_printf(body, "%s", file->contents + (range ? strtol(range + 6, NULL, 10) : 0));
      return range ? 206 : 200;
    }
    if (!lists) continue;
    wf_text_printf(body, "%c{\"type\": \"file\", \"path\": \"%s\", \"size\": %zu, \"oid\": \"%s\"}",
                   i ? ',' : '[', file->name, strlen(file->contents),
                   hash_of(file->contents, hash));
  }
  if (lists) wf_text_printf(body, "]");
  return lists ? 200 : 404;
}

static inline void serve_connection(int client) {
  for (;;) {
    char request[4096] = {0};
    for (size_t length = 0; !strstr(request, "\r\n\r\n");) {
      ssize_t count = recv(client, request + length, sizeof request - 1 - length, 0);
      if (count <= 0) return;
      length += (size_t)count;
    }
    wf_text body = {0}, answer = {0};
    int code = route(request, &body);
    wf_text_printf(&answer, "HTTP/1.1 %d -\r\nContent-Length: %zu\r\n", code, body.length);
    const char *range = code == 206 ? strstr(request, "bytes=") : NULL;
    if (range) {
      size_t start = strtoul(range + 6, NULL, 10), size = start + body.length;
      wf_text_printf(&answer, "Content-Range: bytes %zu-%zu/%zu\r\n", start, size - 1, size);
    }
    wf_text_printf(&answer, "\r\n%s", body.length ? body.data : "");
    send(client, answer.data, answer.length, MSG_NOSIGNAL);
    wf_text_free(&body);
    wf_text_free(&answer);
  }
}

// Makes it the only hub that the process sees, with "home" for its cache and its token.
static inline bool start_hub(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0), lifeline[2];
  if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) || listen(listener, 8) ||
      getsockname(listener, (struct sockaddr *)&address, &size) || pipe(lifeline)) {
    return false;
  }
  pid_t child = fork();
  close(lifeline[child == 0]);
  while (child == 0) {
    struct pollfd events[] = {{listener, POLLIN, 0}, {lifeline[0], POLLIN, 0}};
    if (poll(events, 2, -1) < 0 || events[1].revents) _exit(0);
    int client = accept(listener, NULL, NULL);
    if (client < 0) continue;
    serve_connection(client);
    close(client);
  }
  close(listener);
  const char *others[] = {"HF_HUB_CACHE",  "HUGGINGFACE_HUB_CACHE",
                          "HF_TOKEN",      "HUGGING_FACE_HUB_TOKEN",
                          "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"};
  for (size_t i = 0; i < WF_COUNT_OF(others); i++) unsetenv(others[i]);
  char endpoint[64];
  snprintf(endpoint, sizeof endpoint, "http://127.0.0.1:%d", ntohs(address.sin_port));
  return child > 0 && !setenv("HF_ENDPOINT", endpoint, 1) && !setenv("HF_HOME", "home", 1) &&
         !setenv("no_proxy", "*", 1);
}
