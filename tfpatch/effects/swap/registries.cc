// Lets changed files register their ops and kernels in place of the wheel's. building.py links it.
//
// The library is linked with -Bsymbolic, so its calls of the few functions that are defined here
// again reach these versions. The wheel's own calls do not.
//
// Static initializers run in the order of the link: first the changed files, then this one, and
// then the new files. Only the first may replace anything. A new file that registers something
// twice must fail here as it would in a full build.
//
// With TFPATCH_IS_SHIPPED, as in a hotfix, nothing records what runs.

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensorflow/core/common_runtime/input_colocation_exemption_registry.h"
#include "tensorflow/core/framework/kernel_def.pb.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_def_util.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/variant_op_registry.h"

// xla_registry.cc reads this too.
bool tfpatch_is_replacing = true;

namespace tensorflow {

void* GlobalKernelRegistry();  // old releases export it, and declare it in no header

namespace {

// What inside/swap.py asks for. It is made on first use, since the changed files come first.
struct Account {
  std::string errors;
  std::set<std::string> defined_ops;
  std::string changed_ops;  // those whose OpDef differs from the wheel's, one to a line
  std::mutex mutex;         // shape functions run on any thread
  std::set<std::string> used_ops;
  std::string answer;
};

Account& TheAccount() {
  static Account* account = new Account;
  return *account;
}

// Op definitions.

void NoteUses(OpRegistrationData* definition) {
#ifndef TFPATCH_IS_SHIPPED
  OpShapeInferenceFn shape_function = definition->shape_inference_fn;
  if (!shape_function) {
    return;
  }
  std::string op = definition->op_def.name();
  definition->shape_inference_fn = [op, shape_function](shape_inference::InferenceContext* c) {
    {
      std::lock_guard<std::mutex> lock(TheAccount().mutex);
      TheAccount().used_ops.insert(op);
    }
    return shape_function(c);
  };
#endif
}

// Overwrites the wheel's definition where it lies, since TensorFlow keeps pointers to it. Returns
// false if the wheel has no such op.
bool Overwrite(const OpDefBuilder& builder) {
  OpRegistrationData ours;
  auto status = builder.Finalize(&ours);
  if (status.ok()) {
    status = ValidateOpDef(ours.op_def);
  }
  if (!status.ok()) {
    TheAccount().errors += status.ToString() + "\n";
    return true;
  }

  if (!TheAccount().defined_ops.insert(ours.op_def.name()).second) {
    TheAccount().errors += "the op " + ours.op_def.name() + " is registered twice\n";
    return true;
  }

  const OpRegistrationData* stock = nullptr;
  if (!OpRegistry::Global()->LookUp(ours.op_def.name(), &stock).ok()) {
    return false;
  }
  if (ours.op_def.SerializeAsString() != stock->op_def.SerializeAsString()) {
    TheAccount().changed_ops += ours.op_def.name() + "\n";
  }
  NoteUses(&ours);
  *const_cast<OpRegistrationData*>(stock) = ours;
  return true;
}

void Define(const OpDefBuilder& builder) {
  if (tfpatch_is_replacing && Overwrite(builder)) {
    return;
  }
  OpRegistry::Global()->Register([builder](OpRegistrationData* definition) {
    auto status = builder.Finalize(definition);
    NoteUses(definition);
    return status;
  });
}

// Kernels.

#if TFPATCH_BEFORE_2_4
// These releases may refuse two kernels even at different priorities, so the wheel's is taken out.
// The structs mirror private ones of op_kernel.cc, which in old releases can no longer change.
struct StockKernel {
  const KernelDef def;
  const std::string class_name;
  std::unique_ptr<kernel_factory::OpKernelFactory> factory;
};

struct StockKernels {
  mutex mu;
  std::unordered_multimap<std::string, StockKernel> by_key;
};

std::string WhatChooses(KernelDef kernel) {
  kernel.clear_host_memory_arg();
  return kernel.SerializeAsString();
}

void Prefer(KernelDef* ours) {
  auto& kernels = static_cast<StockKernels*>(GlobalKernelRegistry())->by_key;
  auto range = kernels.equal_range(ours->op() + ":" + ours->device_type() + ":" + ours->label());
  for (auto kernel = range.first; kernel != range.second; ++kernel) {
    if (WhatChooses(kernel->second.def) == WhatChooses(*ours)) {
      kernels.erase(kernel);
      return;
    }
  }
}
#else
void Prefer(KernelDef* ours) {
  const int kAboveAnyStockPriority = 1000;
  ours->set_priority(ours->priority() + kAboveAnyStockPriority);
}
#endif

// The functions of Variant types. Inline code aborts on a second registration, so the wheel's are
// set aside while the changed files load, and those that were not replaced are then put back.

UnaryVariantOpRegistry* stock_variants = nullptr;

__attribute__((constructor(101))) void SetVariantsAside() {
  UnaryVariantOpRegistry* current = UnaryVariantOpRegistry::Global();
  stock_variants = new UnaryVariantOpRegistry;
  current->decode_fns.swap(stock_variants->decode_fns);
  current->device_copy_fns.swap(stock_variants->device_copy_fns);
  current->unary_op_fns.swap(stock_variants->unary_op_fns);
  current->binary_op_fns.swap(stock_variants->binary_op_fns);
}

template <typename Map>
void AddMissing(const Map& stock, Map* current) {
  for (const auto& entry : stock) {
    current->insert({entry.first, entry.second});
  }
}

struct EndOfReplacing {
  EndOfReplacing() {
    UnaryVariantOpRegistry* current = UnaryVariantOpRegistry::Global();
    AddMissing(stock_variants->decode_fns, &current->decode_fns);
    AddMissing(stock_variants->device_copy_fns, &current->device_copy_fns);
    AddMissing(stock_variants->unary_op_fns, &current->unary_op_fns);
    AddMissing(stock_variants->binary_op_fns, &current->binary_op_fns);
    tfpatch_is_replacing = false;
  }
} end_of_replacing;

}  // namespace

const KernelDef* KernelDefBuilder::Build() {
  KernelDef* kernel = kernel_def_;
  kernel_def_ = nullptr;
  if (tfpatch_is_replacing) {
    Prefer(kernel);
  }
  return kernel;
}

#if TFPATCH_BEFORE_2_4
register_op::OpDefBuilderReceiver::OpDefBuilderReceiver(const OpDefBuilderWrapper<true>& wrapper) {
  Define(wrapper.builder());
}
#else
InitOnStartupMarker register_op::OpDefBuilderWrapper::operator()() {
  Define(builder_);
  return {};
}
#endif

// The wheel's version aborts on an op that is there already.
void InputColocationExemptionRegistry::Register(const std::string& op) { ops_.insert(op); }

}  // namespace tensorflow

// What Python calls through ctypes.

extern "C" {

const char* tfpatch_definition_errors() { return tensorflow::TheAccount().errors.c_str(); }

const char* tfpatch_changed_ops() { return tensorflow::TheAccount().changed_ops.c_str(); }

#ifndef TFPATCH_IS_SHIPPED
void __gcov_reset();
void __gcov_dump();

// Forgets all that has run so far.
void tfpatch_reset_counts() {
  std::lock_guard<std::mutex> lock(tensorflow::TheAccount().mutex);
  tensorflow::TheAccount().used_ops.clear();
  __gcov_reset();
}

// Adds the lines that have run since the reset to gcov's files. Returns the ops whose shape
// functions have run, one to a line.
const char* tfpatch_save_counts() {
  __gcov_dump();
  auto& account = tensorflow::TheAccount();
  std::lock_guard<std::mutex> lock(account.mutex);
  account.answer.clear();
  for (const std::string& op : account.used_ops) {
    account.answer += op + "\n";
  }
  return account.answer.c_str();
}
#endif
}
