#include "operators/resize/taps.hpp"

#include <cmath>

namespace pineon {
namespace {

double within(Index inputs, double position) { return position > 0 ? std::min<double>(position, inputs - 1) : 0; }

double weigh(const TapFilter& filter, double distance) {
  if (filter.radius == 1) return std::max(1 - distance, 0.0);
  // Factored so that it is exactly 0 at whole distances.
  const double d = distance, a = filter.cubic_a;
  return d <= 1 ? (d - 1) * ((a + 2) * d * d - d - 1) : d < 2 ? a * (d - 1) * ((d - 2) * (d - 2)) : 0;
}

// Leaves out the taps that no output uses. Any other of no weight is pointed at the heaviest, so it brings in no NaN.
Taps tidied(const Taps& all) {
  std::vector<Index> used;
  for (Index tap = 0; tap < all.count; ++tap) {
    Index output = 0;
    while (output < all.outputs && all.weights[output * all.count + tap] == 0) ++output;
    if (output < all.outputs) used.push_back(tap);
  }
  Taps taps(all.outputs, used.size());
  for (Index output = 0, n = 0; output < all.outputs; ++output) {
    const auto weights = std::span(all.weights).subspan(output * all.count, all.count);
    const Index heaviest = std::ranges::max_element(weights, {}, [](float w) { return std::abs(w); }) - weights.begin();
    for (Index tap : used) {
      taps.indices[n] = all.index(output, weights[tap] == 0 ? heaviest : tap);
      taps.weights[n++] = weights[tap];
    }
  }
  return taps;
}

}  // namespace

Taps::Taps(Index outputs, Index count) : outputs(outputs), count(count) {
  require(outputs > 0 && count > 0, "a table of taps is empty");
  if (outputs > INT32_MAX / count) throw std::bad_alloc();
  indices.resize(outputs * count), weights.resize(outputs * count);
}

Taps::Taps(const Attributes& attributes, const std::string& axis, Index inputs) {
  const TensorType& type = attributes.array(axis).type;
  require(type.rank() == 2 && type.elements() > 0, "a table of taps has two axes and is not empty");
  outputs = type.shape[0], count = type.shape[1];
  const Index size = outputs * count;
  const auto* first_index = static_cast<const int32_t*>(attributes.elements(axis, DType::i32, size));
  const auto* first_weight = static_cast<const float*>(attributes.elements(axis + "_weights", DType::f32, size));
  indices.assign(first_index, first_index + size);
  weights.assign(first_weight, first_weight + size);
  require(std::ranges::all_of(indices, [&](int32_t n) { return n >= 0 && n < inputs; }), "a tap is outside the image");
}

bool Taps::is_bilinear() const {
  if (count > 2 || std::ranges::min(weights) < 0) return false;
  for (Index output = 0; output < outputs; ++output)
    if (const Index gap = index(output, count - 1) - index(output, 0); gap < 0 || gap > 1) return false;
  return true;
}

Taps Taps::paired() const {
  if (count != 1) return *this;
  Taps pairs(outputs, 2);
  for (Index n = 0; n < outputs; ++n)
    pairs.indices[2 * n] = pairs.indices[2 * n + 1] = indices[n], pairs.weights[2 * n] = weights[n];
  return pairs;
}

Taps repeated_taps(Index inputs, Index outputs) {
  require(inputs > 0 && inputs <= outputs && outputs % inputs == 0, "a repeat is not whole");
  Taps taps(outputs, 1);
  for (Index n = 0, times = outputs / inputs; n < inputs; ++n) std::fill_n(&taps.indices[n * times], times, n);
  std::ranges::fill(taps.weights, 1);
  return taps;
}

Taps picked_taps(Index inputs, std::span<const double> positions) {
  Taps taps(positions.size(), 1);
  for (Index n = 0; n < taps.outputs; ++n) taps.indices[n] = within(inputs, positions[n]), taps.weights[n] = 1;
  return taps;
}

Taps linear_taps(Index inputs, std::span<const double> positions) {
  Taps taps(positions.size(), 2);
  bool has_fractions = false;
  for (Index n = 0; n < taps.outputs; ++n) {
    const double position = within(inputs, positions[n]), fraction = position - std::floor(position);
    taps.indices[2 * n] = position, taps.indices[2 * n + 1] = std::ceil(position);
    taps.weights[2 * n] = 1 - fraction, taps.weights[2 * n + 1] = fraction;
    has_fractions |= fraction != 0;
  }
  return has_fractions ? taps : picked_taps(inputs, positions);
}

Taps filtered_taps(Index inputs, std::span<const double> positions, const TapFilter& filter) {
  require(filter.widening >= 1 && filter.widening < INT32_MAX / 4, "a filter is too wide");
  const Index reach = std::ceil(filter.radius * filter.widening);
  Taps taps(positions.size(), 2 * reach);
  std::vector<double> weights(taps.count);
  for (Index n = 0; n < taps.outputs; ++n) {
    const double first = std::floor(positions[n]) + 1 - reach;
    const auto is_inside = [&](Index tap) { return first + tap >= 0 && first + tap < inputs; };
    double total = 0, inside = 0;
    for (Index tap = 0; tap < taps.count; ++tap) {
      total += weights[tap] = weigh(filter, std::abs(first + tap - positions[n]) / filter.widening);
      if (is_inside(tap)) inside += weights[tap];
    }
    const bool drops = filter.stays_inside && inside != 0;
    for (Index tap = 0; tap < taps.count; ++tap) {
      taps.indices[n * taps.count + tap] = within(inputs, first + tap);
      taps.weights[n * taps.count + tap] = !drops ? weights[tap] / total : is_inside(tap) ? weights[tap] / inside : 0;
    }
  }
  return tidied(taps);
}

// Positions count in parts of 1 / outputs of an input, so that they are whole.
Taps area_taps(Index inputs, Index outputs, bool first_two) {
  Taps taps(outputs, first_two ? 2 : ceil_div(inputs, outputs) + 1);
  for (Index n = 0; n < outputs; ++n) {
    const int64_t start = int64_t{n} * inputs, end = start + inputs;
    for (int64_t tap = 0, done = start; tap < taps.count; ++tap) {
      const int64_t index = start / outputs + tap, next = first_two && tap ? end : std::min((index + 1) * outputs, end);
      taps.indices[n * taps.count + tap] = within(inputs, index);
      taps.weights[n * taps.count + tap] = double(next - done) / inputs;
      done = next;
    }
  }
  return tidied(taps);
}

}  // namespace pineon
