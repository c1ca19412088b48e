// Kernels that give wrong values on purpose, to find out whether a test notices.
//
// The error is far outside any usual tolerance, and small enough that it does not grow along a
// chain of kernels. It is the same for the same call, so a result still equals itself.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/record_function.h>
#include <c10/util/hash.h>

#include <algorithm>
#include <atomic>

#include "aliases.h"
#include "operands.h"
#include "standin.h"

namespace porter {

class WrongValues {
 public:
  // wrong_values.py has the same order, and says what each means.
  enum Level { kOff, kWatched, kComputed, kAll };

  // Each note is written once after this.
  static void set(Level level) {
    [[maybe_unused]] static const auto watching = at::addGlobalCallback(
        at::RecordFunctionCallback(enter, leave).scopes({at::RecordScope::FUNCTION}));
    level_ = level;
    has_computed_ = has_read_ = false;
  }

  static bool is_on() { return level_ != kOff; }

  // Call this when the kernel has run. `aliases` is for the tensors that it has written.
  WrongValues(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments,
              c10::ArrayRef<c10::IValue> results, Aliases& aliases) {
    if (level_ == kOff || comparing_ > 0 || is_plain_copy(op, arguments, results)) return;
    computes_ = computes(op, arguments);
    for (const at::Tensor& tensor : written(op, arguments, results)) {
      const bool is_computed = computes_ && tensor.scalar_type() != c10::kBool;
      // Zeros would stay right, so they do not count.
      if (is_computed && !has_computed_ && aliases.of(tensor).to(c10::kBool).any().item<bool>()) {
        has_computed_ = true;
        write_note("computed", "", "");
      }
      if (level_ == kAll || (level_ == kComputed && is_computed)) {
        targets_.push_back(aliases.of(tensor));
      }
    }
    share_ = double(hash_of(op, arguments) % 1009) / 1009;
  }

  void apply() const {
    for (const at::Tensor& target : targets_) {
      at::Tensor values = target.alias();
      values._set_conj(false);
      if (values.is_complex()) values = at::view_as_real(values);
      values.copy_(wrong(values));
    }
  }

 private:
  at::Tensor wrong(const at::Tensor& values) const {
    if (values.scalar_type() == c10::kBool) return values.logical_not();
    const at::Tensor right = values.to(c10::kDouble), smaller = right.mul(0.4 + 0.2 * share_);
    const bool may_be_index =
        values.scalar_type() == c10::kLong || values.scalar_type() == c10::kInt;
    if (may_be_index) return smaller;  // so that it stays in range
    // A computed zero stays, so that the difference between a result and itself is still none.
    const at::Tensor sign = computes_ ? right.sign() : right.ge(0).mul(2).sub(1);
    return right.add(sign, 3 + 2 * share_).where(right.abs().lt(8), smaller);
  }

  // The other kernels make data or copy it.
  static bool computes(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
    if (is_falling_back_) return true;  // the copy of what the CPU has computed
    const std::string& name = op.schema().name();
    const bool makes_data =
        is_one_of(name, {"aten::copy_", "aten::clone", "aten::fill_", "aten::zero_"}) ||
        name.ends_with("_like") || name.starts_with("aten::new_");
    if (makes_data || draws_random_numbers(op, arguments)) return false;
    bool has_input = false;
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (op.schema().arguments()[index].is_out()) continue;
      visit_tensors(arguments[index], [&](const at::Tensor&) { has_input = true; });
    }
    return has_input;
  }

  // A test that keeps a result in a clone must find it unchanged there.
  static bool is_plain_copy(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments,
                            c10::ArrayRef<c10::IValue> results) {
    if (!is_copy(op) && op.schema().name() != "aten::clone") return false;
    const at::Tensor &from = arguments[is_copy(op) ? 1 : 0].toTensor(), &to = results[0].toTensor();
    return from.device() == to.device() && from.dtype() == to.dtype() &&
           from.strides() == to.strides();
  }

  // The device tensors that the kernel has filled. A result that is a view of an input is not one.
  static std::vector<at::Tensor> written(const c10::OperatorHandle& op,
                                         c10::ArrayRef<c10::IValue> arguments,
                                         c10::ArrayRef<c10::IValue> results) {
    std::vector<at::Tensor> given, found;
    for (size_t index = 0; index < arguments.size(); ++index) {
      visit_tensors(arguments[index], [&](const at::Tensor& tensor) {
        given.push_back(tensor);
        if (is_written(op.schema().arguments()[index])) found.push_back(tensor);
      });
    }
    for (const c10::IValue& result : results) {
      visit_tensors(result, [&](const at::Tensor& tensor) {
        const auto is_alias = [&](const at::Tensor& other) { return other.is_alias_of(tensor); };
        if (std::ranges::none_of(given, is_alias)) found.push_back(tensor);
      });
    }
    std::erase_if(found, [&](const at::Tensor& tensor) {
      const c10::ScalarType dtype = tensor.scalar_type();
      const bool is_number = c10::isFloatingType(dtype) || c10::isComplexType(dtype) ||
                             c10::isIntegralType(dtype, true);
      return !tensor.is_privateuseone() || !is_number || op.hasTag(at::Tag::inplace_view) ||
             at::has_internal_overlap(tensor) == at::MemOverlap::Yes;
    });
    return found;
  }

  // Tests also compare one operator with another, or with itself on another dtype or layout.
  static size_t hash_of(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
    size_t hash = c10::get_hash(called_, c10::toString(op.operator_name()));
    for (const c10::IValue& value : arguments) {
      visit_tensors(value, [&](const at::Tensor& tensor) {
        const int dtype = int(tensor.scalar_type());
        hash = c10::get_hash(hash, dtype, tensor.sizes().vec(), tensor.strides().vec());
      });
    }
    return hash;
  }

  static bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  }

  // Tests compare with these, also on the device, so their parts stay right.
  static bool compares(std::string_view name) {
    return is_one_of(name,
                     {"aten::isclose", "aten::allclose", "aten::equal", "aten::all", "aten::any"});
  }

  // `tolist` and `numpy` show only as their call of `resolve_conj`.
  static bool reads_values(std::string_view name) {
    return is_one_of(name, {"aten::isclose", "aten::allclose", "aten::equal", "aten::item",
                            "aten::is_nonzero", "aten::resolve_conj"});
  }

  static std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
    const std::string_view name = call.name();
    if (!name.starts_with("aten::")) return nullptr;
    if (depth_++ == 0) called_ = std::hash<std::string>()(std::string(name) + call.overload_name());
    is_falling_back_ = depth_ > 1 && (is_falling_back_ || name == "aten::_to_cpu");
    comparing_ += compares(name);
    return nullptr;
  }

  static void leave(const at::RecordFunction& call, at::ObserverContext*) {
    const std::string_view name = call.name();
    if (!name.starts_with("aten::")) return;
    comparing_ -= compares(name);
    const bool has_read = --depth_ == 0 && reads_values(name) && !std::uncaught_exceptions();
    if (has_read && level_ != kOff && !has_read_.exchange(true)) write_note("read", "", "");
  }

  static inline std::atomic<Level> level_ = kOff;
  static inline std::atomic<bool> has_computed_, has_read_;
  static inline thread_local int depth_ = 0, comparing_ = 0;
  static inline thread_local bool is_falling_back_ = false;
  static inline thread_local size_t called_ = 0;  // the outermost operator, as a hash

  std::vector<at::Tensor> targets_;
  bool computes_ = false;
  double share_ = 0;  // from 0 to 1
};

}  // namespace porter
