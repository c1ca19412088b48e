// Asks Python whether an NPU would refuse a call of an Ascend operator, once for each kind of call.
#include "host_run.h"

#include <optional>
#include <unordered_map>

#include "state.h"

namespace porter {
namespace {

using Answer = std::optional<std::string>;

const char* (*predict)(const char*) = nullptr;
auto& answers = *new std::unordered_map<std::string, Answer>;

Answer answer_to(const std::string& call) {
  std::unique_lock lock(state().mutex);
  if (const auto found = answers.find(call); found != answers.end()) return found->second;
  const auto ask = predict;
  lock.unlock();  // another thread may hold Python's lock and wait for this one
  const char* error = ask ? ask(call.c_str()) : nullptr;
  lock.lock();
  return answers[call] = error ? Answer(error) : std::nullopt;
}

}  // namespace

HostRun*& HostRun::current() {
  thread_local HostRun* run = nullptr;
  return run;
}

aclError OperatorCall::launch() const {
  HostRun* run = HostRun::current();
  record(name_);
  run->has_true_values = false;
  run->has_launched = true;
  const Answer error = answer_to(text_);
  run->is_documented &= error.has_value();
  run->casts_result |= error == "casts";
  if (!error || error->empty() || error == "casts") return ACL_SUCCESS;
  run->is_refused = true;
  return fail(std::stoi(*error), error->substr(error->find(' ') + 1));
}

}  // namespace porter

void porter_predict_with(const char* (*function)(const char*)) {
  std::lock_guard lock(porter::state().mutex);
  porter::answers.clear();
  porter::predict = function;
}

// For benchmarks/host_kernels.py, which runs torch_npu's kernels with nothing around them. Each
// call starts a new run on this thread, and says whether the last one has needed values.
extern "C" bool porter_run_bare() {
  struct BareRun : porter::HostRun {
    bool is_argument(const void*) const override { return false; }
  };
  static BareRun run;
  const bool has_needed_values = run.is_abandoned || run.guesses_shapes;
  porter::HostRun::current() = &(run = BareRun());
  return has_needed_values;
}
