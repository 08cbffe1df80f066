// Keeps LeakSanitizer quiet about lavapipe's and the layers' memory. Each loses a few blocks, and
// at exit the validation layers drop the only pointers to the objects of a device that stays open.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer names it
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
  return "leak:libvulkan_lvp.so\nleak:libVkLayer_khronos_validation.so";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
