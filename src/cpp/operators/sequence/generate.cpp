// Tensors made from a few numbers: lists and runs of integers, and random fractions.
#include <cstring>

#include "base/mixing.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

// The attribute "values", or else 0, 1, 2 and so on.
class Integers final : public Operator {
 public:
  Integers(Signature signature, const Attributes& attributes) : Operator(std::move(signature)) {
    require(output().dtype == DType::i64, "integers: the output is int64");
    if (attributes.has("values")) values_ = attributes.wide_integers("values");
    require(values_.empty() || std::ssize(values_) == output().elements(), "integers: wrong output");
    traits_.cycles = output().elements();
  }

  void run(const Tile&, const Call& call) const override {
    auto* y = call.outputs[0].data<int64_t>();
    for (Index n = 0, count = output().elements(); n < count; ++n) y[n] = values_.empty() ? n : values_[n];
  }

 private:
  std::vector<int64_t> values_;
};

// Fractions in (0, 1). Each is a hash of its position and a key, so that threads need no state.
class Uniform final : public Operator {
 public:
  Uniform(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        stream_(attributes.integer("stream")),
        own_seed_(attributes.integer("own_seed", 0)),
        elements_(output().elements()) {
    require(input().dtype == DType::i64 && input().elements() == 2 && output().dtype == DType::f32,
            "uniform: it takes two int64 and gives float32");
    traits_.rows = ceil_div(elements_, kRun);
    traits_.cycles = 6.0 * elements_;
  }

  // The input is a key for the call, and another that counts only the calls, for a node with a seed of its own.
  void run(const Tile& tile, const Call& call) const override {
    const uint64_t key = mixed(mixed(call.inputs[0].data<int64_t>()[own_seed_ ? 1 : 0]) + stream_);
    for (Index run = tile.rows.begin; run < tile.rows.end; ++run) {
      const uint64_t run_key = mixed(key + run * kGoldenStep);
      float* y = call.outputs[0].data<float>() + run * kRun;
      const Index count = std::min(kRun, elements_ - run * kRun);
      Words counters = Words{0, 1, 2, 3} + uint32_t(run_key);
      for (Index n = 0; n < count; n += 4, counters += 4) {
        const Words bits = scramble(scramble(counters) ^ uint32_t(run_key >> 32));
        const Floats fractions = (__builtin_convertvector(bits >> 9, Floats) + 0.5f) * 0x1p-23f;
        n + 4 <= count ? std::memcpy(y + n, &fractions, 16) : std::memcpy(y + n, &fractions, (count - n) * 4);
      }
    }
  }

 private:
  typedef uint32_t Words __attribute__((vector_size(16)));
  typedef float Floats __attribute__((vector_size(16)));
  static constexpr Index kRun = 1024;

  // MurmurHash3's finaliser.
  static Words scramble(Words x) {
    x = (x ^ x >> 16) * 0x85EBCA6Bu;
    x = (x ^ x >> 13) * 0xC2B2AE35u;
    return x ^ x >> 16;
  }

  uint64_t stream_;
  bool own_seed_;
  Index elements_;
};

const Registration integers("integers", construct<Integers>), uniform("uniform", construct<Uniform>);

}  // namespace
}  // namespace pineon
