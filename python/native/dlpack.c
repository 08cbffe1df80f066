// DLPack's capsules, which pass memory between libraries without a copy.
#include "binding.h"

static const char VERSIONED[] = "dltensor_versioned", LEGACY[] = "dltensor";

static void delete_tensor(void *tensor, bool is_versioned) {
  wf_dlpack *versioned = tensor;
  wf_dlpack_legacy *legacy = tensor;
  if (is_versioned && versioned->deleter) versioned->deleter(versioned);
  if (!is_versioned && legacy->deleter) legacy->deleter(legacy);
}

// A consumer renames the capsule, and from then on owns the tensor.
static void delete_unused(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, VERSIONED))
    delete_tensor(PyCapsule_GetPointer(capsule, VERSIONED), true);
  if (PyCapsule_IsValid(capsule, LEGACY))
    delete_tensor(PyCapsule_GetPointer(capsule, LEGACY), false);
}

static PyObject *lend(wf_array a, bool is_versioned, bool copy) {
  if (!evaluate(&a, 1)) return NULL;
  void *tensor = is_versioned ? (void *)wf_to_dlpack(a, .copy = copy)
                              : (void *)wf_to_dlpack_legacy(a, .copy = copy);
  if (!tensor) return raise_failure();
  PyObject *capsule = PyCapsule_New(tensor, is_versioned ? VERSIONED : LEGACY, delete_unused);
  if (!capsule) delete_tensor(tensor, is_versioned);
  return capsule;
}

FUNCTION(to_capsule, (a, versioned, copy), lend(ARRAY(a), FLAG(versioned), FLAG(copy)))

// Stands for a producer's tensor, whose own deleter may take the GIL.
typedef struct borrowed {
  deferred base;
  wf_dlpack stand_in;
  void *tensor;
  bool is_versioned;
} borrowed;

static void give_back(deferred *item) {
  borrowed *loan = (borrowed *)item;
  delete_tensor(loan->tensor, loan->is_versioned);
  free(loan);
}

static void end_loan(wf_dlpack *stand_in) { release_later(stand_in->manager_ctx); }

static wf_array borrow(PyObject *capsule) {
  bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
  void *tensor = PyCapsule_GetPointer(capsule, is_versioned ? VERSIONED : LEGACY);
  if (!tensor) return NULL;
  borrowed *loan = malloc(sizeof *loan);
  if (!loan) return (wf_array)PyErr_NoMemory();
  PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
  *loan = (borrowed){{give_back, NULL}, {.version.major = 1}, tensor, is_versioned};
  if (is_versioned) loan->stand_in.version = ((wf_dlpack *)tensor)->version;
  // Another major version has another layout, and is refused unread.
  if (loan->stand_in.version.major == 1)
    loan->stand_in.dl_tensor =
        is_versioned ? ((wf_dlpack *)tensor)->dl_tensor : ((wf_dlpack_legacy *)tensor)->dl_tensor;
  loan->stand_in.manager_ctx = loan;
  loan->stand_in.deleter = end_loan;
  return wf_from_dlpack(&loan->stand_in);
}

OP(from_capsule, (capsule), borrow(OBJECT(capsule)))
