// The stand-in for libopapi, which has one operator: ProcessGroupHCCL pads the tensors of an
// all-gather with a direct call, which passes by the dispatcher and so by the CPU kernels.
#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "standin.h"

namespace {

using Numbers = std::vector<int64_t>;

struct Tensor {
  Numbers sizes, strides;
  size_t item;
  char* data;
};

struct Scalar {
  bool is_zero;
};

struct Padding {
  Tensor row, padded;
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

template <class Object>
int destroy(const Object* object) {
  delete object;
  return ACL_SUCCESS;
}

}  // namespace

extern "C" {

Tensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType type,
                        const int64_t* strides, int64_t offset, aclFormat, const int64_t*, uint64_t,
                        void* storage) {
  const size_t item = item_size(type);
  char* data = static_cast<char*>(storage) + offset * item;
  return new Tensor{{sizes, sizes + rank}, {strides, strides + rank}, item, data};
}

Scalar* aclCreateScalar(void* value, aclDataType type) {
  const char* bytes = static_cast<char*>(value);
  const size_t item = item_size(type);
  return new Scalar{item > 0 && std::all_of(bytes, bytes + item, [](char byte) { return !byte; })};
}

Numbers* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return new Numbers(values, values + count);
}

int aclDestroyTensor(const Tensor* tensor) { return destroy(tensor); }
int aclDestroyScalar(const Scalar* scalar) { return destroy(scalar); }
int aclDestroyIntArray(const Numbers* numbers) { return destroy(numbers); }

// Only zeros after one row, which is all that the process group asks for.
int aclnnConstantPadNdGetWorkspaceSize(const Tensor* row, const Numbers* pad, const Scalar* value,
                                       const Tensor* padded, uint64_t* workspace, Padding** plan) {
  const bool one_row = row->item > 0 && row->sizes.size() == 2 && row->sizes[0] == 1;
  const bool at_end = pad->size() == 2 && (*pad)[0] == 0 && (*pad)[1] >= 0;
  if (!one_row || !at_end || !value->is_zero) return porter_refuse("aclnnConstantPadNd");
  *workspace = 0;
  *plan = new Padding{*row, *padded};
  return ACL_SUCCESS;
}

int aclnnConstantPadNd(void*, uint64_t, Padding* plan, aclrtStream stream) {
  const std::unique_ptr<Padding> owned(plan);
  if (porter::is_capturing(stream)) return porter_refuse("aclnnConstantPadNd in a captured graph");
  const auto& [row, padded] = *plan;
  std::memset(padded.data, 0, padded.sizes[1] * row.item);
  for (int64_t i = 0; i < row.sizes[1]; ++i) {
    std::memcpy(padded.data + i * row.item, row.data + i * row.strides[1] * row.item, row.item);
  }
  return ACL_SUCCESS;
}

}  // extern "C"
