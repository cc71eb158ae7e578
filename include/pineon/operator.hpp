// An operator planned for one set of shapes. It is const from then on, and runs a tile at a time.
#pragma once
#include <atomic>
#include <climits>
#include <memory>
#include <span>

#include "pineon/attributes.hpp"
#include "pineon/checks.hpp"
#include "pineon/kernel.hpp"
#include "pineon/memory.hpp"

namespace pineon {

struct Tile {
  Range rows, channels;
  Range columns;  // of the first output: all of them, unless the operator `splits_columns`
  Range parts = {};
};

// The first bad value that a run met, such as an index out of range.
struct Fault {
  std::atomic<const char*> what{nullptr};
  int64_t value = 0, limit = 0;

  void report(const char* literal, int64_t bad_value, int64_t its_limit) {
    const char* none = nullptr;
    if (what.compare_exchange_strong(none, literal)) value = bad_value, limit = its_limit;
  }
};

// Lets an operator whose work cannot be cut into tiles notice Ctrl-C.
struct Watch {
  // Told of the cycles spent since it was last asked. If it says to stop, the outputs may be left as they are.
  virtual bool should_stop(double cycles) = 0;
};

class NextWeights;

struct Call {
  std::span<const View> inputs, outputs;
  std::byte* scratch;  // this thread's, aligned to a cache line, holding anything
  Fault* fault;
  std::byte* shared = nullptr;  // what one of an operator's `passes` leaves for the next; aligned to a cache line
  Watch* watch = nullptr;       // null within a chain
  NextWeights* next_weights = nullptr;
};

struct Signature {
  std::vector<TensorType> inputs, outputs;
};

// An address in each cache line of some objects.
struct Lines {
  void add(const void* first, size_t bytes);
  template <class T>
  void add(const std::vector<T>& all) {
    add(all.data(), all.size() * sizeof(T));
  }

  std::vector<const std::byte*> addresses;
};

class Operator {
 public:
  struct Traits {
    // The work is rows by channels. For a banded operator these are the first output's; any other picks its own units.
    Index rows = 1, channels = 1;
    // Tiles begin on multiples of the grains, rows counted from 0. A channel grain of 0 keeps the channels together.
    Index row_grain = 1, channel_grain = 0;
    // If it keeps them together, threads may still share out a tile, in this many equal parts of its own choosing.
    Index parts = 0;
    // It takes any pixel stride, on every input and output. Otherwise all of them are dense.
    bool strided = false;
    // It reaches rows only through View::row and reads only `input_rows`, so its tensors may be rings.
    bool banded = false;
    // It is banded in its inputs only, so it can end a chain but not be inside one.
    bool writes_whole_output = false;
    // Output channels [a, b) are made from the same channels of the inputs.
    bool channelwise = false;
    // It honours a tile's columns and reads only `input_columns`, so its tensors may be held a strip at a time.
    bool splits_columns = false;
    Index rows_together = 1;     // it is slower over bands that are not a multiple of this
    Index columns_together = 1;  // it computes whole groups of this many, counted from 0
    Index scratch_bytes = 0;
    Index scratch_input_rows = 0;    // after those bytes: room for rows of the first input, at its real pixel stride
    Index spare_scratch_bytes = 0;   // of those bytes: what seldom or, in a chain, never takes room in the cache
    Index shared_bytes = 0;          // for one of `passes`
    Index weight_bytes = 0;          // read again by every tile of rows
    const Entry* weights = nullptr;  // which the plan may fetch while the steps before multiply
    int most_threads = INT_MAX;      // that would not slow each other down
    double cycles = 0;       // a rough estimate for one core, data in cache; it decides how many threads share the work
    double tile_cycles = 0;  // what each further tile of rows adds to that
    int64_t multiply_adds = 0;
    std::vector<const Kernel*> kernels;
  };

  explicit Operator(Signature signature) : signature_(std::move(signature)) {}
  virtual ~Operator() = default;

  const Signature& signature() const { return signature_; }
  const TensorType& input(size_t n = 0) const { return signature_.inputs.at(n); }
  const TensorType& output(size_t n = 0) const { return signature_.outputs.at(n); }
  const Traits& traits() const { return traits_; }

  // All of its work.
  Tile whole() const {
    const Index width = signature_.outputs.empty() ? 1 : output().width();
    return {{0, traits_.rows}, {0, traits_.channels}, {0, width}, {0, traits_.parts}};
  }

  // The rows of an input that some output rows need. Neither end may fall as `rows` moves down.
  virtual Range input_rows(size_t n, Range /*rows*/) const { return {0, input(n).rows()}; }

  virtual Range input_columns(size_t /*n*/, Range columns) const { return columns; }

  // The same, or all of them for an operator that does not split its columns.
  Range columns_read(size_t n, Range columns) const {
    return traits_.splits_columns ? input_columns(n, columns) : Range{0, input(n).width()};
  }

  virtual void list_weights(std::vector<const Entry*>& all) const {
    if (traits_.weights) all.push_back(traits_.weights);
  }

  // What `run` reads of the operator itself. A network's tensors push that out of the cache, and a run would meet its
  // misses one after another, so the plan reads it all at once beforehand.
  virtual void list_state(Lines& lines) const;

  // Throws std::logic_error unless all that a tile reads and writes lies where the operator may reach.
  virtual void check(const Tile& tile) const;

  // Never allocates or throws. The bytes that it writes do not depend on how the work was cut into tiles.
  virtual void run(const Tile& tile, const Call& call) const = 0;

  // A quicker way for this many threads to make the same bytes from whole tensors, if there is one: operators on the
  // same operands, each finished before the next begins. They must not outlive this one.
  virtual std::vector<std::shared_ptr<const Operator>> passes(int /*threads*/) const { return {}; }

  // For an operator that packs weights: the same layer at other sizes, over the same packed weights. Null if those
  // would need another packing. Of `attributes` it reads only what follows the sizes.
  virtual std::unique_ptr<Operator> resized(const Signature&, const Attributes& /*attributes*/) const { return {}; }

 protected:
  Traits traits_;

 private:
  Signature signature_;
};

// An operator that has packed its weights. Most can give them back, so that nothing else has to keep them.
class Packer {
 public:
  enum class Recall { none, rounded, exact };

  virtual const SharedEntry& packed() const = 0;
  virtual Recall recall() const { return Recall::none; }

  // Of "weights", or another array that it packed with them: a row for each output channel. Throws if it cannot tell.
  virtual TensorType unpacked_type(std::string_view array) const = 0;

  // Writes one row of such an array. An `exact` operator neither allocates nor throws.
  virtual void unpack(std::string_view /*array*/, Index /*channel*/, std::byte* /*row*/) const {}

 protected:
  ~Packer() = default;
};

using OperatorFactory = std::unique_ptr<Operator> (*)(Signature, const Attributes&);

// Throws std::invalid_argument for an unknown name, or for shapes and attributes that do not agree, and
// std::bad_alloc for a tensor too large to address.
std::shared_ptr<const Operator> make_operator(std::string_view name, Signature signature, const Attributes& attributes);

// For a factory that hands on to another.
OperatorFactory factory_named(std::string_view name);

// At namespace scope: `const Registration registration("softmax", construct<Softmax>);`
struct Registration {
  Registration(const char* name, OperatorFactory factory);
};

template <class Op>
std::unique_ptr<Operator> construct(Signature signature, const Attributes& attributes) {
  return std::make_unique<Op>(std::move(signature), attributes);
}

}  // namespace pineon
