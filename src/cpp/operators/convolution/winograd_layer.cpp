#include "operators/convolution/winograd_layer.hpp"

#include "cpu/prefetcher.hpp"
#include "operators/convolution/unmixing.hpp"

namespace pineon {
namespace {

void transform_weights(const ConvolutionShape& shape, const Filter& filter, const WinogradBlocking& b,
                       std::byte* panel) {
  const Index depth = shape.input_channels, height = b.transform->points_down, tap = 0;
  const auto* bias = static_cast<const float*>(filter.bias);
  std::vector<float> across(b.chunk * 3 * depth), both(b.chunk * depth), biases(b.chunk);
  const auto mix = [depth](const float (&amounts)[3], const float* from, float* to) {
    for (Index k = 0; k < depth; ++k)
      to[k] = amounts[0] * from[k] + amounts[1] * from[depth + k] + amounts[2] * from[2 * depth + k];
  };
  for (Index first = 0; first < shape.output_channels; first += b.chunk) {
    const Index count = std::min(b.chunk, shape.output_channels - first);
    const float* weights = static_cast<const float*>(filter.weights) + first * filter.channel_stride;
    for (Index position = 0; position < b.positions; ++position) {
      const WinogradPoint &down = b.transform->row_points[position % height],
                          &along = b.transform->column_points[position / height];
      if (down.repeats || along.repeats) continue;
      if (position % height == 0)
        for (Index row = 0; row < 3 * count; ++row) mix(along.weights, weights + row * 3 * depth, &across[row * depth]);
      for (Index o = 0; o < count; ++o) mix(down.weights, &across[o * 3 * depth], &both[o * depth]);
      for (Index o = 0; bias && o < count; ++o) biases[o] = bias[first + o] * down.bias * along.bias;
      const Filter transformed{both.data(), DType::f32, depth, 1, {&tap, 1}, depth, biases.data()};
      for (Index o = 0; o < count; o += b.gemm->tile_channels, panel += b.panel_bytes)
        b.gemm->pack(transformed, {o, std::min<Index>(o + b.gemm->tile_channels, count)}, panel);
    }
  }
}

std::vector<double> unmixing_of(const WinogradPoint* points, Index count) {
  std::vector<double> mixes;
  for (const WinogradPoint& point : std::span(points, count))
    mixes.insert(mixes.end(), point.weights, point.weights + 3);
  return unmixing(mixes, 3);
}

// The part of a rectangle that lies in an image, less its first pixel if that is a row's.
void fetch_pixels(const View& view, Index image, Index height, Index width, Index pixel_bytes, Range rows,
                  Range columns) {
  const Range inside{std::max<Index>(columns.begin, 1), std::min(columns.end, width)};
  if (view.ring_rows || inside.empty() || view.pixel_stride > 2 * pixel_bytes) return;
  const Index bytes = (inside.size() - 1) * view.pixel_stride + pixel_bytes;
  for (Index y = std::max<Index>(rows.begin, 0); y < std::min(rows.end, height); ++y)
    Prefetcher(view.pixel(image * height + y, inside.begin), bytes, 1).step();
}

}  // namespace

WinogradLayer::WinogradLayer(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes,
                             const WinogradBlocking& blocking)
    : shape(shape),
      blocking(blocking),
      height(blocking.transform->tile_height),
      width(blocking.transform->tile_width),
      epilogue(signature, attributes, Epilogue::Kernel::adds_and_clamps),
      zeros_(std::max(shape.input_channels, shape.output_channels) * blocking.element),
      packed_(attributes.packed(blocking.format(), blocking.weight_bytes + kPanelOverread, [&](std::byte* to) {
        transform_weights(shape, filter_of(shape, attributes), blocking, to);
      })) {}

WinogradLayer::WinogradLayer(const WinogradLayer& other, const ConvolutionShape& shape)
    : shape(shape),
      blocking(shape, *other.blocking.transform, *other.blocking.gemm),
      height(other.height),
      width(other.width),
      epilogue(other.epilogue),
      zeros_(other.zeros_),
      packed_(other.packed_) {}

const std::byte* WinogradLayer::panels(Index position, Index channel) const {
  const Index panel = blocking.gemm->tile_channels, first = channel - channel % blocking.chunk;
  const Index in_chunk = ceil_div(std::min(blocking.chunk, shape.output_channels - first), panel);
  return packed_->data() +
         (first / panel * blocking.matrices + blocking.matrix_of[position] * in_chunk + (channel - first) / panel) *
             blocking.panel_bytes;
}

void WinogradLayer::unpack(Index channel, float* weights) const {
  const WinogradKernel& kernel = *blocking.transform;
  const Index depth = shape.input_channels, down = kernel.points_down, across = kernel.points_across;
  const Index lane = channel % blocking.gemm->tile_channels;
  const std::vector<double> rows = unmixing_of(kernel.row_points, down),
                            columns = unmixing_of(kernel.column_points, across);
  std::vector<float> mixed(depth);
  std::vector<double> sums(9 * depth);
  for (Index position = 0; position < blocking.positions; ++position) {
    blocking.gemm->unpack(panels(position, channel), lane, depth, {0, depth},
                          reinterpret_cast<std::byte*>(mixed.data()));
    for (Index tap = 0; tap < 9; ++tap) {
      const double share = rows[tap / 3 * down + position % down] * columns[tap % 3 * across + position / down];
      for (Index k = 0; k < depth; ++k) sums[tap * depth + k] += share * mixed[k];
    }
  }
  std::ranges::copy(sums, weights);
}

[[gnu::always_inline]] inline void WinogradLayer::list_inputs(const Call& call, const Corner& corner,
                                                              const std::byte** pixel) const {
  const Index top = corner.y * shape.y.stride - shape.y.before, left = corner.x * shape.x.stride - shape.x.before;
  const Index stride = call.inputs[0].pixel_stride, right = left + blocking.transform->points_across;
  for (Index y = top; y < top + blocking.transform->points_down; ++y) {
    const Index inside = y >= 0 && y < shape.y.input ? shape.x.input : 0;
    const std::byte* row = inside ? call.inputs[0].row(corner.image * shape.y.input + y) : nullptr;
    for (Index x = left; x < right; ++x) *pixel++ = size_t(x) < size_t(inside) ? row + x * stride : zeros_.data();
  }
}

// Its first columns came with the tile before.
void WinogradLayer::fetch_inputs(const Call& call, const Corner& corner) const {
  const Index top = corner.y * shape.y.stride - shape.y.before, left = corner.x * shape.x.stride - shape.x.before;
  const Index right = left + blocking.transform->points_across;
  fetch_pixels(call.inputs[0], corner.image, shape.y.input, shape.x.input, shape.input_channels * blocking.element,
               {top, top + blocking.transform->points_down}, {corner.x ? right - width * shape.x.stride : left, right});
}

void WinogradLayer::fetch_outputs(const Call& call, const Corner& corner) const {
  const auto fetch = [&](const View& view) {
    fetch_pixels(view, corner.image, shape.y.output, shape.x.output, shape.output_channels * blocking.element,
                 {corner.y, corner.y + height}, {corner.x, corner.x + width});
  };
  fetch(call.outputs[0]);
  if (epilogue.has_residual()) fetch(call.inputs[1]);
}

void WinogradLayer::transform_input(const Call& call, const Corner& corner, Transformed to) const {
  const std::byte* pixels[kMostWinogradPositions];
  list_inputs(call, corner, pixels);
  blocking.transform->input({pixels, to.first, to.position_stride, shape.input_channels});
}

void WinogradLayer::transform_output(const Call& call, const Corner& corner, Transformed from, const Tile& wanted,
                                     std::byte* discarded, Epilogue::Batch& finished) const {
  Range rows = wanted.rows, columns = wanted.columns;
  const Range channels = wanted.channels;
  const bool adds = epilogue.kernel_adds_residual();
  const Index offset = channels.begin * blocking.element;
  columns = {std::max(columns.begin, corner.x), std::min(columns.end, corner.x + width)};
  const Index top = corner.image * shape.y.output + corner.y;
  rows = {std::max(rows.begin, top), std::min(rows.end, top + std::min(height, shape.y.output - corner.y))};
  const auto list = [&](auto** pixels, const View& view, auto* outside) {
    for (Index row = top; row < top + height; ++row) {
      const size_t inside = row >= rows.begin && row < rows.end ? columns.size() : 0;
      std::byte* first = inside ? view.pixel(row, columns.begin) + offset : nullptr;
      for (Index x = corner.x - columns.begin, end = x + width; x < end; ++x)
        *pixels++ = size_t(x) < inside ? first + x * view.pixel_stride : outside;
    }
  };
  std::byte* pixels[kMostWinogradPositions];
  const std::byte* residuals[kMostWinogradPositions];
  list(pixels, call.outputs[0], discarded);
  if (adds) list(residuals, call.inputs[1], zeros_.data());
  const WinogradOutputCall output{from.first, from.position_stride,       channels.size(),
                                  pixels,     adds ? residuals : nullptr, &epilogue.kernel_range()};
  if (!blocking.transform->output(output)) mend(call, corner, output, channels);
  for (Index row = rows.begin; row < rows.end; ++row) finished.add(row, columns.begin, columns.size());
}

// Each vector of channels is judged alone, so that the bits do not depend on how the channels were grouped.
void WinogradLayer::mend(const Call& call, const Corner& corner, WinogradOutputCall output, Range channels) const {
  const WinogradKernel& kernel = *blocking.transform;
  const std::byte *inputs[kMostWinogradPositions], *residuals[kMostWinogradPositions];
  std::byte* pixels[kMostWinogradPositions];
  list_inputs(call, corner, inputs);
  std::copy_n(output.pixels, height * width, pixels);
  if (output.residuals) std::copy_n(output.residuals, height * width, residuals), output.residuals = residuals;
  output.pixels = pixels, output.channels = kernel.lanes;

  const Index panel = blocking.gemm->tile_channels, step = kernel.lanes * blocking.element;
  for (Index channel = channels.begin; channel < channels.end; channel += kernel.lanes) {
    if (!kernel.output(output)) {
      WinogradDirectCall from{inputs, shape.input_channels, {}, panel * blocking.element};
      for (Index y = 0; y < 4; ++y) {
        for (Index x = 0; x < 4; ++x) {
          const Index position =
              (x < 3 ? x : kernel.points_across - 1) * kernel.points_down + (y < 3 ? y : kernel.points_down - 1);
          from.panels[y][x] = panels(position, channel) + channel % panel * blocking.element;
        }
      }
      kernel.direct(kernel, from, output);
    }
    output.transformed += step;
    for (Index n = 0; n < height * width; ++n) {
      pixels[n] += step;
      if (output.residuals) residuals[n] += step;
    }
  }
}

}  // namespace pineon
