#include "operators/language/block_matrix.hpp"

#include <cstring>

#include "operators/common/matrix.hpp"
#include "operators/common/read_index.hpp"

namespace pineon {

BlockMatrix::BlockMatrix(const Signature& types, const Attributes& attributes)
    : Operator(types),
      panels_{&choose_variant<BlockKernel>(DType::f32, attributes.text("encoding"))},
      weights_(attributes.array("weights").type),
      is_signed_(attributes.integer("signed", 0)) {
  const Index bytes = stored_bytes(panels_.kernel->format), block = attributes.integer("block", 0);
  require(weights_.dtype == DType::u8 && weights_.rank() == 2 && weights_.shape[0] > 0 && weights_.shape[1] > 0 &&
              is_addressable(weights_) && weights_.shape[1] % bytes == 0,
          "block_matrix: the weights are not rows of whole blocks");
  panels_.outputs = weights_.shape[0], panels_.runs = weights_.shape[1] / bytes, runs_a_scale_ = block / kBlockDepth;
  const Grid grid = panels_.kernel->format.grid;
  require(grid == Grid::single || grid == Grid::single_and_zero
              ? block > 0 && block % kBlockDepth == 0 && panels_.runs % runs_a_scale_ == 0
              : block == 0,
          "block_matrix: the scales do not fit the depth");
  describe();
  packed_ = attributes.packed(panels_.kernel->id.variant,
                              exact_product(ceil_div(panels_.outputs, kPanelChannels), panels_.panel_bytes()),
                              [&](std::byte* to) { pack(attributes, to); });
  panels_.first = packed_->data();
}

BlockMatrix::BlockMatrix(const BlockMatrix& other, const Signature& types)
    : Operator(types),
      panels_(other.panels_),
      weights_(other.weights_),
      is_signed_(other.is_signed_),
      runs_a_scale_(other.runs_a_scale_),
      packed_(other.packed_) {
  describe();
}

std::unique_ptr<Operator> BlockMatrix::resized(const Signature& types, const Attributes&) const {
  return std::make_unique<BlockMatrix>(*this, types);
}

void BlockMatrix::describe() {
  require(signature().inputs.size() == 1 && signature().outputs.size() == 1 &&
              (input().dtype == DType::i32 || input().dtype == DType::i64) && output().dtype == DType::f32 &&
              output().elements() == exact_product(input().elements(), panels_.blocks() * kBlockDepth),
          "block_matrix: the types do not agree");
  staged_ = {traits_, panels_.kernel->format.blocks() * panels_.kernel->format.staged_bytes()};
  traits_.rows = input().elements();
  traits_.cycles = 5.0 * output().elements();
  traits_.kernels = {&panels_.kernel->id};
}

void BlockMatrix::pack(const Attributes& attributes, std::byte* to) const {
  const BlockFormat format = panels_.kernel->format;
  const Index bytes = stored_bytes(format), grids = has_scales_apart() ? panels_.runs / runs_a_scale_ : 0;
  const auto beside = [&](const char* name, DType dtype, bool is_there) {
    return static_cast<const std::byte*>(is_there ? attributes.elements(name, dtype, panels_.outputs * grids)
                                                  : nullptr);
  };
  const std::byte* scales = beside("scales", DType::f32, has_scales_apart());
  const std::byte* zeros = beside("zeros", DType::u8, format.grid == Grid::single_and_zero);
  Matrix matrix(attributes, 1);
  BlockRun run;
  for (Index channel = 0; channel < panels_.outputs; ++channel) {
    const std::byte* stored = matrix.rows({channel, channel + 1});
    std::byte* panel = to + channel / kPanelChannels * panels_.panel_bytes();
    for (Index n = 0; n < panels_.runs; ++n) {
      run.clear(format);
      read_stored(format, stored + n * bytes, run);
      if (is_signed_) run.flip_signs(format);
      if (scales) std::memcpy(run.scale, scales + 4 * (channel * grids + n / runs_a_scale_), 4);
      if (zeros) std::memcpy(run.factors, zeros + channel * grids + n / runs_a_scale_, 1);
      write_packed(format, run, channel % kPanelChannels, panel + n * format.run_bytes());
    }
  }
}

TensorType BlockMatrix::unpacked_type(std::string_view array) const {
  require(array == "weights" || (array == "scales" && has_scales_apart()), "this layer cannot give that back");
  return array == "weights" ? weights_ : TensorType{DType::f32, {panels_.outputs, panels_.runs / runs_a_scale_}};
}

void BlockMatrix::unpack(std::string_view array, Index channel, std::byte* row) const {
  const BlockFormat format = panels_.kernel->format;
  const std::byte* panel = panels_.of({channel, channel + 1}).data();
  const bool gives_scales = array == "scales";
  BlockRun run;
  for (Index n = 0; n < panels_.runs; n += gives_scales ? runs_a_scale_ : 1) {
    run.clear(format);
    read_packed(format, panel + n * format.run_bytes(), channel % kPanelChannels, run);
    if (gives_scales) {
      std::memcpy(row + 4 * n / runs_a_scale_, run.scale, 4);
    } else {
      std::byte* stored = row + n * stored_bytes(format);
      std::memset(stored, 0, stored_bytes(format));
      if (is_signed_) run.flip_signs(format);
      write_stored(format, run, stored);
    }
  }
}

void BlockMatrix::widen_row(Index channel, std::byte* staged, float* to) const {
  const BlockFormat format = panels_.kernel->format;
  const Index lane = channel % kPanelChannels, words_a_scale = kBlockWords / format.scales();
  for (Index n = 0; n < panels_.runs; ++n) {
    panels_.kernel->stage(panels_.of({channel, channel + 1}).data() + n * format.run_bytes(), 1, staged);
    for (Index block = 0; block < format.blocks(); ++block) {
      const auto* floats = reinterpret_cast<const float*>(staged + block * format.staged_bytes()) + lane;
      const auto* steps = reinterpret_cast<const int8_t*>(floats + format.staged_floats());
      const float minimum = format.has_minimums() ? floats[2 * kPanelChannels] : 0;
      for (Index word = 0; word < kBlockWords; ++word, steps += 4 * kPanelChannels) {
        const float scale = floats[word < words_a_scale ? 0 : 2 * kPanelChannels];
        for (int k = 0; k < 4; ++k) *to++ = steps[k] * scale + minimum;
      }
    }
  }
}

void BlockMatrix::run(const Tile& tile, const Call& call) const {
  for (Index n = tile.rows.begin; n < tile.rows.end; ++n) {
    const Index channel = read_index(call.inputs[0].data(), input().dtype, n, panels_.outputs, *call.fault);
    if (channel < 0) return;
    widen_row(channel, staged_.in(call), call.outputs[0].data<float>() + n * panels_.blocks() * kBlockDepth);
  }
}

namespace {
const Registration registration("block_matrix", construct<BlockMatrix>);
}

}  // namespace pineon
