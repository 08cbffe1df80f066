// The hub's routes, and what its refusals mean.
#include "hub/client.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_ANSWER = 64 << 20, MOST_PAGES = 100 };

// The hub answers alike for a private model and for one that does not exist.
static wf_status explain(const wf_hub_client *client, const wf_http_response *response) {
  const wf_hub_settings *settings = &client->http.settings;
  const char *code = response->error_code;
  char said[300];
  snprintf(said, sizeof said, "HTTP %ld%s%s", response->code, *response->error_message ? ": " : "",
           response->error_message);
  char about_token[200];
  if (settings->token_error) {
    snprintf(about_token, sizeof about_token, "mend the token file, which cannot be read (%s)",
             strerror(settings->token_error));
  } else {
    snprintf(about_token, sizeof about_token, "%s",
             *settings->token ? "check that your token is valid and may read it"
                              : "set HF_TOKEN to a token that may read it");
  }
  if (!strcmp(code, "GatedRepo")) {
    return wf_fail(WF_IO_ERROR,
                   "the model is gated: ask for access at https://huggingface.co/%s, and %s",
                   client->repository.name, about_token);
  }
  if (!strcmp(code, "RevisionNotFound")) {
    return wf_fail(WF_IO_ERROR, "the model has no branch, tag or commit '%s'",
                   client->options.revision);
  }
  if (response->code == 429) {
    char when[50] = "later";
    if (response->retry_after > 0) snprintf(when, sizeof when, "in %ld s", response->retry_after);
    return wf_fail(WF_IO_ERROR, "the hub has had too many requests (%s): try again %s%s", said,
                   when, *settings->token ? "" : ", or set HF_TOKEN, which raises the limit");
  }
  if (response->code >= 500) {
    return wf_fail(WF_IO_ERROR, "the hub is busy or down (%s): try again later", said);
  }
  bool is_hidden = response->code == 401 || response->code == 403 || response->code == 404;
  if (!is_hidden) return wf_fail(WF_IO_ERROR, "the hub refuses the request (%s)", said);
  return wf_fail(WF_IO_ERROR,
                 "the hub does not have it or will not show it (%s): check the spelling%s; if "
                 "the model is private, %s",
                 said, strchr(client->repository.name, '/') ? "" : ", which is usually owner/name",
                 about_token);
}

wf_status wf_hub_get(wf_hub_client *client, const wf_http_request *request,
                     wf_http_response *response) {
  if (wf_http_get(&client->http, request, response)) return wf_last_status();
  client->last_code = response->code;
  return wf_http_is_success(response) ? WF_OK : explain(client, response);
}

// Appends `part` in percent-encoding, which spares the characters in `kept`.
static wf_status append_encoded(char url[PATH_MAX], const char *part, const char *kept) {
  size_t length = strlen(url);
  for (const uint8_t *at = (const uint8_t *)part; *at; at++) {
    if (length + 4 > PATH_MAX) return wf_fail(WF_IO_ERROR, "%.200s: the name is too long", part);
    bool is_plain = *at < 0x80 && (isalnum(*at) || strchr("-._~", *at) || strchr(kept, *at));
    length += snprintf(url + length, 4, is_plain ? "%c" : "%%%02X", *at);
  }
  return WF_OK;
}

wf_status wf_hub_file_url(const wf_hub_client *client, const char *name, char url[PATH_MAX]) {
  const wf_hub_repository *repository = &client->repository;
  wf_status status = wf_format_path(url, "%s/%s/resolve/%s/", client->http.settings.endpoint,
                                    repository->name, repository->commit);
  return status ? status : append_encoded(url, name, "/");
}

static wf_status collect(void *context, int64_t position, const char *bytes, size_t size) {
  wf_text *text = context;
  if (position + size > LARGEST_ANSWER) return wf_fail(WF_IO_ERROR, "the hub's answer is too long");
  text->length = position;
  wf_text_append(text, bytes, size);
  return text->failed ? wf_no_memory() : WF_OK;
}

// Reads the JSON at `url`, and then makes that the address of the next page, or empty.
static wf_status get_json(wf_hub_client *client, char url[PATH_MAX], wf_arena *arena,
                          wf_json *json) {
  wf_text text = {0};
  wf_http_response response;
  wf_status status =
      wf_hub_get(client, &(wf_http_request){url, .receive = collect, .context = &text}, &response);
  if (!status) {
    memcpy(url, response.next_page, PATH_MAX);
    status = wf_json_parse(text.data ? text.data : "", text.length, arena, json);
    if (status == WF_IO_ERROR) {
      wf_fail(
          status,
          "the hub's answer is not JSON: check HF_ENDPOINT, and whether the network wants a login");
    }
  }
  wf_text_free(&text);
  return status;
}

static wf_status list_commit(wf_hub_client *client, const char *commit, wf_hub_listing *listing) {
  char url[PATH_MAX];
  wf_status status =
      wf_format_path(url, "%s/api/models/%s/tree/%s?recursive=true", client->http.settings.endpoint,
                     client->repository.name, commit);
  for (int page = 0; !status && *url; page++) {
    if (page == MOST_PAGES) return wf_fail(WF_IO_ERROR, "the hub lists too many files");
    wf_json answer;
    status = get_json(client, url, &listing->arena, &answer);
    if (!status) status = wf_hub_listing_add_page(listing, &answer);
  }
  return status;
}

static wf_status list_revision(wf_hub_client *client, wf_hub_listing *listing) {
  char url[PATH_MAX];
  wf_json answer = {0};
  if (wf_format_path(url, "%s/api/models/%s/revision/", client->http.settings.endpoint,
                     client->repository.name) ||
      append_encoded(url, client->options.revision, "") ||
      get_json(client, url, &listing->arena, &answer)) {
    return wf_last_status();
  }
  const wf_json *commit = wf_json_get(&answer, "sha");
  if (!commit || commit->kind != WF_JSON_STRING ||
      !wf_hub_is_hex(commit->string, WF_HUB_COMMIT_LENGTH)) {
    return wf_fail(WF_IO_ERROR, "the hub's answer names no commit: check HF_ENDPOINT");
  }
  wf_status status = list_commit(client, commit->string, listing);
  return status ? status : wf_hub_cache_set_commit(&client->repository, commit->string);
}

wf_status wf_hub_list(wf_hub_client *client, wf_hub_listing *listing) {
  if (wf_http_open(&client->http)) return wf_last_status();
  if (*client->repository.commit && !client->options.refresh) {
    wf_status status = list_commit(client, client->repository.commit, listing);
    if (!status || client->last_code != 404) return status;
    wf_hub_listing_free(listing);  // the commit is gone, as when a history is squashed
  }
  return list_revision(client, listing);
}
