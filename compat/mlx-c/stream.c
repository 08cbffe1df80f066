// Streams: those that are alive, and those that each thread keeps for itself.
#include <pthread.h>

#include "device.h"

typedef struct stream_object {
  mlxc_object base;
  mlxc_device device;
  int index;
  wf_stream native;
  struct stream_object *older, **link;  // its place among the live ones; `link` points to it
} stream_object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static stream_object *newest;
static unsigned next_index;

static void destroy_stream(void *object) {
  stream_object *stream = object;
  pthread_mutex_lock(&lock);
  *stream->link = stream->older;
  if (stream->older) stream->older->link = stream->link;
  pthread_mutex_unlock(&lock);
}

// A device's default stream is Weft's own if that is on the device, which spares each op a switch.
static stream_object *new_stream(mlxc_device device, bool is_default) {
  wf_device place = mlxc_place_of(device);
  wf_stream native = wf_default_stream();
  bool can_share = is_default && mlxc_same_place(native.device, place);
  if (!can_share && wf_new_stream(place, &native)) mlxc_refuse_latest();
  stream_object *stream = mlxc_refused() ? NULL : mlxc_new(sizeof *stream, destroy_stream);
  if (!stream) return NULL;
  stream->device = device;
  stream->native = native;
  pthread_mutex_lock(&lock);
  stream->index = (int)(next_index++ & INT32_MAX);
  stream->older = newest;
  stream->link = &newest;
  if (newest) newest->link = &stream->older;
  newest = stream;
  pthread_mutex_unlock(&lock);
  return stream;
}

// A stream with no references is waiting for the lock, to leave the list.
static bool retain_if_alive(stream_object *stream) {
  size_t references = stream->base.references;
  while (references) {
    if (atomic_compare_exchange_weak(&stream->base.references, &references, references + 1)) break;
  }
  return references != 0;
}

static wf_status give_live_streams(mlx_vector_stream *res) {
  pthread_mutex_lock(&lock);
  size_t end = 0;
  for (stream_object *stream = newest; stream; stream = stream->older) end++;
  void **streams = mlxc_scratch(end, sizeof *streams);
  size_t first = end;
  for (stream_object *stream = newest; streams && stream; stream = stream->older) {
    if (retain_if_alive(stream)) streams[--first] = stream;
  }
  pthread_mutex_unlock(&lock);
  if (streams) mlxc_give_streams(res, streams + first, end - first);
  while (first < end) mlxc_release(streams[first++]);
  return mlxc_refused();
}

// What stands for an mlx_stream_thread_local in the threads that have used it, and may outlive it.
typedef struct stream_token {
  mlxc_object base;
  atomic_bool is_spent;
} stream_token;

// What a thread keeps a stream under. A device's default stream has no token.
typedef struct stream_key {
  stream_token *token;
  mlxc_device device;
} stream_key;

typedef struct kept_stream {
  mlxc_object base;
  stream_token *token;    // retained
  stream_object *stream;  // retained
  struct kept_stream *next;
} kept_stream;

static _Thread_local kept_stream *kept;
static pthread_key_t thread_end;
static bool has_thread_end;

static void destroy_kept(void *object) {
  const kept_stream *entry = object;
  mlxc_release(entry->token);
  mlxc_release(entry->stream);
}

// Lets go of all of this thread's streams, or of those that nothing can ask for again.
static void forget_streams(bool all) {
  for (kept_stream **link = &kept, *entry; (entry = *link);) {
    if (all || (entry->token && entry->token->is_spent)) {
      *link = entry->next;
      mlxc_release(entry);
    } else {
      link = &entry->next;
    }
  }
}

static void end_thread(void *unused) {
  (void)unused;
  forget_streams(true);
}

static void create_thread_end(void) {
  has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

static kept_stream *find_kept(stream_key key) {
  kept_stream *entry = kept;
  while (entry &&
         !(entry->token == key.token && mlxc_same_device(entry->stream->device, key.device)))
    entry = entry->next;
  return entry;
}

static kept_stream *add_kept(stream_token *token) {
  kept_stream *entry = mlxc_retain(mlxc_new(sizeof *entry, destroy_kept));
  if (!entry) return NULL;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_thread_end);
  if (has_thread_end) pthread_setspecific(thread_end, entry);
  forget_streams(false);
  entry->token = mlxc_retain(token);
  entry->next = kept;
  return kept = entry;
}

static stream_object *keep(stream_token *token, stream_object *stream) {
  if (!stream) return NULL;
  kept_stream *entry = find_kept((stream_key){token, stream->device});
  if (!entry && !(entry = add_kept(token))) return NULL;
  stream_object *old = entry->stream;
  entry->stream = mlxc_retain(stream);
  mlxc_release(old);
  return stream;
}

static stream_object *own_stream(stream_key key) {
  kept_stream *entry = mlxc_refused() ? NULL : find_kept(key);
  return entry ? entry->stream : keep(key.token, new_stream(key.device, !key.token));
}

static stream_object *default_stream(mlxc_device device) {
  return own_stream((stream_key){NULL, device});
}

