// The stand-in for libopapi. Its operators compute nothing, and only show their operands.
//
// No header declares them, so build.py writes a function for each, which calls `porter_plan`.
#include <algorithm>
#include <cstdarg>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "host_run.h"
#include "standin.h"

namespace {

using porter::HostRun;
using Numbers = std::vector<int64_t>;

struct Operand;
// The tensors and lists that this thread has described, and has not yet given to an operator.
thread_local std::vector<const Operand*> waiting;

struct Tensor {
  Numbers sizes;
  int64_t last_stride;
  aclDataType dtype;
  int64_t offset;
  char* storage;

  // Kernels pass such a tensor, with any dtype, for an absent operand or for `:` in an index.
  bool may_hold_a_place() const { return sizes == Numbers{0}; }
};

// A tensor, or a list of them.
struct Operand {
  explicit Operand(std::vector<Tensor> given) : tensors(std::move(given)) {
    waiting.push_back(this);
  }
  ~Operand() { stop_waiting(this); }

  static bool stop_waiting(const void* operand) {
    const auto found = std::find(waiting.rbegin(), waiting.rend(), operand);
    if (found == waiting.rend()) return false;
    waiting.erase(std::next(found).base());
    return true;
  }

  std::vector<Tensor> tensors;
};

// 0 for the types that no collective pads.
size_t item_size(aclDataType type) {
  switch (type) {
    case ACL_INT8: case ACL_UINT8: case ACL_BOOL: return 1;
    case ACL_FLOAT16: case ACL_BF16: case ACL_INT16: case ACL_UINT16: return 2;
    case ACL_FLOAT: case ACL_INT32: case ACL_UINT32: return 4;
    case ACL_DOUBLE: case ACL_INT64: case ACL_UINT64: case ACL_COMPLEX64: return 8;
    default: return 0;
  }
}

// Handles for the operands whose contents matter to nobody, and for a scalar that is zero.
char anything, zero;

struct Padding {
  Tensor row, padded;
};

// Pointers and integers are passed in order, apart from floats. The tensors are found among them
// by their addresses, so no prototype is needed.
template <class Next>
int plan(const char* name, const Next& next_word) {
  if (!HostRun::current()) return porter_refuse(name);
  constexpr int kMostWords = 48;
  porter::OperatorCall call(name);
  const bool has_work = std::ranges::any_of(waiting, [](const Operand* operand) {
    return !std::ranges::all_of(operand->tensors, &Tensor::may_hold_a_place);
  });
  for (int position = 0; position < kMostWords && !waiting.empty(); ++position) {
    const void* word = next_word();
    if (!Operand::stop_waiting(word)) continue;
    for (const Tensor& tensor : static_cast<const Operand*>(word)->tensors) {
      if (has_work && tensor.may_hold_a_place()) continue;
      call.add(position, tensor.dtype, tensor.sizes.size());
    }
  }
  waiting.clear();  // a kernel that raised an error has left the others
  return call.launch();
}

}  // namespace

extern "C" {

int porter_plan(const char* name, const void* first, va_list others) {
  bool is_first = true;
  return plan(name, [&] {
    return std::exchange(is_first, false) ? first : va_arg(others, const void*);
  });
}

Operand* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype,
                         const int64_t* strides, int64_t offset, aclFormat, const int64_t*,
                         uint64_t, void* storage) {
  const int64_t last_stride = rank > 0 && strides ? strides[rank - 1] : 1;
  return new Operand(
      {{{sizes, sizes + rank}, last_stride, dtype, offset, static_cast<char*>(storage)}});
}

// The list owns its tensors.
Operand* aclCreateTensorList(const Operand* const* members, uint64_t count) {
  std::vector<Tensor> tensors;
  for (uint64_t index = count; index-- > 0;) {
    const Tensor* member = members[index] ? &members[index]->tensors[0] : nullptr;
    if (member && !member->may_hold_a_place()) tensors.push_back(*member);
    delete members[index];
  }
  return new Operand(std::move(tensors));
}

void* aclCreateScalar(void* value, aclDataType type) {
  const char* bytes = static_cast<char*>(value);
  const size_t item = item_size(type);
  return item > 0 && std::count(bytes, bytes + item, 0) == item ? &zero : &anything;
}

Numbers* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return new Numbers(values, values + count);
}

void* aclCreateBoolArray(const bool*, uint64_t) { return &anything; }
void* aclCreateFloatArray(const float*, uint64_t) { return &anything; }
void* aclCreateScalarList(const void*, uint64_t) { return &anything; }

int aclDestroyTensor(const Operand* tensor) { return delete tensor, ACL_SUCCESS; }
int aclDestroyTensorList(const Operand* list) { return delete list, ACL_SUCCESS; }
int aclDestroyIntArray(const Numbers* numbers) { return delete numbers, ACL_SUCCESS; }
int aclDestroyScalar(const void*) { return ACL_SUCCESS; }
int aclDestroyBoolArray(const void*) { return ACL_SUCCESS; }
int aclDestroyFloatArray(const void*) { return ACL_SUCCESS; }
int aclDestroyScalarList(const void*) { return ACL_SUCCESS; }

// An operator such as `nonzero` sets the shape of its result. Here that stays the largest possible.
int aclGetViewShape(const Operand* tensor, int64_t** sizes, uint64_t* rank) {
  if (HostRun* run = HostRun::current()) run->guesses_shapes = true;
  const Numbers& largest = tensor->tensors[0].sizes;
  *rank = largest.size();
  std::ranges::copy(largest, *sizes = new int64_t[*rank]);
  return ACL_SUCCESS;
}

// CANN also declines some pairs of formats, and torch_npu then casts with its older operator. If
// this call were missing, torch_npu would blame the chip.
int aclnnNpuFormatCastCalculateSizeAndFormat() { return ACL_ERROR_FEATURE_UNSUPPORTED; }

// ProcessGroupHCCL pads the tensors of an all-gather with a direct call, outside any kernel. Only
// zeros after one row are written, which is all that it asks for.
int aclnnConstantPadNdGetWorkspaceSize(const Operand* input, const Numbers* pad, const void* value,
                                       const Operand* output, uint64_t*, Padding** padding) {
  const Tensor& row = input->tensors[0];
  const bool one_row = item_size(row.dtype) > 0 && row.sizes.size() == 2 && row.sizes[0] == 1;
  const bool at_end = pad->size() == 2 && (*pad)[0] == 0 && (*pad)[1] >= 0;
  if (!HostRun::current() && one_row && at_end && value == &zero) {
    *padding = new Padding{row, output->tensors[0]};
    return ACL_SUCCESS;
  }
  const void* const words[] = {input, pad, value, output};
  size_t position = 0;
  return plan("aclnnConstantPadNd", [&] { return position < 4 ? words[position++] : nullptr; });
}

int aclnnConstantPadNd(void*, uint64_t, Padding* padding, aclrtStream stream) {
  if (!padding) return ACL_SUCCESS;
  const std::unique_ptr<Padding> owned(padding);
  if (porter::is_capturing(stream)) return porter_refuse("aclnnConstantPadNd in a captured graph");
  const auto& [row, padded] = *padding;
  const size_t item = item_size(row.dtype);
  char* target = padded.storage + padded.offset * item;
  std::memset(target, 0, padded.sizes[1] * item);
  for (int64_t i = 0; i < row.sizes[1]; ++i) {
    std::memcpy(target + i * item, row.storage + (row.offset + i * row.last_stride) * item, item);
  }
  return ACL_SUCCESS;
}

}  // extern "C"
