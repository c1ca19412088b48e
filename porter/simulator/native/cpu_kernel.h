// Runs an op's CPU kernel on the memory of its NPU tensors, now or in each replay of a graph.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "aliases.h"
#include "budget.h"
#include "captured_inputs.h"
#include "chosen_results.h"
#include "half_precision.h"
#include "host_kernel.h"
#include "operands.h"
#include "randomness.h"
#include "standin.h"
#include "wrong_values.h"

namespace porter {

using c10::DispatchKey;
using c10::IValue;
using c10::OperatorHandle;
using torch::jit::Stack;

// routes.py keeps the kernels of kernels.py under this spare key.
constexpr DispatchKey kWritten = DispatchKey::PrivateUse3;

// Autocast, modes and autograd have seen the op already, and must not see its CPU parts.
struct BareDispatch : c10::impl::ForceDispatchKeyGuard {
  BareDispatch()
      : ForceDispatchKeyGuard(
            c10::DispatchKeySet(DispatchKey::BackendSelect),
            c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView) {}
};

struct Silence : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

[[noreturn]] inline void refuse(const OperatorHandle& op, const std::string& detail) {
  TORCH_CHECK(false, not_simulated(c10::toString(op.operator_name()) + detail));
}

inline bool is_npu(const IValue& value) {
  return value.isDevice() && value.toDevice().is_privateuseone();
}

// One call of a CPU kernel. A graph keeps a copy.
struct CpuKernel {
  OperatorHandle op;
  DispatchKey key;
  std::optional<Draw> draw;
  bool is_quiet;           // torch_npu's kernel has given the warnings
  bool is_documented;      // Ascend's documents say that its operators take these dtypes
  bool casts_result;       // as in `HostRun`
  bool is_nested;          // a kernel of torch_npu calls it, and can do without its values
  size_t reserved = 0;     // the bytes of the results that the device has already given

  // Turns a stack of CPU arguments into the op's results.
  void operator()(Stack& stack) const {
    std::optional<BorrowedDefaultGenerator> borrowed;
    if (const auto index = find_argument(op, c10::TypeKind::GeneratorType); index && draw) {
      stack[*index] = at::detail::createCPUGenerator(draw->cpu_seed());
    } else if (index) {
      stack[*index] = IValue();
    } else if (draw) {
      borrowed.emplace(draw->cpu_seed());
    }
    Silence silence;
    std::optional<c10::WarningUtils::WarningHandlerGuard> quiet;
    if (is_quiet) quiet.emplace(&silence);
    try {
      const BudgetedAllocator::Scope budget(reserved);
      const auto half = widen(op, stack);
      const c10::DispatchKeySet keys(key);
      casts_result ? run_and_cast(op, keys, stack) : op.redispatchBoxed(keys, &stack);
      if (half) narrow(stack, *half);
    } catch (c10::Error& error) {
      if (!is_nested) explain(error);
      throw;
    }
  }

  // The CPU's words for an index that is not int64, and for a dtype in which it cannot compute.
  static bool wants_other_dtype(const auto& says) {
    const bool wants_long = says("Long") || says("long") || says("int64");
    return (wants_long && (says("got Int") || says("found Int") || says("LongTensor"))) ||
           says("Low precision dtypes") || says("Unsupported datatype");
  }

  // In op-plugin's tests, NPUs multiply float16 by float32. The CPU's errors name both dtypes.
  bool is_mixed_product(const auto& says) const {
    const bool multiplies = is_product(op) || says("m1 and m2") || says("and mat2");
    return multiplies && (says("Half") || says("BFloat16")) && (says(" Float") || says(" float"));
  }

  // Marks an error that says what the CPU kernel lacks, since an NPU's kernel may well have it.
  void explain(c10::Error& error) const {
    const std::string_view message = error.msg();
    const auto says = [&](std::string_view words) { return message.find(words) != message.npos; };
    const std::string name = c10::toString(op.operator_name());
    constexpr std::string_view kNoDtype = "not implemented for '";
    if (says(kNoDtype)) {
      const std::string_view rest = message.substr(message.find(kNoDtype) + kNoDtype.size());
      const std::string_view dtype = rest.substr(0, rest.find('\''));
      const std::string what = name + " on " + std::string(dtype);
      // Such a gap is often the op's own rule, which a test may rightly expect.
      const bool is_narrow = dtype.ends_with("Half") || dtype == "BFloat16";
      error.add_context(is_narrow || is_documented ? not_simulated(what) : gap(what));
    } else if ((is_documented && wants_other_dtype(says)) || is_mixed_product(says)) {
      error.add_context(not_simulated(name + " with these dtypes"));
    } else if (says("CPU") && (says("not support") || says("not implemented"))) {
      error.add_context(gap(name + " with these arguments"));
    }
  }
};

// Gets the values for one call of an op on the device.
class CpuValues {
 public:
  // New results go to `destination`, if there is one. With `has_private_result`, a result stays the
  // CPU's if torch_npu's kernel has chosen another shape for it.
  CpuValues(CpuKernel kernel, c10::ArrayRef<IValue> arguments, const HostCall& host,
            std::optional<c10::Device> destination, bool has_private_result)
      : kernel_(std::move(kernel)),
        op_(kernel_.op),
        arguments_(arguments),
        host_(host),
        destination_(destination),
        has_private_result_(has_private_result) {
    for (const IValue& result : host.results) {
      visit_tensors(result, [&](const at::Tensor& tensor) { kernel_.reserved += span(tensor); });
    }
  }

