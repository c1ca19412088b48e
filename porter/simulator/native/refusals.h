// Asks Python whether an NPU would refuse a call, once for each kind of call.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <mutex>
#include <unordered_map>

#include "aliases.h"

namespace porter {

// Describes a call in JSON, by all that a refusal may depend on. refusals/calls.py reads it.
class CallDescription {
 public:
  CallDescription(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> values, bool captured) {
    const c10::FunctionSchema& schema = op.schema();
    text_.reserve(256);
    add("[\"", schema.name(), "\",\"", schema.overload_name(), captured ? "\",true" : "\",false");
    for (size_t index = 0; index < values.size(); ++index) {
      add(",");
      add_value(schema.arguments()[index], values[index]);
    }
    add("]");
  }

  const std::string& text() const { return text_; }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    ((text_ += parts), ...);
  }

  void add_value(const c10::Argument& argument, const c10::IValue& value) {
    const c10::Type* type = argument.real_type().get();
    if (const auto* optional = type->castRaw<c10::OptionalType>()) {
      type = optional->getElementType().get();
    }
    if (value.isTensor() || (value.isList() && !value.isIntList())) {
      add_tensors(value);
    } else if (value.isInt() && type->kind() == c10::TypeKind::ScalarTypeType) {
      add("\"", c10::toString(value.toScalarType()), "\"");
    } else {
      add("null");
    }
  }

  // Each is [dtype, rank, flags], and the flags are for host, empty and strided. A run of equal
  // tensors counts once, so that the cache stays small.
  void add_tensors(const c10::IValue& value) {
    add("[");
    size_t last = text_.size(), length = 0;
    visit_tensors(value, [&](const at::Tensor& tensor) {
      const size_t start = text_.size();
      add("[\"", c10::toString(tensor.scalar_type()), "\",", std::to_string(tensor.dim()), ",\"");
      if (!tensor.is_privateuseone()) add("h");
      if (tensor.layout() == c10::kStrided && !tensor.is_nested()) {
        if (tensor.numel() == 0) add("e");
        if (!tensor.is_contiguous()) add("s");
      }
      add("\"],");
      if (text_.compare(last, length, text_, start) == 0) return text_.resize(start);
      last = start;
      length = text_.size() - start;
    });
    if (length > 0) text_.pop_back();
    add("]");
  }

  std::string text_;
};

class Refusals {
 public:
  // Returns the text of the error, "" if the call may run, or null if nothing is known of the op.
  using Predict = const char* (*)(const char* description);
  static inline Predict predict = nullptr;

  // While one exists, this thread's ops are the simulator's own way to carry out another op.
  struct Pause {
    Pause() { ++paused_; }
    ~Pause() { --paused_; }
  };

  static bool active() { return predict && paused_ == 0; }

  // Raises if the call is refused. Returns whether anything is known of the op.
  static bool check(const CallDescription& call) {
    std::unique_lock lock(mutex_);
    auto found = answers_.find(call.text());
    if (found == answers_.end()) {
      lock.unlock();  // another thread may hold Python's lock and wait for this one
      const char* error = predict(call.text().c_str());
      lock.lock();
      found = answers_.emplace(call.text(), error ? Answer(error) : std::nullopt).first;
    }
    const Answer error = found->second;
    lock.unlock();
    TORCH_CHECK(!error || error->empty(), *error);
    return error.has_value();
  }

  static void use(Predict function) {
    std::lock_guard lock(mutex_);
    answers_.clear();
    predict = function;
  }

 private:
  using Answer = std::optional<std::string>;

  static inline thread_local int paused_ = 0;
  static inline std::mutex mutex_;
  static inline auto& answers_ = *new std::unordered_map<std::string, Answer>;
};

}  // namespace porter
