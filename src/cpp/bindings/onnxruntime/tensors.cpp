#include "bindings/onnxruntime/tensors.hpp"

#include "pineon/checks.hpp"

namespace pineon::ort {
namespace {

constexpr int kOnnxTensor = 1;
constexpr int kOnnxElementTypes[] = {1, 10, 11, 3, 2, 5, 4, 6, 12, 7, 13, 9};  // in the order of DType

int element_type(DType dtype) { return kOnnxElementTypes[int(dtype)]; }

TensorType checked_type(const int64_t* sizes, size_t rank, int element) {
  const int* known = std::ranges::find(kOnnxElementTypes, element);
  if (known == std::end(kOnnxElementTypes))
    refuse("pineon has no tensors of ONNX's element type " + std::to_string(element), Code::not_implemented);
  if (rank && !sizes) refuse("a tensor's shape is a null pointer");
  TensorType type{DType(known - kOnnxElementTypes), {}};
  for (int64_t size : std::span(sizes, rank)) {
    if (size < 0 || size > PTRDIFF_MAX) refuse("a tensor cannot have the size " + std::to_string(size));
    type.shape.push_back(size);
  }
  if (!is_addressable(type)) refuse("a tensor of " + described(type) + " is too large");
  return type;
}

TypeInfo* new_type_info(const Tensor& tensor) { return new TypeInfo{tensor.type.dtype, tensor.type.shape, {}}; }

void add_values(Functions& f) {
  f.add("CreateTensorAsOrtValue",
        [](Allocator& allocator, const int64_t* sizes, size_t rank, int element, Tensor*& out) {
          TensorType type = checked_type(sizes, rank, element);
          std::shared_ptr<void> owner(allocated(allocator, type.bytes()),
                                      [&allocator](void* block) { allocator.free(&allocator, block); });
          out = new Tensor{std::move(type), owner.get(), std::move(owner)};
        });
  f.add("CreateTensorWithDataAsOrtValue",
        [](const MemoryInfo&, void* data, size_t bytes, const int64_t* sizes, size_t rank, int element, Tensor*& out) {
          TensorType type = checked_type(sizes, rank, element);
          if (const size_t given = data ? bytes : 0; given < size_t(type.bytes()))
            refuse("a tensor of " + described(type) + " needs " + std::to_string(type.bytes()) + " bytes, and has " +
                   std::to_string(given));
          out = new Tensor{std::move(type), data, nullptr};
        });
  for (const char* name : {"IsTensor", "HasValue"}) f.add(name, [](const Tensor&, int& out) { out = true; });
  f.add("GetValueType", [](const Tensor&, int& out) { out = kOnnxTensor; });
  for (const char* name : {"GetTensorData", "GetTensorMutableData"})
    f.add(name, [](const Tensor& tensor, void*& out) { out = tensor.data; });
  f.add("GetTensorSizeInBytes", [](const Tensor& tensor, size_t& out) { out = tensor.type.bytes(); });
  f.add("GetTensorMemoryInfo", [](const Tensor&, const MemoryInfo*& out) { out = &kUsualMemory; });
  for (const char* name : {"GetTypeInfo", "GetTensorTypeAndShape"})
    f.add(name, [](const Tensor& tensor, TypeInfo*& out) { out = new_type_info(tensor); });
  f.add_release<Tensor>("ReleaseValue");
}

void add_types(Functions& f) {
  f.add("GetOnnxTypeFromTypeInfo", [](const TypeInfo&, int& out) { out = kOnnxTensor; });
  f.add("CastTypeInfoToTensorInfo", [](const TypeInfo& info, const TypeInfo*& out) { out = &info; });
  f.add("GetTensorElementType", [](const TypeInfo& info, int& out) { out = element_type(info.dtype); });
  f.add("GetDimensionsCount", [](const TypeInfo& info, size_t& out) { out = info.shape.size(); });
  f.add("GetDimensions", [](const TypeInfo& info, int64_t* sizes, size_t room) {
    std::copy_n(info.shape.begin(), std::min(room, info.shape.size()), sizes);
  });
  f.add("GetSymbolicDimensions", [](const TypeInfo& info, const char** names, size_t room) {
    for (size_t n = 0; n < std::min(room, info.shape.size()); ++n)
      names[n] = n < info.size_names.size() ? info.size_names[n].c_str() : "";
  });
  f.add("GetTensorShapeElementCount", [](const TypeInfo& info, size_t& out) {
    out = std::ranges::count(info.shape, -1) ? SIZE_MAX : exact_product(info.shape);
  });
  for (const char* name : {"ReleaseTypeInfo", "ReleaseTensorTypeAndShapeInfo"}) f.add_release<TypeInfo>(name);
}

}  // namespace

std::string described(const TensorType& type) {
  std::string sizes;
  for (Index size : type.shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return name_of(type.dtype) + (" [" + sizes + "]");
}

void add_tensors(Functions& functions) { add_values(functions), add_types(functions); }

}  // namespace pineon::ort
