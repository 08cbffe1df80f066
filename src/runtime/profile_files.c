// Writes the profile: its totals as a table, and its events as a trace.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "core/error.h"
#include "core/profile.h"

static const char *const kind_names[] = {[WF_PROFILE_KERNEL] = "kernel",
                                         [WF_PROFILE_TRANSFER] = "transfer",
                                         [WF_PROFILE_PLAN] = "plan",
                                         [WF_PROFILE_COMPILE] = "compile",
                                         [WF_PROFILE_FALLBACK] = "fallback"};

typedef struct device_name {
  char text[24];
} device_name;

static device_name name_of(wf_device device) {
  static const char *const kinds[] = {"host", "cpu", "cuda", "vulkan"};
  device_name name;
  snprintf(name.text, sizeof name.text, device.index ? "%s:%d" : "%s", kinds[device.kind],
           device.index);
  return name;
}

static void *copy_of(const void *items, size_t bytes) {
  void *copy = malloc(bytes + 1);
  return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

// Copies the record, so that no eval waits for a file. The caller frees both lists, even on
// failure.
static wf_status take_snapshot(wf_profile_record *copy, bool with_events) {
  *copy = *wf_lock_profile();
  if (!with_events) copy->events.count = 0;
  copy->entries.items =
      copy_of(copy->entries.items, copy->entries.count * sizeof(wf_profile_entry));
  copy->events.items = copy_of(copy->events.items, copy->events.count * sizeof(wf_profile_event));
  wf_unlock_profile();
  if (copy->start && !copy->stop) copy->stop = wf_profile_clock();
  return copy->entries.items && copy->events.items ? WF_OK : wf_out_of_memory();
}

static wf_status flush(wf_text *text, const wf_sink *sink) {
  if (text->failed) return wf_out_of_memory();
  size_t length = text->length;
  text->length = 0;
  return sink->write(sink->context, text->data, length);
}

static int longest_first(const void *left, const void *right) {
  const wf_profile_entry *a = left, *b = right;
  if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
  if (a->seconds != b->seconds) return a->seconds > b->seconds ? -1 : 1;
  return strcmp(a->name, b->name);
}

// An amount for each call in millions, and its rate in billions a second.
static void print_amount(wf_text *text, double amount, const wf_profile_entry *entry) {
  if (amount > 0 && entry->seconds > 0) {
    wf_text_printf(text, " %10.3f %8.1f", amount / (double)entry->calls * 1e-6,
                   amount / entry->seconds * 1e-9);
  } else {
    wf_text_printf(text, " %10s %8s", "", "");
  }
}

static void print_entry(wf_text *text, const wf_profile_entry *entry, double kernel_seconds) {
  if (entry->kind == WF_PROFILE_KERNEL && kernel_seconds > 0) {
    wf_text_printf(text, "%5.1f%%", 100 * entry->seconds / kernel_seconds);
  } else {
    wf_text_printf(text, "%6s", "");
  }
  wf_text_printf(text, " %10.3f %8" PRId64 " %10.2f", entry->seconds * 1e3, entry->calls,
                 entry->seconds * 1e6 / (double)entry->calls);
  print_amount(text, entry->bytes, entry);
  print_amount(text, entry->flops, entry);
  wf_text_printf(text, "  %-7s %s%s\n", name_of(entry->device).text,
                 entry->kind == WF_PROFILE_FALLBACK ? "fallback: " : "", entry->name);
}

static wf_status produce_table(const wf_sink *sink, const void *context) {
  const wf_profile_record *record = context;
  wf_profile_entry *entries = record->entries.items;
  qsort(entries, record->entries.count, sizeof *entries, longest_first);
  int64_t calls[WF_PROFILE_FALLBACK + 1] = {0};
  double kernel_seconds = 0;
  for (size_t i = 0; i < record->entries.count; i++) {
    calls[entries[i].kind] += entries[i].calls;
    if (entries[i].kind == WF_PROFILE_KERNEL) kernel_seconds += entries[i].seconds;
  }
  wf_text text = {0};
  wf_text_printf(&text, "Weft profile: %.3f ms, with %.3f ms in %" PRId64 " kernel calls\n",
                 (double)(record->stop - record->start) * 1e-6, kernel_seconds * 1e3,
                 calls[WF_PROFILE_KERNEL]);
  wf_text_printf(&text,
                 "plan-cache misses: %" PRId64 ", kernel-cache misses: %" PRId64
                 ", fallbacks to the CPU: %" PRId64 "\n",
                 calls[WF_PROFILE_PLAN], calls[WF_PROFILE_COMPILE], calls[WF_PROFILE_FALLBACK]);
  wf_text_printf(&text, "%6s %10s %8s %10s %10s %8s %10s %8s  %-7s %s\n", "share", "total ms",
                 "calls", "us/call", "MB/call", "GB/s", "MFLOP/call", "GFLOP/s", "device", "name");
  for (size_t i = 0; i < record->entries.count; i++)
    print_entry(&text, &entries[i], kernel_seconds);
  wf_status status = flush(&text, sink);
  wf_text_free(&text);
  return status;
}

// The format counts in microseconds. "%f" would follow the locale, which JSON does not.
static void print_time(wf_text *text, const char *key, int64_t nanoseconds) {
  wf_text_printf(text, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000,
                 (int)(nanoseconds % 1000));
}

// The host is process 1, and each GPU a process of one thread.
static int process_of(wf_device gpu) { return 1000 * (int)gpu.kind + gpu.index; }

static void print_event(wf_text *text, const wf_profile_record *record,
                        const wf_profile_event *event) {
  const wf_profile_entry *entry = &record->entries.items[event->entry];
  wf_text_printf(text, ",\n{\"ph\":\"%s\",\"cat\":\"%s\",\"name\":",
                 entry->kind == WF_PROFILE_FALLBACK ? "i" : "X", kind_names[entry->kind]);
  if (wf_is_utf8(entry->name, strlen(entry->name))) {
    wf_json_quote(text, entry->name, strlen(entry->name));
  } else {
    wf_text_printf(text, "\"%s\"", kind_names[entry->kind]);
  }
  wf_text_printf(text, ",\"pid\":%d,\"tid\":%" PRIu32,
                 event->thread ? 1 : process_of(entry->device),
                 event->thread ? event->thread : (uint32_t)process_of(entry->device));
  print_time(text, "ts", event->start - record->start);
  print_time(text, "dur", event->duration);
  wf_text_printf(text, ",\"args\":{\"device\":\"%s\",\"bytes\":%.0f,\"flops\":%.0f}}",
                 name_of(entry->device).text, entry->bytes / (double)entry->calls,
                 entry->flops / (double)entry->calls);
}

static void print_process(wf_text *text, const char *separator, int process, const char *name) {
  wf_text_printf(
      text, "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"%s\"}}",
      separator, process, name);
}

static void print_processes(wf_text *text, const wf_profile_record *record) {
  print_process(text, "", 1, "host");
  const wf_profile_entry *entries = record->entries.items;
  for (size_t i = 0; i < record->entries.count; i++) {
    int process = process_of(entries[i].device);
    size_t first = 0;
    while (process_of(entries[first].device) != process) first++;
    if (first == i && entries[i].device.kind > WF_CPU) {
      print_process(text, ",", process, name_of(entries[i].device).text);
    }
  }
}

static wf_status produce_trace(const wf_sink *sink, const void *context) {
  const wf_profile_record *record = context;
  wf_text text = {0};
  wf_text_printf(&text, "{\"otherData\":{\"dropped_events\":%" PRId64 "},\"traceEvents\":[",
                 record->dropped_events);
  print_processes(&text, record);
  wf_status status = WF_OK;
  for (size_t i = 0; i < record->events.count && !status; i++) {
    print_event(&text, record, &record->events.items[i]);
    if (text.length > 1 << 16) status = flush(&text, sink);
  }
  wf_text_printf(&text, "\n]}\n");
  if (!status) status = flush(&text, sink);
  wf_text_free(&text);
  return status;
}

static wf_status write_to_stderr(void *context, const void *bytes, size_t size) {
  (void)context;
  return fwrite(bytes, 1, size, stderr) == size ? WF_OK : wf_fail(WF_IO_ERROR, "cannot write");
}

static wf_status write_out(const char *caller, const char *path, wf_producer produce) {
  wf_profile_record copy;
  wf_status status = take_snapshot(&copy, produce == produce_trace);
  if (!status) {
    status = path ? wf_replace_file(path, produce, &copy)
                  : produce(&(wf_sink){.write = write_to_stderr}, &copy);
  }
  free(copy.entries.items);
  free(copy.events.items);
  if (!status) return WF_OK;
  return wf_fail(status, "[%s] %s: %s", caller, path ? path : "standard error", wf_last_error());
}

wf_status wf_write_profile(const char *path) {
  return write_out("write_profile", path, produce_table);
}

wf_status wf_write_trace(const char *path) {
  if (!path) return wf_fail(WF_VALUE_ERROR, "[write_trace] the path is NULL");
  return write_out("write_trace", path, produce_trace);
}
