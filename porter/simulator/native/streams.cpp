// Streams, events and host callbacks.
#include <thread>

#include "state.h"

namespace porter {
namespace {

struct Event {
  bool recorded = false;
  Clock::time_point done_at;
  // Recorded in a capture, it only orders that capture's streams.
  std::shared_ptr<Graph> capture;
  Progress progress;
  Launches waited;

  bool in_capture() const { return capture && capture->origin; }
};

auto& events = *new std::set<Event*>;

auto& waited_by_host = *new Launches;
uint64_t last_launch = 0, last_sleep = 0;
// In `Launches`, it stands for the sleeps of all streams.
constexpr Stream* kSleeps = nullptr;

void join(Launches& known, const Launches& other) {
  for (const auto& [stream, number] : other) known[stream] = std::max(known[stream], number);
}

Stream* new_stream(int device) {
  static int count = 0;
  return *state().streams.insert(new Stream{device, count++}).first;
}

aclError find_event(aclrtEvent handle, Event** event) {
  *event = static_cast<Event*>(handle);
  return events.count(*event) ? ACL_SUCCESS : fail(ACL_ERROR_RT_PARAM_INVALID, "No such event.");
}

// For calls that ask how far work has got, which has no answer during a capture.
aclError find_running(aclrtStream handle, Stream** stream) {
  PORTER_TRY(find_stream(handle, stream));
  if (!(*stream)->capture) return ACL_SUCCESS;
  return fail(ACL_ERROR_RT_STREAM_CAPTURED, "Not permitted while the stream is capturing.");
}

aclError find_running(aclrtEvent handle, Event** event) {
  PORTER_TRY(find_event(handle, event));
  if (!(*event)->in_capture()) return ACL_SUCCESS;
  return fail(ACL_ERROR_RT_EVENT_CAPTURED, "Not permitted on an event of a capturing stream.");
}

aclError wait_until(Lock& lock, Clock::time_point time) {
  lock.unlock();
  std::this_thread::sleep_until(time);
  return ACL_SUCCESS;
}

aclError check_fault(const Stream& stream) {
  return stream.has_fault ? fail(ACL_ERROR_RT_AICORE_EXCEPTION, "A kernel failed.") : ACL_SUCCESS;
}

aclError check_fault(const Event&) { return ACL_SUCCESS; }

template <class StreamOrEvent>
aclError wait_for(void* handle, const char* call = __builtin_FUNCTION()) {
  Lock lock(call);
  StreamOrEvent* work;
  PORTER_TRY(find_running(handle, &work));
  PORTER_TRY(check_fault(*work));
  join(waited_by_host, work->waited);
  return wait_until(lock, work->done_at);
}

template <class StreamOrEvent, class Status>
aclError query(void* handle, Status* status, Status pending, Status complete) {
  Lock lock;
  StreamOrEvent* work;
  PORTER_TRY(find_running(handle, &work));
  *status = Clock::now() < work->done_at ? pending : complete;
  if (*status == complete) join(waited_by_host, work->waited);
  return ACL_SUCCESS;
}

// Does the task now or, if the stream is capturing, on each replay.
aclError launch(aclrtStream handle, const Task& task) {
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_stream(handle, &stream));
  if (stream->capture) {
    append(*stream, task);
  } else {
    lock.unlock();
    task(stream);
  }
  return ACL_SUCCESS;
}

aclError check_stream(aclrtStream handle) {
  Lock lock;
  Stream* stream;
  return find_stream(handle, &stream);
}

}  // namespace

aclError find_stream(aclrtStream handle, Stream** stream) {
  *stream = static_cast<Stream*>(handle);
  if (state().streams.count(*stream)) return ACL_SUCCESS;
  if (handle) return fail(ACL_ERROR_RT_STREAM_CONTEXT, "No such stream.");
  int device;
  PORTER_TRY(current_device(&device));
  Stream*& default_stream = devices()[device].default_stream;
  if (!default_stream) default_stream = new_stream(device);
  *stream = default_stream;
  return ACL_SUCCESS;
}

Launch count_launch(aclrtStream handle, bool is_copy) {
  Lock lock;
  auto* stream = static_cast<Stream*>(handle);
  stream->waited[stream] = ++last_launch;
  const bool is_brief = !is_copy && stream->waited[kSleeps] <= waited_by_host[kSleeps];
  return {stream, stream->device, stream->capture ? stream->capture->id : 0, last_launch, is_brief};
}

bool has_waited(aclrtStream handle, const Launch& launch) {
  Lock lock;
  // A test that sleeps to set up an order relies on the kernels before that being over in time.
  if (launch.is_brief && launch.number < last_sleep) return true;
  auto* other = static_cast<Stream*>(launch.stream);
  return launch.number <= waited_by_host[other] ||
         (handle && launch.number <= static_cast<Stream*>(handle)->waited[other]);
}

void wait_for_stream(aclrtStream handle, aclrtStream other_handle) {
  Lock lock;
  Stream &stream = *static_cast<Stream*>(handle), &other = *static_cast<Stream*>(other_handle);
  stream.done_at = std::max(stream.done_at, other.done_at);
  join(stream.waited, other.waited);
}

}  // namespace porter

using namespace porter;

aclError porter_sleep(aclrtStream handle, int64_t cycles) {
  return launch(handle, [cycles](aclrtStream running) {
    Lock lock;
    Stream& stream = *static_cast<Stream*>(running);
    stream.done_at = std::max(stream.done_at, Clock::now()) + std::chrono::nanoseconds(cycles);
    stream.waited[kSleeps] = last_sleep = ++last_launch;
  });
}

