// Asking the hub about a repository (client.c), and downloading its files (download.c).
#pragma once

#include <weft/models/hub.h>

#include "hub/cache.h"
#include "hub/http.h"

typedef struct wf_hub_client {
  wf_hub_options options;  // with a revision
  wf_hub_repository repository;
  wf_http http;
  long last_code;  // of the latest whole answer
} wf_hub_client;

// Lists the files of the repository's commit. If that is not known, or is to be refreshed, it first
// becomes the commit that the revision names now.
wf_status wf_hub_list(wf_hub_client *client, wf_hub_listing *listing);

// Makes the snapshot have the file.
wf_status wf_hub_download(wf_hub_client *client, const wf_hub_file *file);

// The address of a file's contents.
wf_status wf_hub_file_url(const wf_hub_client *client, const char *name, char url[PATH_MAX]);

// A request for which any answer but success is a failure that says what to do.
wf_status wf_hub_get(wf_hub_client *client, const wf_http_request *request,
                     wf_http_response *response);
