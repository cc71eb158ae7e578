// Element-wise work on quantised tensors. Kernels see dense runs; what is broadcast or strided goes through scratch.
#include <cmath>
#include <cstring>

#include "operators/common/copy_rows.hpp"
#include "pineon/kernels/quantized.hpp"

namespace pineon {
namespace {

constexpr Index kMostInputs = 3;
constexpr Index kPiece = 1024;  // elements in one run that goes through scratch
constexpr Index kSlotBytes = kPiece * 4;

// Some pixels by some channels of one input, as a dense run. A step of 0 broadcasts.
class Gatherer {
 public:
  Gatherer() = default;
  Gatherer(const TensorType& type, const View& view, std::byte* slot)
      : size_(size_of(type.dtype)),
        pixel_step_(type.width() == 1 && type.rows() == 1 ? 0 : view.pixel_stride),
        channel_step_(type.channels() == 1 ? 0 : size_),
        slot_(slot) {}

  void repeat_pixels() { pixel_step_ = 0; }

  bool is_dense(Index channels) const { return channel_step_ && pixel_step_ == channels * size_; }

  const void* fetch(const std::byte* row, Index x, Index pixels, Range channels) {
    const std::byte* from = row + x * pixel_step_ + channels.begin * channel_step_;
    const Index bytes = channels.size() * size_, total = pixels * bytes;
    if ((channel_step_ || bytes == size_) && (pixel_step_ == bytes || pixels == 1)) return from;
    if (from == held_ && bytes == held_pixel_bytes_ && total <= held_bytes_) return slot_;
    held_ = from, held_pixel_bytes_ = bytes, held_bytes_ = total;
    const Index distinct = pixel_step_ ? pixels : 1;
    if (channel_step_) {
      copy_rows({from, pixel_step_}, {slot_, bytes}, distinct, bytes);
    } else {
      for (Index n = 0; n < distinct; ++n) fill(slot_ + n * bytes, from + n * pixel_step_, bytes);
    }
    repeat_bytes(slot_, distinct * bytes, total);
    return slot_;
  }

 private:
  void fill(std::byte* to, const std::byte* element, Index bytes) const {
    if (size_ == 1) {
      std::memset(to, static_cast<int>(*element), bytes);
    } else {
      std::memcpy(to, element, size_);
      repeat_bytes(to, size_, bytes);
    }
  }

  Index size_ = 0, pixel_step_ = 0, channel_step_ = 0;
  std::byte* slot_ = nullptr;
  const std::byte* held_ = nullptr;
  Index held_pixel_bytes_ = 0, held_bytes_ = 0;
};

class QuantizedMap final : public Operator {
 public:
  QuantizedMap(Signature types, const Attributes& attributes) : Operator(std::move(types)) {
    inputs_ = static_cast<Index>(signature().inputs.size());
    require(inputs_ >= 1 && inputs_ <= kMostInputs && signature().outputs.size() == 1, "quantized_map: operand count");
    for (Index n = 0; n < inputs_; ++n) {
      const TensorType& x = input(n);
      require(x.rank() <= output().rank(), "quantized_map: an input has more axes than the output");
      for (Index back = 1; back <= x.rank(); ++back) {
        const Index size = x.shape[x.rank() - back];
        require(size == 1 || size == output().shape[output().rank() - back], "quantized_map: shapes do not broadcast");
      }
      whole_[n] = x.rows() == output().rows() && x.width() == output().width();
      rows_join_ &= whole_[n] || x.rows() * x.width() == 1;
    }
    kernel_ = &configure(attributes.text("variant"), attributes);
    traits_.rows = output().rows();
    traits_.channels = output().channels();
    traits_.channel_grain = traits_.channels > 2 * kPiece ? kPiece : 0;
    traits_.strided = traits_.banded = true;
    traits_.splits_columns = output().rank() == 4 && output().rows() > 1;
    traits_.scratch_bytes = (inputs_ + 1) * kSlotBytes;
    traits_.cycles = static_cast<double>(output().elements()) * (inputs_ == 3 ? 1.5 : 0.8);
    traits_.kernels = {&kernel_->id};
  }

  Range input_rows(size_t n, Range rows) const override {
    return input(n).rows() == output().rows() ? rows : Range{0, input(n).rows()};
  }

  Range input_columns(size_t n, Range columns) const override { return input(n).width() == 1 ? Range{0, 1} : columns; }

  void run(const Tile& tile, const Call& call) const override {
    Gatherer gatherers[kMostInputs];
    for (Index n = 0; n < inputs_; ++n) {
      gatherers[n] = Gatherer(input(n), call.inputs[n], call.scratch + (n + 1) * kSlotBytes);
      if (!whole_[n] && input(n).width() == 1) gatherers[n].repeat_pixels();
    }
    const Range columns = tile.columns;
    for (Index row = tile.rows.begin; row < tile.rows.end;) {
      Index rows =
          rows_join_ && columns.size() == output().width() ? call.outputs[0].adjacent_rows({row, tile.rows.end}) : 1;
      const std::byte* starts[kMostInputs];
      for (Index n = 0; n < inputs_; ++n) {
        if (whole_[n]) rows = call.inputs[n].adjacent_rows({row, row + rows});
        starts[n] = call.inputs[n].row(whole_[n] ? row : source_row(input(n), row));
      }
      for (Index c = tile.channels.begin; c < tile.channels.end; c += kPiece)
        run_pixels(call, gatherers, starts, row, {columns.begin, (rows - 1) * output().width() + columns.end},
                   {c, std::min(c + kPiece, tile.channels.end)});
      row += rows;
    }
  }

