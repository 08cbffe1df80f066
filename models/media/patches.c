// Cropping and cutting into patches, as lazy ops on any dtype.
#include <inttypes.h>
#include <weft/models/image.h>
#include <weft/weft.h>

static wf_status check_layout(const char *name, wf_array x) {
  if (wf_check(x)) return wf_last_status();
  if (wf_ndim(x) >= 3 && wf_ndim(x) <= WF_MAX_NDIM - 2) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the shape must be (..., height, width, channels), not %s",
                 name, WF_INTS_TEXT(wf_shape(x)));
}

// An odd pixel is cut from the far end, and padded at the near one.
static wf_array centred(wf_array x, int axis, int64_t length) {
  int64_t lacking = length - wf_dim(x, axis);
  if (lacking <= 0) return wf_narrow(x, axis, -lacking / 2, length);
  return wf_pad(x, .before = WF_INTS(lacking - lacking / 2), .after = WF_INTS(lacking / 2),
                .axes = WF_AXES(axis));
}

wf_array wf_image_center_crop(wf_array x, int64_t height, int64_t width) {
  if (check_layout("image_center_crop", x)) return wf_last_error_array();
  if (height < 1 || width < 1) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[image_center_crop] the height and width must be above 0");
  }
  WF_SCOPE;
  return wf_escape(centred(centred(x, -3, height), -2, width));
}

wf_array wf_image_patches(wf_array x, int64_t side) {
  if (check_layout("image_patches", x)) return wf_last_error_array();
  int64_t height = wf_dim(x, -3), width = wf_dim(x, -2);
  if (side < 1 || height % side || width % side) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[image_patches] a side of %" PRId64 " does not divide %" PRId64
                          " x %" PRId64,
                          side, width, height);
  }
  WF_SCOPE;
  x = wf_unflatten(x, -2, WF_SHAPE(width / side, side));
  x = wf_unflatten(x, -4, WF_SHAPE(height / side, side));
  return wf_escape(wf_flatten(wf_swapaxes(x, -4, -3), .from = -3));
}
