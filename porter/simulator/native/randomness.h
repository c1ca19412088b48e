// Random ops advance torch_npu's real generator, and draw their values from a CPU one.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/hash.h>
#include <torch_npu/csrc/aten/NPUGeneratorImpl.h>

namespace porter {

// One op's place in a generator's sequence. torch_npu's own kernel then moves the generator on.
class Draw {
 public:
  // Hold this until the generator has moved on, so that no other thread gets the same place.
  static inline auto& mutex = *new std::recursive_mutex;

  Draw(const std::optional<at::Generator>& given, c10::Device device)
      : generator_(given && given->defined()
                       ? *given
                       : at_npu::detail::getDefaultNPUGenerator(device.index())) {
    const at_npu::PhiloxNpuState state = advance(0);
    offset_ = offset_of(state);
    if (state.captured_) {
      // Each replay first writes the generator's seed and offset to these two.
      graph_seed_ = static_cast<const uint64_t*>(state.seed_.ptr->const_data_ptr());
      graph_offset_ = static_cast<const uint64_t*>(state.offset_.ptr->const_data_ptr());
    } else {
      seed_ = state.seed_.val;
    }
  }

  // For a kernel that has not run, or has left the generator where it was.
  void move_on() const {
    if (offset_of(advance(0)) == offset_) advance(kIncrement);
  }

  // For an op that is computed by several random ops. Each gets other values.
  Draw next_part() {
    ++part_;
    return *this;
  }

  uint64_t cpu_seed() const {
    return part_ + (graph_seed_ ? mix(mix(*graph_seed_) + *graph_offset_ + offset_)
                                : mix(mix(seed_) + offset_));
  }

 private:
  // What torch_npu's own random kernels ask for, whatever the size of the tensor.
  static constexpr uint64_t kIncrement = 10;

  // The CPU generator heeds only 32 bits of its seed, so every bit has to reach those.
  static uint64_t mix(uint64_t value) { return c10::twang_mix64(value); }

  static uint64_t offset_of(const at_npu::PhiloxNpuState& state) {
    return state.captured_ ? state.offset_intragraph_ : state.offset_.val;
  }

  at_npu::PhiloxNpuState advance(uint64_t increment) const {
    auto* generator = at::check_generator<at_npu::NPUGeneratorImpl>(generator_);
    std::lock_guard lock(generator->mutex_);
    return generator->philox_npu_state(increment);
  }

  at::Generator generator_;
  uint64_t seed_ = 0, offset_ = 0, part_ = 0;
  const uint64_t *graph_seed_ = nullptr, *graph_offset_ = nullptr;
};

// For an op that takes no generator: lends it the default CPU one, and leaves no trace in that.
class BorrowedDefaultGenerator {
 public:
  explicit BorrowedDefaultGenerator(uint64_t seed) { generator_.set_current_seed(seed); }
  ~BorrowedDefaultGenerator() { generator_.set_state(saved_); }

 private:
  static inline std::mutex mutex_;
  std::lock_guard<std::mutex> lock_{mutex_};
  at::Generator generator_ = at::detail::getDefaultCPUGenerator();
  at::Tensor saved_ = generator_.get_state();
};

}  // namespace porter
