#include "pineon/model.hpp"

#include <pthread.h>

#include <cstring>
#include <set>

namespace pineon {
namespace {

constexpr Index kMostSlidingRoots = 16, kMostOtherRoots = 18;

std::mutex models_mutex;
const int fork_handlers =
    pthread_atfork([] { models_mutex.lock(); }, [] { models_mutex.unlock(); }, [] { models_mutex.unlock(); });

template <class T>
int64_t element(const std::byte* data, Index n) {
  return reinterpret_cast<const T*>(data)[n];
}

std::vector<Name> read_names(DataReader& data, Model& model) {
  return data.each([&] { return model.name(data.text()); });
}

Variant::Input read_input(DataReader& data, Model& model) {
  data.record(4);
  Variant::Input input{model.name(data.text()),
                       {data.type(), data.each([&] { return Index(data.integer(-1, PTRDIFF_MAX)); })},
                       data.integer() != 0,
                       {}};
  if (!data.takes_none()) input.bytes = data.bytes();
  return input;
}

Variant::Control read_control(DataReader& data, Model& model, size_t& parts) {
  data.record(6);
  Variant::Control control{std::string(data.text()), read_names(data, model), read_names(data, model), {}, {}, {}};
  control.constants = data.each([&] {
    data.record(2);
    return std::pair<Name, Value>{model.name(data.text()), Value::copy_of(data.array())};
  });
  control.bodies = data.each([&] {
    data.record(2);
    return Variant::Body{read_names(data, model), read_names(data, model), parts++};
  });
  control.scanned = data.each([&] { return data.fixed_type(); });

  const size_t inputs = control.inputs.size(), outputs = control.outputs.size();
  const auto is_branch = [&](const Variant::Body& body) { return body.outputs.size() == outputs; };
  const auto is_turn = [&](const Variant::Body& body) {
    return body.inputs.size() == inputs && body.outputs.size() == 1 + outputs;
  };
  require(control.bodies.size() == 2 ? inputs == 1 && std::ranges::all_of(control.bodies, is_branch)
                                     : control.bodies.size() == 1 && inputs >= 2 &&
                                           outputs == inputs - 2 + control.scanned.size() && is_turn(control.bodies[0]),
          "a branch or a loop does not agree with its body");
  return control;
}

void write_part(const Part& part, int threads, DataWriter& data) {
  data.list(part.variants.size());
  for (const std::shared_ptr<Variant>& variant : part.variants) {
    variant->program->write_schedule(data.list(3).data(variant->data), threads);
    data.list(variant->parts.size());
    for (const Part& later : variant->parts) write_part(later, threads, data);
  }
}

}  // namespace

std::unique_lock<std::mutex> lock_models() { return std::unique_lock(models_mutex); }

Value Value::copy_of(const TensorType& type, const void* data) {
  const auto block = std::make_shared<Bytes>(type.bytes());
  if (block->size()) std::memcpy(block->data(), data, block->size());
  return {type, block->data(), block, true};
}

int64_t Value::integer(Index n) const {
  const bool is_signed = type.dtype == DType::i8 || type.dtype == DType::i16 || type.dtype == DType::i32;
  switch (size_of(type.dtype)) {
    case 1:
      return is_signed ? element<int8_t>(data, n) : element<uint8_t>(data, n);
    case 2:
      return is_signed ? element<int16_t>(data, n) : element<uint16_t>(data, n);
    case 4:
      return is_signed ? element<int32_t>(data, n) : element<uint32_t>(data, n);
    default:
      return element<int64_t>(data, n);
  }
}

Variant::Variant(Data given, Model& model) : data(std::move(given)) {
  DataReader reader(data);
  reader.record(8);
  note = reader.data();
  inputs = reader.each([&] { return read_input(reader, model); });
  outputs = reader.each([&] {
    reader.record(2);
    return Output{model.name(reader.text()), model.name(reader.text())};
  });
  std::set<Name> read, written;
  for (const Input& input : inputs) read.insert(input.name);
  for (Output& output : outputs) {
    require(written.insert(output.name).second, "a program has two outputs of one name");
    output.is_input = read.contains(output.name);
  }
  trims = reader.each([&] {
    reader.record(3);
    const auto output = [&] { return size_t(reader.integer(0, std::ssize(outputs) - 1)); };
    return Trim{output(), output(), size_t(reader.integer(0, INT32_MAX))};
  });
  for (const Trim& trim : trims) outputs[trim.output].is_trimmed = true;
  carries = reader.each([&] {
    reader.record(2);
    return std::pair<Name, Name>{model.name(reader.text()), model.name(reader.text())};
  });
  size_t bodies = 0;
  controls = reader.each([&] { return read_control(reader, model, bodies); });
  has_rest = reader.integer();
  parts.resize(bodies + has_rest);
  program.emplace(reader, inputs.size());
  require(program->outputs() == outputs.size(), "a program's outputs are not those that it names");
}

Model::Model(int threads, const Limits& limits) : threads_(threads), limits_(limits) {
  using namespace std::string_view_literals;
  name(""), name("\0keys"sv);
}

Model::Model(const Data& data, int threads, const Limits& limits) : Model(threads, limits) {
  DataReader reader(data);
  roots_ = reader.each([&] {
    reader.record(4);
    return std::make_shared<Root>(
        Root{std::string(reader.bytes()), reader.integer() != 0, reader.integer() != 0, read_part(reader)});
  });
}

Part Model::read_part(DataReader& data) {
  const DataReader::Nesting nesting(data);
  return {data.each([&] {
    data.record(3);
    const auto variant = std::make_shared<Variant>(data.data(), *this);
    variant->program->read_schedule(data, threads_);
    data.record(variant->parts.size());
    for (Part& later : variant->parts) later = read_part(data);
    return variant;
  })};
}

Data Model::data() const {
  const auto lock = lock_models();
  DataWriter data;
  data.list(roots_.size());
  for (const std::shared_ptr<Root>& root : roots_)
    write_part(root->part, threads_, data.list(4).bytes(root->key).integer(root->slides).integer(root->is_declined));
  return data.finish();
}

Name Model::name(std::string_view text) {
  if (const auto known = names_.find(text); known != names_.end()) return known->second;
  texts_.emplace_back(text);
  return names_.emplace(text, texts_.size() - 1).first->second;
}

std::shared_ptr<Root> Model::root(std::string_view key, bool slides) {
  if (const auto known = std::ranges::find(roots_, key, &Root::key); known != roots_.end()) return *known;
  const Index alike = std::ranges::count(roots_, slides, &Root::slides);
  if (slides && alike >= kMostSlidingRoots) return nullptr;
  const auto is_unused = [](const std::shared_ptr<Root>& root) { return !root->slides && root.use_count() == 1; };
  if (const auto oldest = std::ranges::find_if(roots_, is_unused);
      !slides && alike >= kMostOtherRoots && oldest != roots_.end())
    roots_.erase(oldest);
  return roots_.emplace_back(std::make_shared<Root>(Root{std::string(key), slides, false, {}}));
}

}  // namespace pineon
