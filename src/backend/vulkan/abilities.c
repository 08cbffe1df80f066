// Asks a device about its optional features, and turns on those that kernels use.
#include "backend/vulkan/abilities.h"

#include <stdlib.h>
#include <string.h>

#include "backend/vulkan/compiler.h"
#include "base/util.h"

// VK_KHR_cooperative_matrix is newer than the oldest headers that Weft builds with. It numbers
// component types and scopes as NVIDIA's extension does.
enum { FEATURES_KHR = 1000506000, SHAPE_KHR = 1000506001, FLOAT16 = 0, FLOAT32 = 1, SUBGROUP = 3 };

// VkCooperativeMatrixPropertiesNV, and with one more member before the scope, KHR's.
typedef struct matrix_shape {
  uint32_t structure_type;
  void *next;
  uint32_t rows, columns, depth, left, right, sum, result;
  uint32_t last[2];
} matrix_shape;

typedef VkResult(VKAPI_PTR *shape_lister)(VkPhysicalDevice device, uint32_t *count, void *shapes);

static const struct {
  const char *extension, *lister;
  uint32_t features_type, shape_type;
  size_t shape_size;
} forms[] = {
    [WF_GPU_NV_MATRICES] = {"VK_NV_cooperative_matrix",
                            "vkGetPhysicalDeviceCooperativeMatrixPropertiesNV",
                            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV,
                            VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_NV,
                            sizeof(VkCooperativeMatrixPropertiesNV)},
    [WF_GPU_KHR_MATRICES] = {"VK_KHR_cooperative_matrix",
                             "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", FEATURES_KHR,
                             SHAPE_KHR, sizeof(matrix_shape)}};

typedef struct extension_list {
  uint32_t count;
  VkExtensionProperties *items;
} extension_list;

static VkResult list_extensions(VkPhysicalDevice handle, extension_list *list) {
  VkResult result = wf_vk.EnumerateDeviceExtensionProperties(handle, NULL, &list->count, NULL);
  if (result != VK_SUCCESS || list->count == 0) return result;
  list->items = calloc(list->count, sizeof *list->items);
  if (!list->items) return VK_ERROR_OUT_OF_HOST_MEMORY;
  return wf_vk.EnumerateDeviceExtensionProperties(handle, NULL, &list->count, list->items);
}

static bool has_extension(const extension_list *list, const char *name) {
  for (uint32_t i = 0; i < list->count; i++) {
    if (strcmp(list->items[i].extensionName, name) == 0) return true;
  }
  return false;
}

static void read_features(const wf_vulkan_adapter *adapter, void *chain) {
  VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                   .pNext = chain};
  wf_vk.GetPhysicalDeviceFeatures2(adapter->handle, &all);
}

static void read_properties(const wf_vulkan_adapter *adapter, void *chain) {
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = chain};
  wf_vk.GetPhysicalDeviceProperties2(adapter->handle, &all);
}

static void choose_float_rules(wf_vulkan_adapter *adapter) {
  VkPhysicalDeviceVulkan12Properties rules = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan12Features has = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  read_properties(adapter, &rules);
  read_features(adapter, &has);
  wf_gpu_target *target = &adapter->target;
  target->keeps_specials = rules.shaderSignedZeroInfNanPreserveFloat32;
  target->keeps_subnormals =
      rules.shaderDenormPreserveFloat32 &&
      rules.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  target->converts_halves =
      !target->keeps_subnormals && has.shaderFloat16 && rules.shaderDenormPreserveFloat16 &&
      rules.shaderRoundingModeRTEFloat16 &&
      rules.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
      rules.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

// A software device takes them though it gains nothing, so that tests reach those kernels.
static bool has_byte_dots(const wf_vulkan_adapter *adapter) {
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR has = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR};
  VkPhysicalDeviceShaderIntegerDotProductPropertiesKHR speeds = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES_KHR};
  read_features(adapter, &has);
  read_properties(adapter, &speeds);
  return has.shaderIntegerDotProduct &&
         (speeds.integerDotProduct4x8BitPackedMixedSignednessAccelerated ||
          adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU);
}

// Only two makers tell. For the rest it is a guess.
static int count_multiprocessors(const wf_vulkan_adapter *adapter,
                                 const extension_list *extensions) {
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
    read_properties(adapter, &nvidia);
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME))
    read_properties(adapter, &amd);
  int told = (int)(nvidia.shaderSMCount + amd.activeComputeUnitCount);
  if (told > 0) return told;
  return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 64 : 8;
}

// A driver that has several sizes may run a kernel at any of them, unless it is told which. KHR's
// cooperative matrices need full subgroups to be asked for even where there is one size.
static void choose_size(wf_vulkan_adapter *adapter) {
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  VkPhysicalDeviceVulkan11Properties v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &sizes};
  read_properties(adapter, &v11);
  if (!(v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT)) return;
  wf_gpu_target *target = &adapter->target;
  int64_t size =
      wf_min64(wf_max64(WF_GPU_MATRIX_THREADS, sizes.minSubgroupSize), sizes.maxSubgroupSize);
  bool varies = sizes.minSubgroupSize != sizes.maxSubgroupSize;
  if (varies || size == WF_GPU_MATRIX_THREADS) {
    VkPhysicalDeviceSubgroupSizeControlFeaturesEXT control = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
    read_features(adapter, &control);
    int64_t largest_group = size * sizes.maxComputeWorkgroupSubgroups;
    adapter->pins_subgroups = control.subgroupSizeControl && control.computeFullSubgroups &&
                              (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                              size <= 64 && largest_group >= 256;
    if (varies && !adapter->pins_subgroups) return;
    if (largest_group < target->max_group_size && adapter->pins_subgroups) {
      target->max_group_size = (int)largest_group;
    }
  }
  target->subgroup_size = (int)size;
}