static wf_status use(const stream_object *stream) {
  return stream ? mlxc_use_stream(stream->native) : mlxc_refused();
}

wf_status mlxc_use_default_stream(void) { return use(default_stream(mlxc_default_device())); }

wf_status mlxc_begin_on(mlxc_call *call, mlx_stream stream) {
  mlxc_begin(call);
  return use(OPEN(mlx_stream, stream));
}

static wf_status synchronize(const stream_object *stream) {
  return stream ? wf_synchronize(stream->native) : mlxc_refused();
}

static wf_status clear_streams(void) {
  for (kept_stream *entry = kept; entry; entry = entry->next) {
    if (synchronize(entry->stream)) return wf_last_status();
  }
  forget_streams(true);
  return WF_OK;
}

// Zeros after a refusal.
static const stream_object *stream_in(mlx_stream handle) {
  static const stream_object none;
  const stream_object *stream = OPEN(mlx_stream, handle);
  return stream ? stream : &none;
}

static mlxc_string *describe(const stream_object *stream) {
  return mlxc_format("Stream(" DEVICE_FORMAT ", %d)", DEVICE_FIELDS(stream->device), stream->index);
}

mlx_stream mlx_stream_new(void) { return (mlx_stream){0}; }

mlx_stream mlx_stream_new_device(mlx_device dev) {
  return MAKE(mlx_stream, new_stream(mlxc_device_in(dev), false));
}

mlx_stream mlx_stream_new_thread_unsafe(mlx_device dev) {
  return MAKE(mlx_stream, new_stream(mlxc_device_in(dev), false));
}

int mlx_stream_set(mlx_stream *stream, mlx_stream src) {
  return CALL(mlxc_assign(stream, OPEN(mlx_stream, src)));
}

int mlx_stream_free(mlx_stream stream) { return mlxc_free(stream.ctx); }

bool mlx_stream_equal(mlx_stream lhs, mlx_stream rhs) {
  bool equal = false;
  CALL(PUT(&equal, stream_in(lhs) == stream_in(rhs)));
  return equal;
}

int mlx_stream_get_device(mlx_device *dev, mlx_stream stream) {
  return CALL(mlxc_give_device(dev, stream_in(stream)->device));
}

int mlx_stream_get_index(int *index, mlx_stream stream) {
  return CALL(PUT(index, stream_in(stream)->index));
}

int mlx_stream_tostring(mlx_string *str, mlx_stream stream) {
  return CALL(mlxc_assign(str, describe(stream_in(stream))));
}

int mlx_get_default_stream(mlx_stream *stream, mlx_device dev) {
  return CALL(mlxc_assign(stream, default_stream(mlxc_device_in(dev))));
}

int mlx_set_default_stream(mlx_stream stream) {
  return CALL((keep(NULL, OPEN(mlx_stream, stream)), WF_OK));
}

mlx_stream mlx_default_cpu_stream_new(void) {
  return MAKE(mlx_stream, default_stream((mlxc_device){MLX_CPU, 0}));
}

mlx_stream mlx_default_gpu_stream_new(void) {
  return MAKE(mlx_stream, default_stream((mlxc_device){MLX_GPU, 0}));
}

int mlx_synchronize(mlx_stream stream) { return CALL(synchronize(OPEN(mlx_stream, stream))); }

int mlx_synchronize_default(void) {
  return CALL(synchronize(default_stream(mlxc_default_device())));
}

int mlx_get_streams(mlx_vector_stream *res) { return CALL(give_live_streams(res)); }

int mlx_clear_streams(void) { return CALL(clear_streams()); }

typedef struct key_object {
  mlxc_object base;
  stream_key key;
} key_object;

// Other threads let go of their streams when they next keep one, or end.
static void destroy_key(void *object) {
  stream_token *token = ((key_object *)object)->key.token;
  token->is_spent = true;
  mlxc_release(token);
  forget_streams(false);
}

static key_object *new_key(mlxc_device device) {
  stream_token *token = mlxc_new(sizeof *token, NULL);
  key_object *made = token ? mlxc_new(sizeof *made, destroy_key) : NULL;
  if (made) made->key = (stream_key){mlxc_retain(token), device};
  return made;
}

static stream_object *stream_for(mlx_stream_thread_local handle) {
  const key_object *object = OPEN(mlx_stream_thread_local, handle);
  return object ? own_stream(object->key) : NULL;
}

mlx_stream_thread_local mlx_stream_thread_local_new(mlx_device dev) {
  return MAKE(mlx_stream_thread_local, new_key(mlxc_device_in(dev)));
}

int mlx_stream_thread_local_set(mlx_stream_thread_local *tls, mlx_stream_thread_local src) {
  return CALL(mlxc_assign(tls, OPEN(mlx_stream_thread_local, src)));
}

int mlx_stream_thread_local_free(mlx_stream_thread_local tls) { return mlxc_free(tls.ctx); }

int mlx_stream_from_thread_local(mlx_stream *res, mlx_stream_thread_local tls) {
  return CALL(mlxc_assign(res, stream_for(tls)));
}

int mlx_synchronize_thread_local(mlx_stream_thread_local tls) {
  return CALL(synchronize(stream_for(tls)));
}
