// A compiled model: every program that has been made for it so far. It has no state; a `Session` runs it.
#pragma once
#include <mutex>

#include "pineon/program.hpp"

namespace pineon {

// A tensor's name, as a number. No name is used twice in a model, even in its branches and loops.
using Name = uint32_t;

// A tensor of a run. It lies in its block, or else in the caller's memory.
struct Value {
  static Value copy_of(const TensorType& type, const void* data);
  static Value copy_of(const StoredArray& array) { return copy_of(array.type, array.elements->data()); }

  // Of a tensor of integers or booleans.
  int64_t integer(Index n) const;

  TensorType type;
  std::byte* data = nullptr;
  std::shared_ptr<Bytes> block;
  bool is_set = false;
};

class Model;
struct Variant;

// A stretch of a graph that is compiled in one piece.
struct Part {
  std::vector<std::shared_ptr<Variant>> variants;  // the latest first
};

// One of a part's programs, for the sizes that pass its guards, and what follows it.
struct Variant {
  struct Input {
    Name name;
    TensorType type;                   // a size of -1 is a symbol
    bool is_counted;                   // each of its elements is a symbol too
    std::optional<std::string> bytes;  // the value that the program takes for granted
  };

  struct Output {
    Name name;
    Name extends;  // the input whose bytes it begins with, if any
    bool is_input = false, is_trimmed = false;
  };

  // An output that fills only part of its array: another says how much of `axis`.
  struct Trim {
    size_t output, counter, axis;
  };

  struct Body {
    std::vector<Name> inputs, outputs;
    size_t part;
  };

  // An If has a condition and two bodies. A Loop has a count, a condition, what it carries, and one body.
  struct Control {
    std::string name;
    std::vector<Name> inputs, outputs;
    std::vector<std::pair<Name, Value>> constants;
    std::vector<Body> bodies;
    std::vector<TensorType> scanned;  // a turn's types, for a loop that has none
  };

  Variant(Data data, Model& model);

  Data data;
  Data note;  // for the compiler, which is handed it back when a part that follows is needed
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Trim> trims;
  std::vector<std::pair<Name, Name>> carries;  // the outputs that a sliding window keeps, and the inputs they become
  std::vector<Control> controls;               // they run after the program
  bool has_rest;                               // and then does the last of the parts
  std::vector<Part> parts;
  std::optional<Program> program;
};

// The first part of one form of the graph, such as that for a growing cache. The key tells the compiler which.
struct Root {
  std::string key;
  bool slides = false;
  bool is_declined = false;  // the compiler found this form not worth having
  Part part;
};

struct Limits {
  Usage usage{1e18, 1e18, 1e18, 1e18};
  int64_t turns = INT64_MAX;  // of all the loops of one run
};

class Model {
 public:
  static constexpr Name kAbsent = 0, kRandomKeys = 1;

  Model(int threads, const Limits& limits);

  // What `data` gave, in this build and on this CPU. Throws std::invalid_argument if it is malformed.
  Model(const Data& data, int threads, const Limits& limits);

  Data data() const;

  int threads() const { return threads_; }
  const Limits& limits() const { return limits_; }
  uint64_t count_call() { return calls_++; }

  // For the rest, hold the lock.
  Name name(std::string_view text);
  const std::string& text(Name name) const { return texts_[name]; }
  size_t names() const { return texts_.size(); }

  // Adds it if it is new. Only the first few that slide are added, and the others are null.
  std::shared_ptr<Root> root(std::string_view key, bool slides = false);

 private:
  Part read_part(DataReader& data);

  const int threads_;
  const Limits limits_;
  std::atomic<uint64_t> calls_{0};
  std::vector<std::string> texts_;
  std::map<std::string, Name, std::less<>> names_;
  std::vector<std::shared_ptr<Root>> roots_;
};

// Guards every model's programs and every session's state. It is never held while steps run or the host is called.
// There is one for the process, so that `fork` can wait for it.
std::unique_lock<std::mutex> lock_models();

}  // namespace pineon
