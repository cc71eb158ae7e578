// Runs a cache entry with no Python: `run_entry FOLDER < calls > outputs`.
// The calls are `Data`: a list of calls, each a list of names, types and bytes. Several streams make them at once, on
// one model, and must agree. Each output's bytes are printed once.
#include <future>
#include <iostream>
#include <iterator>

#include "pineon/cache.hpp"
#include "pineon/session.hpp"

using namespace pineon;

namespace {

constexpr int kThreads = 2, kStreams = 3;

struct Input {
  std::string name;
  Value value;
};

using Calls = std::vector<std::vector<Input>>;

Calls read_calls() {
  const Data given{{std::istreambuf_iterator<char>(std::cin), {}}, {}};
  DataReader data(given);
  const auto input = [&] {
    data.record(3);
    const std::string name(data.text());
    const TensorType type = data.fixed_type();
    return Input{name, Value::copy_of(type, data.bytes().data())};
  };
  return data.each([&] { return data.each(input); });
}

size_t port_named(const Session& session, const std::string& name) {
  const auto lock = lock_models();
  return std::ranges::find(session.ports(), session.model().name(name), &Session::Port::name) - session.ports().begin();
}

std::string outputs_of(Session& session, const Calls& calls) {
  std::string bytes;
  Host no_compiler;
  for (const std::vector<Input>& inputs : calls) {
    Session::Call call(session);
    for (const auto& [name, value] : inputs)
      require(call.give(port_named(session, name), value.type.dtype, value.type.shape, value.data), "a wrong input");
    call.run(no_compiler);
    for (size_t n = 0; n < session.outputs().size(); ++n)
      bytes.append(reinterpret_cast<const char*>(call.output(n).data), call.output(n).type.bytes());
  }
  return bytes;
}

}  // namespace

int main(int, char** arguments) {
  const CacheEntry entry = read_cache_entry(arguments[1]);
  DataReader data(entry.contents);
  data.list(), data.skip(), data.list(), data.list();
  const Data settings = data.data();
  Session first(std::make_shared<Model>(data.data(), kThreads, Limits()), settings);

  // Streams with no state share one session, as threads share a model in Python.
  const Calls calls = read_calls();
  std::vector<std::future<std::string>> streams;
  for (int n = 0; n < kStreams; ++n) {
    streams.push_back(std::async(std::launch::async, [&, n] {
      Session own(first);
      return outputs_of(n && first.cells().empty() ? first : own, calls);
    }));
  }
  const std::string bytes = streams[0].get();
  for (int n = 1; n < kStreams; ++n) require(streams[n].get() == bytes, "the streams disagree");
  std::cout << bytes;
}
