// Finds two ops on different streams that use the same memory with no wait between them.
//
// Kernels run at once here, so a missing wait never changes a value. Instead, each storage keeps
// its latest uses, and the runtime knows which of them a stream or the host has waited for.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <map>
#include <mutex>
#include <utility>

#include "operands.h"
#include "standin.h"

namespace porter {

using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

// The bytes of one tensor that an op reads or writes.
struct Access {
  Access(const at::Tensor& tensor, const c10::OperatorHandle& op, bool writes)
      : begin(start(tensor)),
        end(begin + span(tensor)),
        dense(tensor.is_non_overlapping_and_dense()),
        writes(writes),
        op(op.schema().name().c_str()) {}
  Access(const char* begin, size_t size, const char* op)
      : begin(begin), end(begin + size), dense(true), writes(false), op(op) {}

  bool holds(const char* byte) const { return dense && begin <= byte && byte < end; }
  bool covers(const Access& other) const {
    return (begin == other.begin && end == other.end) ||
           (holds(other.begin) && holds(other.end - 1));
  }
  // Tensors with gaps, such as two columns, can lie across each other and share nothing.
  bool surely_meets(const Access& other) const {
    return begin == other.begin || end == other.end || holds(other.begin) || holds(other.end - 1) ||
           other.holds(begin) || other.holds(end - 1);
  }

  // Some releases of torch_npu fill a generator's seed and offset on the stream of a capture, and
  // again on that of each replay. A test cannot put a wait between the two.
  bool may_set_generator() const {
    return end - begin == sizeof(int64_t) && std::string_view(op) == "aten::fill_";
  }

  const char *begin, *end;
  bool dense, writes;
  bool is_new = false;  // the op made the tensor
  const char* op;
  Launch launch = {};  // the host's has no stream
};

struct Use {
  WeakStorage storage;
  Access access;
};
using Uses = c10::SmallVector<Use, 4>;

inline void add_use(Uses& uses, const c10::OperatorHandle& op, const at::Tensor& tensor,
                    bool writes, bool is_new = false) {
  if (!tensor.has_storage() || span(tensor) == 0) return;
  uses.push_back({tensor.storage().getWeakStorageImpl(), {tensor, op, writes}});
  uses.back().access.is_new = is_new;
}

// Views, and ops such as `zeros_like`, look only at the shape of their argument.
inline bool touches_data(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  const auto& results = op.schema().returns();
  const bool is_view = !results.empty() && results[0].alias_info() && !is_written(results[0]);
  return !is_view && !name.ends_with("_like") && !name.starts_with("aten::new_");
}

class Races {
 public:
  static inline bool active = false;

  // Remembers an op's uses. If one races with an earlier use, it returns the error instead.
  // `spoiled` is the error to give when what the op writes is read.
  static std::string launch(const Uses& uses, const Launch& launch,
                            const std::string& spoiled = "") {
    std::lock_guard lock(mutex_);
    for (const auto& [weak, untimed] : uses) {
      const auto storage = weak.lock();
      Access access = untimed;
      access.launch = launch;
      if (!storage) {
        use_pool(access);
        continue;
      }
      Block& block = block_of(storage);
      if (std::string race = race_with(block, access); !race.empty()) return race;
      if (launch.stream) remember(block, access);
      block.spoiled = spoiled;
      if (access.writes && (access.is_new || !launch.graph)) block.awaits_replay = launch.graph;
    }
    return "";
  }

  struct Found : std::runtime_error {
    using runtime_error::runtime_error;
  };

  static void raise_if_any(const std::string& race) {
    if (!race.empty()) throw Found(race);
  }

  // For `.item()`, which torch_npu does through the runtime. Returns the error, or "".
  static std::string read_by_host(const void* address, size_t size) {
    std::lock_guard lock(mutex_);
    auto found = blocks_.upper_bound(address);
    if (found == blocks_.begin()) return "";
    const auto storage = (--found)->second.storage.lock();
    if (!storage || storage->data() != found->first) return "";
    const char* begin = static_cast<const char*>(address);
    if (begin >= static_cast<const char*>(found->first) + storage->nbytes()) return "";
    return race_with(found->second, {begin, size, "item"});
  }

  // Whether a stream may still be writing to the storage, as far as the host knows.
  static bool is_pending(const c10::Storage& storage) {
    std::lock_guard lock(mutex_);
    const auto found = blocks_.find(storage.data());
    return found != blocks_.end() &&
           std::ranges::any_of(found->second.accesses, [](const Access& access) {
             return access.writes && !has_waited(nullptr, access.launch);
           });
  }

 private:
  struct Block {
    WeakStorage storage;
    c10::SmallVector<Access, 2> accesses;
    std::string spoiled;
    bool awaits_replay = false;  // a capture made it, so on hardware it holds no values yet
  };

  // More uses of one storage are forgotten, so that a loop over its rows takes linear time.
  static constexpr size_t kMostAccesses = 32;

  static constexpr char kHowToRun[] = " Set PORTER_SIM_RACES=off to run it anyway.";

  // A replay uses memory of its pool that no tensor has any more. Graphs may share a pool, and
  // upstream tests that they spoil each other's values if they run at once. Here they never do.
  static void use_pool(const Access& access) {
    static auto& last_writes = *new std::map<const char*, Launch>;
    if (!access.writes) return;
    const Launch last = std::exchange(last_writes[access.begin], access.launch);
    if (last.stream && last.stream != access.launch.stream &&
        !has_waited(access.launch.stream, last)) {
      write_note("inexact", "graphs that share memory and run at once", "assertNotEqual|!=");
    }
  }