 private:
  void run_pixels(const Call& call, Gatherer* gatherers, const std::byte* const* starts, Index row, Range pixels,
                  Range channels) const {
    const View& y = call.outputs[0];
    const Index size = size_of(output().dtype), bytes = channels.size() * size;
    Index step = kPiece / channels.size();
    if (step >= 16) step -= step % 16;  // whole vectors
    const auto is_dense = [&](const Gatherer& each) { return each.is_dense(channels.size()); };
    if (y.pixel_stride == bytes && std::all_of(gatherers, gatherers + inputs_, is_dense)) step = pixels.size();
    for (Index x = pixels.begin; x < pixels.end; x += step) {
      const Index count = std::min(step, pixels.end - x);
      const void* runs[kMostInputs];
      for (Index n = 0; n < inputs_; ++n) runs[n] = gatherers[n].fetch(starts[n], x, count, channels);
      std::byte* to = y.pixel(row, x) + channels.begin * size;
      const bool dense = y.pixel_stride == bytes || count == 1;
      kernel_->run(runs, dense ? to : call.scratch, count * channels.size(), parameters_);
      if (!dense) copy_rows({call.scratch, bytes}, {to, y.pixel_stride}, count, bytes);
    }
  }

  Index source_row(const TensorType& x, Index row) const {
    Index source = 0, stride = 1;
    for (Index back = 3; back <= x.rank(); ++back) {
      const Index size = output().shape[output().rank() - back], own = x.shape[x.rank() - back];
      if (own > 1) source += row % size * stride;
      row /= size, stride *= own;
    }
    return source;
  }

  void require_dtypes(std::initializer_list<DType> inputs, DType result) const {
    const auto has = [](DType dtype, const TensorType& type) { return dtype == type.dtype; };
    const std::vector<TensorType>& given = signature().inputs;
    require(std::equal(inputs.begin(), inputs.end(), given.begin(), given.end(), has) && output().dtype == result,
            "quantized_map: wrong dtypes for the variant");
  }

  const QuantizedMapKernel& configure(std::string variant, const Attributes& attributes) {
    DType dtype = input().dtype;
    if (variant == "quantize") {
      dtype = output().dtype;
      require_dtypes({DType::f32, DType::f32, dtype}, dtype);
    } else if (variant == "dequantize") {
      require_dtypes({dtype, DType::f32, dtype}, DType::f32);
    } else if (variant == "center") {
      require_dtypes({dtype, dtype}, DType::i16);
    } else if (variant == "lookup") {
      variant = configure_lookup(attributes);
      dtype = DType::u8;
    } else {
      require(variant == "add" || variant == "mul" || variant == "prelu", "quantized_map: unknown variant");
      require_dtypes({dtype, dtype}, dtype);
      const std::vector<Index> zeros = attributes.integers("zeros", 3), clamp = attributes.integers("clamp", 2);
      const std::vector<double> multipliers = attributes.reals("multipliers", 2);
      parameters_.range = checked_range(dtype, zeros[2], clamp[0], clamp[1]);
      for (int n = 0; n < 2; ++n) parameters_.zeros[n] = checked_zero(dtype, zeros[n]);
      if (variant == "add") {
        variant = configure_add(multipliers);
      } else {
        for (int n = 0; n < 2; ++n) parameters_.rescales[n] = rescale_for(multipliers[n]);
      }
    }
    return choose_variant<QuantizedMapKernel>(dtype, variant);
  }

  const char* configure_lookup(const Attributes& attributes) {
    require(inputs_ == 1 && size_of(input().dtype) == 1 && size_of(output().dtype) == 1, "lookup: takes bytes");
    uint8_t* table = parameters_.table;
    std::memcpy(table, attributes.elements("table", output().dtype, 256), 256);
    for (int n = 0; n < 256; ++n)
      if (table[n] != static_cast<uint8_t>(table[0] + n)) return "lookup";
    return "offset";  // as between int8 and uint8
  }

  const char* configure_add(const std::vector<double>& multipliers) {
    require(std::abs(multipliers[0]) <= 1024 && std::abs(multipliers[1]) <= 1024, "add: the scales are too far apart");
    const double largest = std::max(std::abs(multipliers[0]), std::abs(multipliers[1]));
    const bool narrow = std::ldexp(largest, kAddFractionBits) <= INT16_MAX;
    // Two products of a 9-bit difference and a 22-bit multiplier sum within 32 bits.
    parameters_.fraction_bits = narrow ? kAddFractionBits : 21 - std::ilogb(largest);
    for (int n = 0; n < 2; ++n)
      parameters_.rescales[n].multiplier = std::lround(std::ldexp(multipliers[n], parameters_.fraction_bits));
    return narrow ? "add" : "add_wide";
  }

  const QuantizedMapKernel* kernel_ = nullptr;
  QuantizedMapParameters parameters_;
  Index inputs_ = 0;
  bool whole_[kMostInputs] = {};  // the input has a pixel for each of the output's
  bool rows_join_ = true;         // adjacent rows can be taken as one
};

const Registration registration("quantized_map", construct<QuantizedMap>);

}  // namespace
}  // namespace pineon
