// Lets changed files register their XLA kernels in place of the wheel's. See registries.cc.
//
// It is a file of its own because XLA's headers are slow to compile, and old wheels lack them.

#include <algorithm>
#include <set>

#include "tensorflow/compiler/tf2xla/xla_op_registry.h"

extern bool tfpatch_is_replacing;

namespace tensorflow {

XlaOpRegistrar::XlaOpRegistrar(std::unique_ptr<XlaOpRegistry::OpRegistration> registration) {
  using Entry = std::unique_ptr<XlaOpRegistry::OpRegistration>;
  static auto* ours = new std::set<const XlaOpRegistry::OpRegistration*>;

  XlaOpRegistry& registry = XlaOpRegistry::Instance();
  mutex_lock lock(registry.mutex_);
  // XLA reads its registry once. A later kernel would be ignored, and the stock one would run.
  CHECK(!registry.jit_kernels_registered_) << "XLA has already collected its kernels";

  auto& entries = registry.ops_[registration->name];
  auto is_replaced = [&](const Entry& entry) {
    if (XlaOpRegistry::IsCompatible(*entry, *registration)) {
      return false;  // such as the same op's kernel for another device
    }
    CHECK(tfpatch_is_replacing && !ours->count(entry.get()))
        << "XLA op registration " << registration->name
        << " is incompatible with existing registration of the same name.";
    return true;
  };
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_replaced), entries.end());
  ours->insert(registration.get());
  entries.push_back(std::move(registration));
}

}  // namespace tensorflow
