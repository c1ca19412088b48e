// Puts the values of a CPU kernel into the results that torch_npu's kernel has chosen.
#pragma once

#include <ATen/ExpandUtils.h>
#include <torch_npu/csrc/core/NPUStorageImpl.h>

#include "aliases.h"
#include "operands.h"
#include "standin.h"

namespace porter {

// Both tensors are on the host. Returns false if the values do not fit, and leaves zeros then.
inline bool write_values(const c10::OperatorHandle& op, at::Tensor target, at::Tensor values) {
  if (target.numel() == 0) return true;
  // The CPU leaves a result empty or undefined if nobody needs it.
  const bool has_values = values.defined() && values.numel() > 0;
  // The CPU leaves it to autograd to sum the gradient of a broadcast input.
  if (has_values && values.numel() > target.numel() && op.schema().name().ends_with("_backward") &&
      at::is_expandable_to(target.sizes(), values.sizes())) {
    values = values.sum_to_size(target.sizes());
  }
  const auto is_plain = [](const at::Tensor& tensor) {
    return !tensor.is_conj() && !tensor.is_neg() && !tensor._is_zerotensor() &&
           tensor.is_non_overlapping_and_dense();
  };
  if (has_values && has_layout_of(target, values) && target.dtype() == values.dtype() &&
      is_plain(target) && is_plain(values)) {
    copy_span(target, values);
    return true;
  }
  const bool fits = has_values && values.numel() == target.numel();
  at::Tensor source = fits ? values.reshape(target.sizes()) : at::Tensor();
  for (int64_t dim = 0; dim < target.dim(); ++dim) {
    if (target.stride(dim) != 0) continue;  // `copy_` refuses an expanded tensor
    target = target.narrow(dim, 0, 1);
    if (fits) source = source.narrow(dim, 0, 1);
  }
  fits ? target.copy_(source) : target.zero_();
  return fits || !has_values;
}

// A test that passes after this has shown nothing. Returns the wording of the limit.
inline std::string note_other_shape(const c10::OperatorHandle& op, const at::Tensor& chosen,
                                    const at::Tensor& computed) {
  return not_simulated(c10::str("the values of ", op.operator_name(), " in the shape ",
                                chosen.sizes(), ", where the CPU gives ", computed.sizes()));
}

// If the values do not fit, a test that checks the shape fails as on hardware.
inline void write_or_note(const c10::OperatorHandle& op, const at::Tensor& target,
                          const at::Tensor& values) {
  if (write_values(op, target.is_cpu() ? target : Aliases().of(target), values)) return;
  note_other_shape(op, target, values);
}

// Runs an op in place or with `out=` as an operator does that casts its result to any dtype.
inline void run_and_cast(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                         torch::jit::Stack& stack) {
  const torch::jit::Stack arguments = stack;
  try {
    return op.redispatchBoxed(keys, &stack);
  } catch (const c10::Error& error) {
    if (error.msg().find("can't be cast to the desired output type") == std::string::npos) throw;
  }
  stack = arguments;
  c10::IValue& written = is_written(op.schema().arguments()[0]) ? stack.front() : stack.back();
  const at::Tensor target = written.toTensor();
  written = target.to(c10::kDouble);
  op.redispatchBoxed(keys, &stack);
  stack[0] = target.copy_(stack[0].toTensor());
}

inline bool has_private_format(const at::Tensor& tensor) {
  if (!tensor.is_privateuseone()) return false;
  const auto* storage =
      static_cast<const torch_npu::NPUStorageImpl*>(tensor.storage().unsafeGetStorageImpl());
  return is_private(storage->npu_desc_.npu_format_);
}

}  // namespace porter
