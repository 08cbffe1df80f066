// Reads the environment and the token file.
#include "hub/settings.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/system_error.h"

enum { DEFAULT_TIMEOUT = 10, LONGEST_TIMEOUT = 30000 };

const char *wf_hub_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static const char *either_variable(const char *name, const char *older_name) {
  return wf_hub_variable(name) ? getenv(name) : wf_hub_variable(older_name);
}

static bool is_on(const char *value) {
  return value && (!strcmp(value, "1") || !strcasecmp(value, "on") || !strcasecmp(value, "yes") ||
                   !strcasecmp(value, "true"));
}

bool wf_hub_is_offline(void) {
  return is_on(either_variable("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"));
}

// Joins the parts, with the home folder for a "~" at the start.
static wf_status expand(char path[PATH_MAX], const char *start, const char *middle,
                        const char *end) {
  if (strcmp(start, "~") && strncmp(start, "~/", 2))
    return wf_format_path(path, "%s%s%s", start, middle, end);
  const char *home = wf_hub_variable("HOME");
  struct passwd entry, *user = NULL;
  char strings[4096];
  if (!home && !getpwuid_r(getuid(), &entry, strings, sizeof strings, &user) && user)
    home = user->pw_dir;
  if (!home) return wf_fail(WF_IO_ERROR, "there is no home folder for the cache: set HF_HOME");
  return wf_format_path(path, "%s%s%s%s", home, start + 1, middle, end);
}

// Replaces each $NAME and ${NAME} that is set, as Python's expandvars does.
static wf_status substitute(char path[PATH_MAX]) {
  for (char *at = strchr(path, '$'); at; at = strchr(at, '$')) {
    bool is_braced = at[1] == '{';
    const char *start = at + 1 + is_braced, *end = start;
    while (isalnum((unsigned char)*end) || *end == '_') end++;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(end - start), start);
    const char *value = is_braced && *end != '}' ? NULL : getenv(text);
    if (value) {
      if (wf_format_path(text, "%.*s%s%s", (int)(at - path), path, value, end + is_braced))
        return wf_last_status();
      memcpy(path, text, strlen(text) + 1);
    }
    at += value ? strlen(value) : 1;
  }
  return WF_OK;
}

// The path that a variable gave, or else `name` within HF_HOME.
static wf_status locate(char path[PATH_MAX], const char *given, const char *name) {
  const char *home = wf_hub_variable("HF_HOME"), *caches = wf_hub_variable("XDG_CACHE_HOME");
  wf_status status = given  ? expand(path, given, "", "")
                     : home ? expand(path, home, "/", name)
                            : expand(path, caches ? caches : "~/.cache", "/huggingface/", name);
  return status ? status : substitute(path);
}

wf_status wf_hub_cache_folder(char folder[PATH_MAX]) {
  return locate(folder, either_variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub");
}

// A token goes into a header, so anything but white space around it is refused.
static wf_status copy_token(char token[WF_HUB_TOKEN_SIZE], const char *text, const char *origin) {
  static const char spaces[] = " \t\r\n", byte_order_mark[] = "\xEF\xBB\xBF";
  if (!strncmp(text, byte_order_mark, 3)) text += 3;
  text += strspn(text, spaces);
  size_t length = 0;
  while (text[length] > ' ' && text[length] <= '~') length++;
  if (length >= WF_HUB_TOKEN_SIZE || text[length + strspn(text + length, spaces)]) {
    return wf_fail(WF_VALUE_ERROR, "%s holds something other than one access token", origin);
  }
  memcpy(token, text, length);
  token[length] = '\0';
  return WF_OK;
}

// Most models need no token, so a file that cannot be read matters only once the hub refuses.
static wf_status read_token(wf_hub_settings *settings) {
  if (is_on(getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return WF_OK;
  const char *given = either_variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
  if (given) return copy_token(settings->token, given, "HF_TOKEN");
  char path[PATH_MAX], text[WF_HUB_TOKEN_SIZE + 1];
  if (locate(path, wf_hub_variable("HF_TOKEN_PATH"), "token")) return WF_OK;
  FILE *file = fopen(path, "re");
  if (file) text[fread(text, 1, sizeof text - 1, file)] = '\0';
  bool is_read = file && !ferror(file);
  if (!is_read && !wf_means_absence(errno)) settings->token_error = errno;
  if (file) fclose(file);
  return is_read ? copy_token(settings->token, text, path) : WF_OK;
}

static long read_timeout(const char *name) {
  const char *value = getenv(name);
  long seconds = value ? strtol(value, NULL, 10) : 0;
  return seconds <= 0 ? DEFAULT_TIMEOUT : seconds < LONGEST_TIMEOUT ? seconds : LONGEST_TIMEOUT;
}

wf_status wf_hub_read_settings(wf_hub_settings *settings) {
  *settings = (wf_hub_settings){.answer_timeout = read_timeout("HF_HUB_ETAG_TIMEOUT"),
                                .download_timeout = read_timeout("HF_HUB_DOWNLOAD_TIMEOUT")};
  const char *endpoint = wf_hub_variable("HF_ENDPOINT");
  if (!endpoint) endpoint = "https://huggingface.co";
  int length = (int)strlen(endpoint);
  while (length && endpoint[length - 1] == '/') length--;
  if (wf_format_path(settings->endpoint, "%.*s", length, endpoint)) return wf_last_status();
  if (strncasecmp(settings->endpoint, "https://", 8) &&
      strncasecmp(settings->endpoint, "http://", 7)) {
    return wf_fail(WF_VALUE_ERROR,
                   "HF_ENDPOINT must be an address that starts with https:// or http://");
  }
  return read_token(settings);
}
