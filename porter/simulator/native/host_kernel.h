// Runs torch_npu's own kernel over operators that compute nothing.
//
// That gives the call's errors, and results that have no values yet. The ops that the kernel calls
// are carried out until it launches an operator itself. So it can read the values that it needs for
// its checks, and a kernel that is made only of other ops gives its own values.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <utility>

#include "host_run.h"
#include "operands.h"
#include "standin.h"

namespace porter {
struct DispatchTable;
}

// Before 2.9, torch has no call that returns a kernel. This friend of the handle can see one.
template <>
class c10::TypedOperatorHandle<porter::DispatchTable> {
 public:
  static KernelFunction kernel(const OperatorHandle& op, DispatchKey key) {
    return op.operatorDef_->op.lookup(DispatchKeySet(key));
  }
};

namespace porter {

// While one exists, it is this thread's run. Null means that the simulator's own code runs.
struct RunScope {
  explicit RunScope(HostRun* run) : outer(std::exchange(HostRun::current(), run)) {}
  ~RunScope() { HostRun::current() = outer; }
  HostRun* const outer;
};

class HostCall final : public HostRun {
 public:
  static HostCall* current() { return static_cast<HostCall*>(HostRun::current()); }

  HostCall(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments)
      : op_(op), arguments_(arguments) {
    is_copy = porter::is_copy(op);
    for (const c10::IValue& value : arguments) {
      visit_tensors(value, [&](const at::Tensor& tensor) {
        if (!tensor.has_storage() || tensor._is_zerotensor()) return;
        const char* begin = static_cast<const char*>(tensor.storage().data());
        storages_.emplace_back(begin, begin + tensor.storage().nbytes());
      });
    }
  }

  // Raises the kernel's error, unless the stand-in has caused it.
  void run(const c10::KernelFunction& kernel, c10::DispatchKeySet keys) {
    const RunScope scope(this);
    has_started = true;
    results.assign(arguments_.begin(), arguments_.end());
    try {
      kernel.callBoxed(op_, keys, &results);
    } catch (...) {
      if (is_refused || !(is_abandoned || guesses_shapes)) throw;
      is_abandoned = true;
    }
    if (is_abandoned) skip();
    if (step_ == kBackOnDevice && !has_launched) write_note("fallback", op_.schema().name(), "");
  }

  void skip() {
    results.clear();
    is_abandoned = true;
    has_true_values = is_documented = false;
  }

  bool is_argument(const void* address) const override {
    return std::ranges::any_of(storages_, [&](const auto& storage) {
      return storage.first <= address && address < storage.second;
    });
  }

  // Call this for each op that the kernel calls. Returns whether it can be carried out.
  bool allows(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
    if (porter::is_copy(op)) follow_copy(arguments[0].toTensor(), arguments[1].toTensor());
    for (size_t index = 0; has_true_values && index < arguments.size(); ++index) {
      const c10::Argument& argument = op.schema().arguments()[index];
      // The schema of batch norm hides that it writes its statistics.
      if (!is_written(argument) && !argument.name().starts_with("running_")) continue;
      visit_tensors(arguments[index], [&](const at::Tensor& tensor) {
        has_true_values &= !is_given(tensor);
      });
    }
    return has_true_values;
  }

  bool is_given(const at::Tensor& tensor) const {
    bool found = false;
    for (const c10::IValue& value : arguments_) {
      visit_tensors(value, [&](const at::Tensor& given) { found |= given.is_alias_of(tensor); });
    }
    return found;
  }

  torch::jit::Stack results;  // empty if the run was abandoned
  bool has_started = false;

 private:
  // A kernel has moved its work to the CPU if tensors go there and come back, and it launches
  // nothing in between. One that only reads a parameter launches its operator afterwards.
  void follow_copy(const at::Tensor& target, const at::Tensor& source) {
    if (is_copy || target.numel() == 0 || target.is_cpu() == source.is_cpu()) return;
    if (target.is_cpu()) {
      step_ = has_true_values ? kOnHost : kBackOnDevice;  // without values, the run ends here
      has_launched = false;
    } else if (step_ == kOnHost && !has_launched) {
      step_ = kBackOnDevice;
    }
  }

  enum { kOnDevice, kOnHost, kBackOnDevice } step_ = kOnDevice;
  const c10::OperatorHandle& op_;
  const c10::ArrayRef<c10::IValue> arguments_;
  c10::SmallVector<std::pair<const void*, const void*>, 4> storages_;
};

}  // namespace porter
