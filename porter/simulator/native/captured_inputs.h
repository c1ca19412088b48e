// The inputs of the graph that is being captured, which its own results may overwrite.
//
// An input that is freed during a capture gives its memory to a later result. On an NPU it keeps its
// values until the replay, and inductor's graph trees rely on that. Here a captured kernel runs.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "aliases.h"
#include "standin.h"

namespace porter {

class CapturedInputs {
 public:
  using Contents = std::vector<std::pair<char*, std::string>>;

  // Call this for each captured op, with what its arguments held before it ran.
  static void watch(const Launch& launch, const Contents& arguments,
                    const std::vector<at::Tensor>& results) {
    static auto& mutex = *new std::mutex;
    static auto& latest = *new std::map<int, CapturedInputs>;  // by device
    std::lock_guard lock(mutex);
    CapturedInputs& capture = latest[launch.device];
    if (capture.graph_ != launch.graph) capture = CapturedInputs(launch.graph);
    for (const auto& [address, bytes] : arguments) {
      if (!capture.is_result(address)) capture.inputs_.try_emplace(address, bytes);
    }
    for (const at::Tensor& result : results) {
      const auto is_argument = [&](const auto& each) { return each.first == start(result); };
      if (!result.is_privateuseone() || std::ranges::any_of(arguments, is_argument)) continue;
      if (span(result) > 0) capture.add_result(start(result), span(result), launch.stream);
    }
  }

  explicit CapturedInputs(uint32_t graph = 0) : graph_(graph) {}

 private:
  bool is_result(char* address) const {
    auto next = results_.upper_bound(address);
    return next != results_.begin() && address < (--next)->second;
  }

  void add_result(char* begin, size_t size, aclrtStream stream) {
    results_[begin] = begin + size;
    std::erase_if(inputs_, [&](const auto& input) {
      const auto& [address, bytes] = input;
      const bool is_overwritten = address < begin + size && begin < address + bytes.size();
      if (is_overwritten) restore_after_capture(stream, address, bytes);
      return is_overwritten;
    });
  }

  uint32_t graph_;
  std::map<char*, std::string> inputs_;
  std::map<char*, char*> results_;  // where each begins and ends
};

}  // namespace porter