aclError porter_fail_later(aclrtStream handle) {
  return launch(handle, [](aclrtStream running) {
    Lock lock;
    static_cast<Stream*>(running)->has_fault = true;
  });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  Lock lock;
  int device;
  PORTER_TRY(current_device(&device));
  *stream = new_stream(device);
  return ACL_SUCCESS;
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtDestroyStream(aclrtStream handle) {
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_running(handle, &stream));
  if (!handle) return fail(ACL_ERROR_RT_PARAM_INVALID, "The default stream cannot be destroyed.");
  state().streams.erase(stream);
  delete stream;
  return ACL_SUCCESS;
}

aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtDestroyStream(stream); }

aclError aclrtStreamGetId(aclrtStream handle, int32_t* id) {
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_stream(handle, &stream));
  *id = stream->id;
  return ACL_SUCCESS;
}

// Settings of Ascend's own kernels, which never run here.
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t) { return check_stream(stream); }
aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t) { return check_stream(stream); }
aclError aclrtSetStreamAttribute(aclrtStream stream, aclrtStreamAttr, aclrtStreamAttrValue*) {
  return check_stream(stream);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return query<Stream>(stream, status, ACL_STREAM_STATUS_NOT_READY, ACL_STREAM_STATUS_COMPLETE);
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return wait_for<Stream>(stream); }

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return aclrtSynchronizeStream(stream);
}

aclError aclrtSynchronizeDevice() {
  Lock lock;
  int device;
  PORTER_TRY(current_device(&device));
  Clock::time_point last;
  for (Stream* stream : state().streams) {
    if (stream->device != device) continue;
    PORTER_TRY(find_running(stream, &stream));
    PORTER_TRY(check_fault(*stream));
    last = std::max(last, stream->done_at);
    join(waited_by_host, stream->waited);
  }
  return wait_until(lock, last);
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t) { return aclrtSynchronizeDevice(); }

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) {
  if (flag & ACL_EVENT_EXTERNAL) return porter_refuse("external events");
  Lock lock;
  *event = *events.insert(new Event).first;
  return ACL_SUCCESS;
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return aclrtCreateEventWithFlag(event, flag);
}

aclError aclrtDestroyEvent(aclrtEvent handle) {
  Lock lock;
  Event* event;
  PORTER_TRY(find_event(handle, &event));
  events.erase(event);
  delete event;
  return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event_handle, aclrtStream stream_handle) {
  Lock lock;
  Event* event;
  Stream* stream;
  PORTER_TRY(find_event(event_handle, &event));
  PORTER_TRY(find_stream(stream_handle, &stream));
  *event = {true, std::max(Clock::now(), stream->done_at), stream->capture, stream->progress,
            stream->waited};
  return ACL_SUCCESS;
}

aclError aclrtResetEvent(aclrtEvent handle, aclrtStream) {
  Lock lock;
  Event* event;
  PORTER_TRY(find_event(handle, &event));
  *event = {};
  return ACL_SUCCESS;
}

aclError aclrtStreamWaitEvent(aclrtStream stream_handle, aclrtEvent event_handle) {
  Lock lock;
  Event* event;
  Stream* stream;
  PORTER_TRY(find_event(event_handle, &event));
  PORTER_TRY(find_stream(stream_handle, &stream));
  join(stream->waited, event->waited);
  if (!event->in_capture()) {
    if (stream->capture && event->recorded) {
      return fail(ACL_ERROR_RT_CAPTURE_DEPENDENCY, "A capture cannot wait for uncaptured work.");
    }
    stream->done_at = std::max(stream->done_at, event->done_at);
    return ACL_SUCCESS;
  }
  if (stream->capture && stream->capture != event->capture) {
    return fail(ACL_ERROR_RT_CAPTURE_DEPENDENCY, "A capture cannot wait for another capture.");
  }
  stream->capture = event->capture;
  for (const auto& [other, tasks] : event->progress) {
    stream->progress[other] = std::max(stream->progress[other], tasks);
  }
  return ACL_SUCCESS;
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return query<Event>(event, status, ACL_EVENT_RECORDED_STATUS_NOT_READY,
                      ACL_EVENT_RECORDED_STATUS_COMPLETE);
}

aclError aclrtSynchronizeEvent(aclrtEvent event) { return wait_for<Event>(event); }

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent first, aclrtEvent second) {
  Lock lock;
  Event *start, *end;
  PORTER_TRY(find_running(first, &start));
  PORTER_TRY(find_running(second, &end));
  if (!start->recorded || !end->recorded || start->capture || end->capture) {
    return fail(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "An event has no time.");
  }
  *milliseconds = std::chrono::duration<float, std::milli>(end->done_at - start->done_at).count();
  return ACL_SUCCESS;
}

aclError aclrtEventGetTimestamp(aclrtEvent handle, uint64_t* microseconds) {
  Lock lock;
  Event* event;
  PORTER_TRY(find_running(handle, &event));
  *microseconds = event->done_at.time_since_epoch() / std::chrono::microseconds(1);
  return ACL_SUCCESS;
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc function, void* argument) {
  return launch(stream, [=](aclrtStream) { function(argument); });
}

// A callback runs on the thread that launches it, so the thread that subscribes never gets one.
aclError aclrtLaunchCallback(aclrtCallback function, void* argument, aclrtCallbackBlockType,
                             aclrtStream stream) {
  return aclrtLaunchHostFunc(stream, function, argument);
}

aclError aclrtSubscribeReport(uint64_t, aclrtStream stream) { return check_stream(stream); }
aclError aclrtUnSubscribeReport(uint64_t, aclrtStream stream) { return check_stream(stream); }

aclError aclrtProcessReport(int32_t timeout) {
  std::this_thread::sleep_for(std::chrono::milliseconds(timeout > 0 ? timeout : 100));
  return fail(ACL_ERROR_RT_REPORT_TIMEOUT, "No callback arrived.");
}