  static Block& block_of(const c10::intrusive_ptr<c10::StorageImpl>& storage) {
    if (blocks_.size() >= sweep_at_) {
      std::erase_if(blocks_, [](const auto& entry) { return entry.second.storage.expired(); });
      sweep_at_ = 2 * blocks_.size() + 1024;
    }
    auto found = blocks_.lower_bound(storage->data());
    if (found == blocks_.end() || found->first != storage->data()) {
      found = blocks_.emplace_hint(found, storage->data(), Block{WeakStorage(storage), {}});
    } else if (found->second.storage._unsafe_get_target() != storage.get()) {
      found->second = {WeakStorage(storage), {}};  // the allocator has used the address again
    } else {
      return found->second;
    }
    // Blocks that started inside this one are gone, and would hide it from `read_by_host`.
    const void* end = static_cast<const char*>(storage->data()) + storage->nbytes();
    while (std::next(found) != blocks_.end() && std::next(found)->first < end) {
      blocks_.erase(std::next(found));
    }
    return found->second;
  }

  static std::string race_with(Block& block, const Access& access) {
    if (!block.spoiled.empty() && !access.writes) return std::exchange(block.spoiled, "");
    if (block.awaits_replay && !access.writes && !access.launch.graph) {
      block.awaits_replay = false;
      return c10::str(
          "Found by porter's simulator: ", access.op, " reads a result of a graph that ",
          "has not been replayed, which holds no values on an NPU. Call replay() first.",
          kHowToRun);
    }
    for (const Access& earlier : block.accesses) {
      // Captured ops do not run before the replay, so they can race only with each other.
      if (earlier.launch.stream == access.launch.stream ||
          earlier.launch.graph != access.launch.graph || !(earlier.writes || access.writes) ||
          !earlier.surely_meets(access) || has_waited(access.launch.stream, earlier.launch)) {
        continue;
      }
      if (earlier.may_set_generator() && access.may_set_generator()) continue;
      const std::string message = describe(earlier, access);
      block.accesses.clear();  // one error for one missing wait
      return message;
    }
    return "";
  }

  static void remember(Block& block, const Access& access) {
    auto& accesses = block.accesses;
    const auto is_replaced = [&](const Access& earlier) {
      return earlier.launch.graph == access.launch.graph && access.covers(earlier) &&
             (access.writes || (!earlier.writes && earlier.launch.stream == access.launch.stream));
    };
    accesses.erase(std::remove_if(accesses.begin(), accesses.end(), is_replaced), accesses.end());
    if (accesses.size() == kMostAccesses) accesses.erase(accesses.begin());
    accesses.push_back(access);
  }

  static std::string place(const Launch& launch) {
    if (!launch.stream) return "the host";
    return c10::str("stream ", launch.stream, " of npu:", launch.device);
  }

  static std::string describe(const Access& earlier, const Access& later) {
    return c10::str(
        "Race between streams, found by porter's simulator: ", later.op, " on ",
        place(later.launch), later.writes ? " writes" : " reads", " memory that ", earlier.op,
        " on ", place(earlier.launch), " may still be ", earlier.writes ? "writing" : "reading",
        ". Between the two, ",
        later.launch.stream ? "call wait_stream or wait_event" : "synchronize that stream", ".",
        kHowToRun);
  }

  static inline std::mutex mutex_;
  static inline auto& blocks_ = *new std::map<const void*, Block>;  // by the storage's address
  static inline size_t sweep_at_ = 0;
};

// The host's tensor of a `non_blocking` copy from a device. It and its later views carry a spare
// dispatch key until the copy has been waited for, so that the CPU's ops on them are seen.
struct PendingOnHost : c10::TensorImpl {
  static constexpr c10::DispatchKey kKey = c10::DispatchKey::TESTING_ONLY_GenericWrapper;

  static void mark(const at::Tensor& tensor) { keys_of(tensor) = tensor.key_set().add(kKey); }

  static void kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                     torch::jit::Stack* stack) {
    const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
    Uses uses;
    bool on_device = false;
    for (size_t index = 0; index < arguments.size(); ++index) {
      visit_tensors(arguments[index], [&](const at::Tensor& tensor) {
        on_device |= tensor.is_privateuseone();
        if (!tensor.key_set().has(kKey)) return;
        if (!Races::is_pending(tensor.storage())) {
          keys_of(tensor) = tensor.key_set().remove(kKey);
        } else if (reads_on_host(op)) {
          add_use(uses, op, tensor, is_written(op.schema().arguments()[index]));
        }
      });
    }
    // A copy to or from a device is done by a stream.
    if (!(on_device && is_copy(op))) Races::raise_if_any(Races::launch(uses, {}));
    op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kKey), stack);
  }

 private:
  static c10::DispatchKeySet& keys_of(const at::Tensor& tensor) {
    return tensor.unsafeGetTensorImpl()->*(&PendingOnHost::key_set_);
  }

  // An op that is made of other ops is judged by those. `tolist` and `numpy` call `resolve_conj`.
  static bool reads_on_host(const c10::OperatorHandle& op) {
    const std::string& name = op.schema().name();
    if (is_copy(op) || name == "aten::resolve_conj") return true;
    return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) && touches_data(op) &&
           !op.hasTag(at::Tag::inplace_view) && name != "aten::is_set_to";
  }
};

}  // namespace porter
