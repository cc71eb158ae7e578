// What a model's file says of itself. sherpa-onnx reads its models' sizes and kinds from the custom entries.
#include "bindings/onnxruntime/session.hpp"

namespace pineon::ort {
namespace {

template <std::string Metadata::* kField>
void add_field(Functions& f, const char* name) {
  f.add(name, [](const Metadata& metadata, Allocator& allocator, char*& out) {
    out = allocated_text(allocator, metadata.*kField);
  });
}

void list_keys(const Metadata& metadata, Allocator& allocator, char**& keys, int64_t& count) {
  keys = nullptr, count = 0;
  if (metadata.custom.empty()) return;
  char** list = static_cast<char**>(allocated(allocator, metadata.custom.size() * sizeof(char*)));
  size_t made = 0;
  try {
    for (const auto& [key, value] : metadata.custom) list[made] = allocated_text(allocator, key), ++made;
  } catch (const Status&) {
    while (made) allocator.free(&allocator, list[--made]);
    allocator.free(&allocator, list);
    throw;
  }
  keys = list, count = made;
}

}  // namespace

void add_metadata(Functions& f) {
  f.add("SessionGetModelMetadata",
        [](const OpenModel& model, Metadata*& out) { out = new Metadata(model.metadata()); });
  add_field<&Metadata::producer>(f, "ModelMetadataGetProducerName");
  add_field<&Metadata::graph_name>(f, "ModelMetadataGetGraphName");
  add_field<&Metadata::graph_description>(f, "ModelMetadataGetGraphDescription");
  add_field<&Metadata::domain>(f, "ModelMetadataGetDomain");
  add_field<&Metadata::description>(f, "ModelMetadataGetDescription");
  f.add("ModelMetadataGetVersion", [](const Metadata& metadata, int64_t& out) { out = metadata.version; });
  f.add("ModelMetadataLookupCustomMetadataMap",
        [](const Metadata& metadata, Allocator& allocator, const char& key, char*& out) {
          const auto found = metadata.custom.find(&key);
          out = found == metadata.custom.end() ? nullptr : allocated_text(allocator, found->second);
        });
  f.add("ModelMetadataGetCustomMetadataMapKeys", [](const Metadata& metadata, Allocator& allocator, char**& keys,
                                                    int64_t& count) { list_keys(metadata, allocator, keys, count); });
  f.add_release<Metadata>("ReleaseModelMetadata");
}

}  // namespace pineon::ort
