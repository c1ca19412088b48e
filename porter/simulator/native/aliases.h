// CPU tensors over the memory of NPU tensors, and the way back.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>

namespace porter {

// The bytes from a tensor's first element to the end of its last.
inline size_t span(const at::Tensor& tensor) {
  if (tensor._is_zerotensor()) return 0;
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

inline char* start(const at::Tensor& tensor) {
  return static_cast<char*>(const_cast<void*>(tensor.const_data_ptr()));
}

inline void copy_span(const at::Tensor& target, const at::Tensor& source) {
  const size_t size = span(source);
  if (size > 0 && start(target) != start(source)) std::memmove(start(target), start(source), size);
}

inline bool has_layout_of(const at::Tensor& tensor, const at::Tensor& other) {
  return tensor.sizes() == other.sizes() && tensor.strides() == other.strides();
}

// Replaces each tensor in `value` by `change(tensor)`. A list is copied, since its caller owns it.
template <class Change>
void map_tensors(c10::IValue& value, const Change& change) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = change(value.toTensor());
  } else if (value.isList() && !value.isIntList()) {
    c10::impl::GenericList list(value.toList().elementType());
    list.reserve(value.toListRef().size());
    for (c10::IValue element : value.toListRef()) {
      map_tensors(element, change);
      list.push_back(std::move(element));
    }
    value = std::move(list);
  }
}

template <class Visit>
void visit_tensors(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isList()) {
    for (const c10::IValue& element : value.toListRef()) visit_tensors(element, visit);
  }
}

inline std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    visit_tensors(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

// Replaces each tensor in `value`, defined or not, by `change(tensor, its twin in other)`.
template <class Change>
void map_twins(c10::IValue& value, const c10::IValue& other, const Change& change) {
  if (value.isTensor()) {
    value = change(value.toTensor(), other.isTensor() ? other.toTensor() : at::Tensor());
  } else if (value.isTensorList()) {
    const std::vector<at::Tensor> twins = tensors_in(other);
    std::vector<at::Tensor> tensors = value.toTensorVector();
    for (size_t index = 0; index < tensors.size(); ++index) {
      tensors[index] = change(tensors[index], index < twins.size() ? twins[index] : at::Tensor());
    }
    value = std::move(tensors);
  }
}

// The aliases of one call. Tensors that are the same, or share a storage, still do as aliases, so
// the CPU kernel's overlap checks see what they would on the device. An alias owns no memory.
class Aliases {
 public:
  struct Pair {
    at::Tensor original, alias;
  };

  at::Tensor of(const at::Tensor& tensor) {
    c10::Storage storage;
    for (const auto& [original, alias] : pairs_) {
      if (original.is_same(tensor)) return alias;
      if (original.is_alias_of(tensor)) storage = alias.storage();
    }
    if (!storage) {
      c10::DataPtr borrowed(const_cast<void*>(tensor.storage().data()), c10::Device(c10::kCPU));
      storage = c10::Storage({}, tensor.storage().nbytes(), std::move(borrowed),
                             c10::GetCPUAllocator(), tensor.storage().resizable());
    }
    at::Tensor alias = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
    alias.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                       tensor.storage_offset());
    copy_flags(alias, tensor);
    pairs_.push_back({tensor, alias});
    return alias;
  }

  // An `out=` kernel may have resized an alias, and moved it to new host memory to do so.
  static void follow_resize(const at::Tensor& original, const at::Tensor& alias) {
    if (!has_layout_of(original, alias)) {
      const auto elements = int64_t(span(alias) / alias.itemsize());
      if (elements > alias.numel()) original.resize_({elements});
      original.resize_(alias.sizes());
      original.unsafeGetTensorImpl()->set_sizes_and_strides(alias.sizes(), alias.strides());
    }
    const bool moved = alias.storage().data_ptr().get_context() != nullptr;
    if (moved) copy_span(original, alias);
    if (original.is_conj() != alias.is_conj() || original.is_neg() != alias.is_neg()) {
      copy_flags(original, alias);
    }
  }

  // The NPU tensor that `result` stands for, or null if the kernel made a new one.
  const at::Tensor* original_of(const at::Tensor& result) const {
    for (const auto& pair : pairs_) {
      if (pair.alias.is_same(result)) return &pair.original;
    }
    return nullptr;
  }

  const auto& pairs() const { return pairs_; }

  static at::Tensor to_device(const at::Tensor& result, c10::Device device) {
    // torch_npu's own factory, which charges the allocator and describes the storage.
    at::Tensor tensor =
        at::empty_strided(result.sizes(), result.strides(), result.options().device(device));
    if (result._is_zerotensor() && tensor.numel() > 0) std::memset(start(tensor), 0, span(tensor));
    copy_span(tensor, result);
    tensor._set_conj(result.is_conj());
    tensor._set_neg(result.is_neg());
    return tensor;
  }

 private:
  static void copy_flags(const at::Tensor& target, const at::Tensor& source) {
    target._set_conj(source.is_conj());
    target._set_neg(source.is_neg());
    if (source._is_zerotensor()) target._set_zero(true);
  }

  c10::SmallVector<Pair, 4> pairs_;
};

}  // namespace porter
