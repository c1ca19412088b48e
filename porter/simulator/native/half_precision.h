// Ops in half precision that the simulator computes in float32, and rounds once.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "aliases.h"

namespace porter {

inline bool is_half(c10::ScalarType dtype) {
  return dtype == c10::kHalf || dtype == c10::kBFloat16;
}

inline bool is_product(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  return name == "aten::mm" || name == "aten::addmm" || name == "aten::bmm" ||
         name == "aten::baddbmm" || name == "aten::mv" || name == "aten::addmv";
}

// The CPU kernels of these round their partial results, which is too rough for op-plugin's tests.
inline bool rounds_on_the_way(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  return name.find("conv") != name.npos || name.starts_with("aten::grid_sampler");
}

// Converts the operands of such an op, and returns the dtype that its results must get back.
inline std::optional<c10::ScalarType> widen(const c10::OperatorHandle& op,
                                            torch::jit::Stack& stack) {
  // A CPU with no instructions for half precision can take 80 times as long for a product. Smaller
  // ones are quick, and keep the CPU's own rounding.
  constexpr int64_t kLargeOperand = 1 << 16;
  if (stack.empty() || !stack[0].isTensor()) return std::nullopt;
  const c10::ScalarType dtype = stack[0].toTensor().scalar_type();
  if (!is_half(dtype) || op.schema().is_mutable()) return std::nullopt;
  const bool is_plain_product = is_product(op) && op.schema().overload_name().empty();
  bool is_wanted = rounds_on_the_way(op);
  if (!is_wanted && !is_plain_product) return std::nullopt;

  const auto is_given = [](const c10::IValue& value) {
    return value.isTensor() && value.toTensor().defined();
  };
  for (const c10::IValue& value : stack) {
    if (!is_given(value)) continue;
    if (value.toTensor().scalar_type() != dtype) return std::nullopt;  // the kernel raises
    is_wanted |= value.toTensor().numel() >= kLargeOperand;
  }
  if (!is_wanted) return std::nullopt;
  for (c10::IValue& value : stack) {
    if (is_given(value)) value = value.toTensor().to(c10::kFloat);
  }
  return dtype;
}

inline void narrow(torch::jit::Stack& results, c10::ScalarType dtype) {
  for (c10::IValue& value : results) {
    map_tensors(value, [&](const at::Tensor& tensor) { return tensor.to(dtype); });
  }
}

}  // namespace porter
