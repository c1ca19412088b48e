// Graph capture and replay.
//
// A captured kernel has to run, because only that tells the shapes of its results. What it wrote
// is put back when the capture ends.
#include <atomic>
#include <cstring>
#include <utility>

#include "state.h"

namespace porter {
namespace {

std::atomic<int> captures = 0;
thread_local aclmdlRICaptureMode thread_mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

bool is_this_thread(const Graph& graph) { return pthread_equal(graph.thread, pthread_self()); }

aclError find_graph(aclmdlRI handle, std::shared_ptr<Graph>* graph) {
  const auto found = state().graphs.find(static_cast<Graph*>(handle));
  if (found == state().graphs.end()) return fail(ACL_ERROR_RT_PARAM_INVALID, "No such graph.");
  *graph = found->second;
  return ACL_SUCCESS;
}

void restore(Graph& graph) {
  for (auto saved = graph.overwritten.rbegin(); saved != graph.overwritten.rend(); ++saved) {
    const auto& [address, bytes] = *saved;
    if (find_allocation(address, bytes.size())) std::memcpy(address, bytes.data(), bytes.size());
  }
  graph.overwritten.clear();
  graph.overwritten_ranges.clear();
}

// Takes every stream out of the capture. Returns whether the origin had waited for all of them.
bool disband(Graph& graph) {
  Progress joined = std::exchange(graph.origin, nullptr)->progress;
  bool all_joined = true;
  for (Stream* stream : state().streams) {
    if (stream->capture.get() != &graph) continue;
    all_joined &= stream->progress[stream] == joined[stream];
    stream->progress.clear();
    stream->capture.reset();
  }
  --captures;
  return all_joined;
}

}  // namespace

uint32_t graph_of_this_thread() {
  if (!any_capture()) return 0;
  for (const auto& [graph, _] : state().graphs) {
    if (graph->origin && is_this_thread(*graph)) return graph->id;
  }
  return 0;
}

aclError check_may_block(const char* call) {
  if (!any_capture() || thread_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) return ACL_SUCCESS;
  for (const auto& [graph, _] : state().graphs) {
    if (!graph->origin || graph->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) continue;
    const bool global = graph->mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL &&
                        thread_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
    if (global || is_this_thread(*graph)) {
      return fail(ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT,
                  std::string(call) + " is not permitted while a stream is capturing.");
    }
  }
  return ACL_SUCCESS;
}

void append(Stream& stream, Task task) {
  stream.capture->tasks.push_back(std::move(task));
  ++stream.progress[&stream];
}

void restore_later(Graph& graph, void* address, std::string bytes) {
  // Memory that is new in this capture keeps its values: a backward graph, captured next, would
  // otherwise run on indices that are garbage.
  const Allocation* allocation = find_allocation(address, bytes.size());
  if (allocation && allocation->device >= 0 && allocation->born_in_graph == graph.id) return;
  if (graph.overwritten_ranges.emplace(address, bytes.size()).second) {
    graph.overwritten.emplace_back(address, std::move(bytes));
  }
}

bool any_capture() { return captures > 0; }

bool is_capturing(aclrtStream handle) {
  Lock lock;
  Stream* stream;
  return find_stream(handle, &stream) == ACL_SUCCESS && stream->capture;
}

void add_to_graph(aclrtStream stream, Task task) {
  Lock lock;
  append(*static_cast<Stream*>(stream), std::move(task));
}

void restore_after_capture(aclrtStream stream, void* address, std::string bytes) {
  Lock lock;
  restore_later(*static_cast<Stream*>(stream)->capture, address, std::move(bytes));
}

}  // namespace porter

using namespace porter;

aclError aclmdlRICaptureBegin(aclrtStream handle, aclmdlRICaptureMode mode) {
  Lock lock;
  static uint32_t count = 0;
  Stream* stream;
  PORTER_TRY(find_stream(handle, &stream));
  if (stream->capture)
    return fail(ACL_ERROR_RT_STREAM_CAPTURED, "The stream is already capturing.");
  stream->capture = std::make_shared<Graph>(Graph{++count, stream, mode, pthread_self()});
  state().graphs[stream->capture.get()] = stream->capture;
  ++captures;
  return ACL_SUCCESS;
}

aclError aclmdlRICaptureGetInfo(aclrtStream handle, aclmdlRICaptureStatus* status,
                                aclmdlRI* graph) {
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_stream(handle, &stream));
  *status = stream->capture ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  if (graph) *graph = stream->capture.get();
  return ACL_SUCCESS;
}

aclError aclmdlRICaptureEnd(aclrtStream handle, aclmdlRI* result) {
  std::shared_ptr<Graph> graph;  // outlives the lock, since freeing a task's tensors may call in
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_stream(handle, &stream));
  graph = stream->capture;
  if (!graph) return fail(ACL_ERROR_RT_STREAM_NOT_CAPTURED, "The stream is not capturing.");
  if (graph->origin != stream) {
    return fail(ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED, "The capture began on another stream.");
  }
  restore(*graph);
  if (!disband(*graph)) {
    state().graphs.erase(graph.get());
    return fail(ACL_ERROR_RT_STREAM_UNJOINED, "The capturing stream has unjoined work.");
  }
  *result = graph.get();
  return ACL_SUCCESS;
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return ACL_SUCCESS;
}

aclError aclmdlRIGetId(aclmdlRI handle, uint32_t* id) {
  Lock lock;
  std::shared_ptr<Graph> graph;
  PORTER_TRY(find_graph(handle, &graph));
  *id = graph->id;
  return ACL_SUCCESS;
}

aclError aclmdlRIExecuteAsync(aclmdlRI graph_handle, aclrtStream stream_handle) {
  std::shared_ptr<Graph> graph;
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_graph(graph_handle, &graph));
  PORTER_TRY(find_stream(stream_handle, &stream));
  if (graph->origin) return fail(ACL_ERROR_RT_MODEL_CAPTURED, "The graph is still being captured.");
  if (stream->capture)
    return fail(ACL_ERROR_RT_STREAM_CAPTURED, "A capture cannot replay a graph.");
  lock.unlock();
  try {
    // The order of capture is one of the orders that the streams' events allow.
    for (const Task& task : graph->tasks) task(stream);
  } catch (const std::exception& error) {
    return fail(ACL_ERROR_RT_MODEL_EXECUTE, error.what());
  }
  return ACL_SUCCESS;
}

aclError aclmdlRIDestroy(aclmdlRI handle) {
  std::shared_ptr<Graph> graph;
  std::vector<Task> tasks;
  Lock lock;
  PORTER_TRY(find_graph(handle, &graph));
  tasks.swap(graph->tasks);  // an event may keep the graph itself
  state().graphs.erase(graph.get());
  return ACL_SUCCESS;
}
