// What the device demands of an op's arguments, and a CPU kernel would not.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/op_registration/adaption.h>

#include "aliases.h"

namespace porter {

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() && argument.alias_info()->isWrite();
}

inline bool is_copy(const c10::OperatorHandle& op) { return op.schema().name() == "aten::copy_"; }

inline std::optional<size_t> find_argument(const c10::OperatorHandle& op, c10::TypeKind kind) {
  const auto& arguments = op.schema().arguments();
  for (size_t index = 0; index < arguments.size(); ++index) {
    const c10::Type* type = arguments[index].type().get();
    if (const auto* optional = type->castRaw<c10::OptionalType>()) {
      type = optional->getElementType().get();
    }
    if (type->kind() == kind) return index;
  }
  return std::nullopt;
}

// Scalars, advanced indices and sequence lengths may stay on the host.
inline bool may_be_on_host(const c10::Argument& argument, const c10::IValue& value,
                           const at::Tensor& tensor) {
  if (is_written(argument)) return false;
  const std::string& name = argument.name();
  return tensor.dim() == 0 || (name == "indices" && value.isList()) || name == "batch_sizes" ||
         name == "targets" || name.find("lengths") != std::string::npos;
}

// The device that the op runs on.
inline c10::Device device_of(c10::ArrayRef<c10::IValue> values) {
  std::optional<c10::Device> device;
  for (const c10::IValue& value : values) {
    if (value.isDevice() && value.toDevice().is_privateuseone()) return value.toDevice();
    visit_tensors(value, [&](const at::Tensor& tensor) {
      if (!device && tensor.is_privateuseone()) device = tensor.device();
    });
  }
  return device.value_or(c10::Device(c10::kPrivateUse1));  // or only its generator is an NPU's
}

// Raises if the op's tensors are not on its device. If torch_npu's kernel has accepted a tensor on
// the host, it has copied it, because no Ascend operator takes one.
inline void check_devices(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> values,
                          c10::Device device, bool is_accepted) {
  if (is_copy(op) || std::ranges::any_of(values, &c10::IValue::isDevice)) return;
  for (size_t index = 0; index < values.size(); ++index) {
    const c10::Argument& argument = op.schema().arguments()[index];
    visit_tensors(values[index], [&](const at::Tensor& tensor) {
      if (tensor.device() == device) return;
      const bool is_allowed = is_accepted || may_be_on_host(argument, values[index], tensor);
      if (tensor.is_cpu() && is_allowed) return;
      if (argument.name() == "self" && tensor.is_cpu() && values.size() > 1 && values[1].isList()) {
        TORCH_CHECK(
            op.schema().arguments()[1].name() != "indices",
            "indices should be either on cpu or on the same device as the indexed tensor (cpu)");
      }
      // torch has two wordings for an `out=` tensor, and tests expect either.
      TORCH_CHECK(!argument.is_out(), "Expected all tensors to be on the same device. ",
                  "Expected out tensor to have device ", device, ", but got ", tensor.device(),
                  " instead");
      c10::impl::common_device_check_failure(device, tensor, op.schema().name().c_str(),
                                             argument.name().c_str());
    });
  }
}

inline bool is_set(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> values,
                   const char* name) {
  const auto index = op.schema().argumentIndexWithName(name);
  return index && !values[*index].isNone();
}

// Whether the host has to read device memory to learn the result or its shape.
inline bool reads_back(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> values) {
  if (op.hasTag(at::Tag::data_dependent_output)) return true;
  if (!op.hasTag(at::Tag::dynamic_output_shape) || is_set(op, values, "output_size")) return false;
  if (op.schema().name() != "aten::index") return true;
  bool masked = false;
  visit_tensors(values[1], [&](const at::Tensor& index) {
    masked |= index.is_privateuseone() && index.itemsize() == 1;
  });
  return masked;
}

inline bool draws_random_numbers(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> values) {
  if (op.schema().name().starts_with("npu::")) {  // torch_npu does not tag its own
    const auto kept = op.schema().argumentIndexWithName("keep_prob");
    if (op.schema().argumentIndexWithName("dy")) return false;  // a backward op is given the seed
    return kept ? values[*kept].toDouble() < 1 : op.schema().name() == "npu::_npu_dropout";
  }
  if (!op.hasTag(at::Tag::nondeterministic_seeded)) return false;
  const auto training = op.schema().argumentIndexWithName("training");
  return !training || values[*training].toBool();
}

}  // namespace porter