static bool has_matrix_features(const wf_vulkan_adapter *adapter, wf_gpu_matrices form) {
  VkPhysicalDeviceCooperativeMatrixFeaturesNV matrices = {.sType = forms[form].features_type};
  VkPhysicalDeviceVulkan12Features v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &matrices};
  read_features(adapter, &v12);
  return matrices.cooperativeMatrix && v12.shaderFloat16 && v12.vulkanMemoryModel &&
         v12.vulkanMemoryModelDeviceScope;
}

// Whether a subgroup multiplies float16 squares of side 16, with sums in float32.
static bool has_matrix_shape(const wf_vulkan_adapter *adapter, wf_gpu_matrices form) {
  enum { MOST_SHAPES = 128 };
  shape_lister list = (shape_lister)wf_vulkan_find_function(forms[form].lister);
  _Alignas(matrix_shape) char shapes[MOST_SHAPES * sizeof(matrix_shape)] = {0};
  size_t size = forms[form].shape_size;
  for (size_t i = 0; i < MOST_SHAPES; i++) {
    memcpy(shapes + i * size, &forms[form].shape_type, sizeof(uint32_t));
  }
  uint32_t count = MOST_SHAPES;
  if (!list || list(adapter->handle, &count, shapes) < 0) return false;
  for (size_t i = 0; i < count; i++) {
    matrix_shape shape = {0};
    memcpy(&shape, shapes + i * size, size);
    if (shape.rows == 16 && shape.columns == 16 && shape.depth == 16 && shape.left == FLOAT16 &&
        shape.right == FLOAT16 && shape.sum == FLOAT32 && shape.result == FLOAT32 &&
        shape.last[form == WF_GPU_KHR_MATRICES] == SUBGROUP) {
      return true;
    }
  }
  return false;
}

static wf_gpu_matrices choose_matrices(const wf_vulkan_adapter *adapter,
                                       const extension_list *extensions) {
  if (adapter->target.subgroup_size != WF_GPU_MATRIX_THREADS || adapter->target.whole_words)
    return WF_GPU_NO_MATRICES;
  wf_gpu_matrices form = adapter->pins_subgroups && wf_vulkan_compiles_khr_matrices()
                             ? WF_GPU_KHR_MATRICES
                             : WF_GPU_NV_MATRICES;
  for (; form >= WF_GPU_NV_MATRICES; form--) {
    if (has_extension(extensions, forms[form].extension) && has_matrix_features(adapter, form) &&
        has_matrix_shape(adapter, form)) {
      return form;
    }
  }
  return WF_GPU_NO_MATRICES;
}

// Each allocation lies under one buffer, whose own limit may be the lower.
static void limit_allocations(wf_vulkan_adapter *adapter) {
  VkPhysicalDeviceMaintenance4PropertiesKHR limits = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR};
  read_properties(adapter, &limits);
  if (limits.maxBufferSize < adapter->max_allocation)
    adapter->max_allocation = limits.maxBufferSize;
}

static void study(wf_vulkan_adapter *adapter, const extension_list *extensions) {
  wf_gpu_target *target = &adapter->target;
  target->multiprocessor_count = count_multiprocessors(adapter, extensions);
  target->subgroup_size = 1;
  if (has_extension(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) choose_size(adapter);
  target->matrices = choose_matrices(adapter, extensions);
  target->has_byte_dots =
      has_extension(extensions, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
      has_byte_dots(adapter);
  choose_float_rules(adapter);
  if (has_extension(extensions, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) limit_allocations(adapter);
}

wf_status wf_vulkan_study_abilities(wf_vulkan_adapter *adapter) {
  extension_list extensions = {0};
  VkResult result = list_extensions(adapter->handle, &extensions);
  if (result >= 0) study(adapter, &extensions);
  free(extensions.items);
  return result < 0 ? wf_vulkan_check(result, "list a device's extensions") : WF_OK;
}

void wf_vulkan_request_abilities(const wf_vulkan_adapter *adapter, VkDeviceCreateInfo *info,
                                 VkPhysicalDeviceVulkan12Features *features,
                                 wf_vulkan_ability_request *request) {
  info->ppEnabledExtensionNames = request->extensions;
  if (adapter->pins_subgroups) {
    request->extensions[info->enabledExtensionCount++] =
        VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
    request->sizes = (VkPhysicalDeviceSubgroupSizeControlFeaturesEXT){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
        .pNext = features->pNext,
        .subgroupSizeControl = VK_TRUE,
        .computeFullSubgroups = VK_TRUE};
    features->pNext = &request->sizes;
  }
  if (adapter->target.has_byte_dots) {
    request->extensions[info->enabledExtensionCount++] =
        VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;
    request->dots = (VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR,
        .pNext = features->pNext,
        .shaderIntegerDotProduct = VK_TRUE};
    features->pNext = &request->dots;
  }
  features->shaderFloat16 = adapter->target.converts_halves;
  wf_gpu_matrices form = adapter->target.matrices;
  if (form != WF_GPU_NV_MATRICES && form != WF_GPU_KHR_MATRICES) return;
  request->extensions[info->enabledExtensionCount++] = forms[form].extension;
  request->matrices = (VkPhysicalDeviceCooperativeMatrixFeaturesNV){
      .sType = forms[form].features_type, .pNext = features->pNext, .cooperativeMatrix = VK_TRUE};
  features->pNext = &request->matrices;
  features->shaderFloat16 = features->vulkanMemoryModel = VK_TRUE;
  features->vulkanMemoryModelDeviceScope = VK_TRUE;
}