  Stack execute() const {
    for (size_t index = 0; index < arguments_.size(); ++index) {
      if (!is_written(op_.schema().arguments()[index])) continue;
      // Asking to write gives a lazily cloned tensor its own memory.
      visit_tensors(arguments_[index],
                    [](const at::Tensor& tensor) { tensor.storage().mutable_data(); });
    }
    Aliases aliases;
    Stack stack(arguments_.begin(), arguments_.end());
    for (IValue& value : stack) {
      if (is_npu(value)) value = c10::Device(c10::kCPU);
      map_tensors(value, [&](const at::Tensor& tensor) {
        return tensor.is_privateuseone() ? aliases.of(tensor) : tensor;
      });
    }
    kernel_(stack);
    for (const auto& [original, alias] : aliases.pairs()) {
      if (has_layout_of(original, alias) || has_cpus_shape(original, alias)) {
        Aliases::follow_resize(original, alias);
      } else {
        write_or_note(op_, original, alias.clone());
      }
    }
    for (size_t index = 0; index < stack.size(); ++index) {
      const bool is_argument = is_written(op_.schema().returns()[index]);
      const IValue none, &chosen = host_.is_abandoned ? none : host_.results[index];
      map_twins(stack[index], chosen, [&](const at::Tensor& computed, const at::Tensor& twin) {
        const at::Tensor* original = computed.defined() ? aliases.original_of(computed) : nullptr;
        if (is_argument || (original && !twin.defined())) return original ? *original : computed;
        return place(computed, twin);
      });
    }
    if (!kernel_.is_nested && WrongValues::is_on()) {
      Aliases written;
      WrongValues(op_, arguments_, stack, written).apply();
    }
    return stack;
  }

  Stack capture(const Launch& launch) const {
    // Every tensor is watched, since a schema may hide a write, as batch norm's does.
    CapturedInputs::Contents before;
    for (const at::Tensor& tensor : tensors_in(arguments_)) {
      if (span(tensor) == 0) continue;
      before.emplace_back(start(tensor), std::string(start(tensor), span(tensor)));
    }
    Stack results = execute();
    CapturedInputs::watch(launch, before, tensors_in(results));
    for (auto& [address, bytes] : before) {
      if (is_allocated(address, bytes.size()) &&
          std::memcmp(address, bytes.data(), bytes.size()) != 0) {
        restore_after_capture(launch.stream, address, std::move(bytes));
      }
    }
    add_to_graph(launch.stream, replay_of(results));
    return results;
  }

 private:
  bool has_cpus_shape(const at::Tensor& chosen, const at::Tensor& computed) const {
    if (host_.is_abandoned || host_.guesses_shapes) return true;
    return has_private_result_ && computed.defined() &&
           (!chosen.defined() || chosen.sizes() != computed.sizes());
  }

  // The op's result, from the CPU's and from the one that torch_npu's kernel has chosen.
  at::Tensor place(const at::Tensor& computed, at::Tensor chosen) const {
    if (computed.defined() &&
        (computed.layout() != c10::kStrided || computed.is_quantized() || computed.is_nested())) {
      refuse(op_, " with a sparse, quantized or nested result");
    }
    if (host_.guesses_shapes && chosen.defined() && computed.defined() && !host_.is_given(chosen)) {
      chosen.resize_(computed.sizes());  // as the kernel does when it learns the shape
    } else if (has_cpus_shape(chosen, computed)) {
      const bool moves = computed.defined() && destination_;
      return moves ? Aliases::to_device(computed, *destination_) : computed;
    }
    if (!chosen.defined() || host_.is_given(chosen)) return chosen;
    if (has_private_format(chosen)) {
      chosen = at::empty_strided(chosen.sizes(), chosen.strides(), chosen.options());
    }
    write_or_note(op_, chosen, computed);
    return chosen;
  }

  // Like a real graph, the task keeps addresses and not tensors, so that pools matter as they do
  // there.
  Task replay_of(const Stack& results) const {
    Aliases aliases;
    const auto freeze = [&](const at::Tensor& tensor) {
      if (tensor.is_privateuseone() || is_copy(op_)) return aliases.of(tensor);
      return tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.clone();
    };
    Stack inputs(arguments_.begin(), arguments_.end()), outputs = results;
    for (IValue& value : inputs) {
      if (is_npu(value)) value = c10::Device(c10::kCPU);
      if (value.isGenerator()) value = IValue();
      map_tensors(value, freeze);
    }
    for (IValue& value : outputs) map_tensors(value, freeze);
    std::optional<WrongValues> wrong_values;
    if (!kernel_.is_nested) wrong_values.emplace(op_, arguments_, results, aliases);
    std::vector<at::Tensor> used;
    for (const auto& pair : aliases.pairs()) used.push_back(pair.alias);

    return [inputs, outputs, wrong_values, used, kernel = kernel_](aclrtStream) {
      BareDispatch bare;
      for (const at::Tensor& tensor : used) {
        TORCH_CHECK(is_allocated(start(tensor), span(tensor)),
                    "The graph uses memory that has been freed.");
      }
      Stack stack = inputs;
      kernel(stack);
      for (size_t index = 0; index < outputs.size(); ++index) {
        map_twins(stack[index], outputs[index], [&](const auto& computed, const auto& output) {
          if (output.defined() && !output.is_same(computed) &&
              !write_values(kernel.op, output, computed)) {
            refuse(kernel.op, " with a result whose shape changes between replays");
          }
          return computed;
        });
      }
      if (wrong_values) wrong_values->apply();
    };
  }

  CpuKernel kernel_;
  const OperatorHandle& op_;
  const c10::ArrayRef<IValue> arguments_;
  const HostCall& host_;
  const std::optional<c10::Device> destination_;
  const bool has_private_result_;
};

}  // namespace porter
