// Large matrix products in half precision run in float32.
//
// A CPU with no instructions for half precision can take 80 times as long, or minutes for a test.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace porter {

// Converts the operands of such a product, and returns the dtype that its result must get back.
inline std::optional<c10::ScalarType> widen_product(const c10::OperatorHandle& op,
                                                    torch::jit::Stack& stack) {
  // Smaller products are quick, and keep the CPU's own rounding.
  constexpr int64_t kLargeOperand = 1 << 16;
  if (stack.empty() || !stack[0].isTensor()) return std::nullopt;
  const c10::ScalarType dtype = stack[0].toTensor().scalar_type();
  if (dtype != c10::kHalf && dtype != c10::kBFloat16) return std::nullopt;
  const auto& [name, overload] = op.operator_name();
  const bool is_product = name == "aten::mm" || name == "aten::addmm" || name == "aten::bmm" ||
                          name == "aten::baddbmm";
  if (!is_product || !overload.empty()) return std::nullopt;

  bool is_large = false;
  for (const c10::IValue& value : stack) {
    if (!value.isTensor()) continue;
    if (value.toTensor().scalar_type() != dtype) return std::nullopt;  // the kernel raises
    is_large |= value.toTensor().numel() >= kLargeOperand;
  }
  if (!is_large) return std::nullopt;
  for (c10::IValue& value : stack) {
    if (value.isTensor()) value = value.toTensor().to(c10::kFloat);
  }
  return dtype;
}

}  // namespace porter
