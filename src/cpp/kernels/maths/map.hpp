// The loop around every element-wise kernel. It owns the unrolling, the tails and broadcasting.
#pragma once
#include "kernels/maths/access.hpp"

#include "pineon/kernels/elementwise.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// Calls `Function(parameters, inputs...)`. A repeated element is spread over a small buffer from which the loads do
// not move on, so that one loop serves every kind of broadcast.
template <class In, class Out, int kInputs, int kUnroll, class Function>
[[gnu::flatten]] void run_map(const MapBlock& block) {
  using Element = typename In::Element;
  using Value = typename In::Value;
  constexpr Index kWidth = Value::kCount, kStep = kUnroll * kWidth;

  const Value parameters[kMostMapParameters] = {block.parameters[0], block.parameters[1], block.parameters[2]};
  const Index length = block.length, output_stride = block.output_stride;
  MapBlock::Source sources[kInputs];
  unroll<kInputs>([&](auto n) { sources[n] = block.inputs[n]; });
  alignas(16) Element spread[kInputs][kStep];
  const Element* from[kInputs];
  const auto compute = [&](Index at, Index count) {
    return [&]<int... N>(std::integer_sequence<int, N...>) {
      return Function()(parameters, In::load(from[N] + at, count)...);
    }(std::make_integer_sequence<int, kInputs>());
  };

  std::byte* output = block.output;
  for (Index lines = block.lines; lines > 0; --lines, output += output_stride) {
    unroll<kInputs>([&](auto n) {
      from[n] = reinterpret_cast<const Element*>(sources[n].data);
      if (kStep > 1 && sources[n].repeated) {
        const Element element = *from[n];
        unroll<kStep>([&](auto lane) { spread[n][lane] = element; });
        from[n] = spread[n];
      }
      sources[n].data += sources[n].stride;
    });
    auto* to = reinterpret_cast<typename Out::Element*>(output);
    Index left = length;
    for (; left >= kStep; left -= kStep, to += kStep) {
      typename Out::Value results[kUnroll];
      unroll<kUnroll>([&](auto u) { results[u] = compute(u * kWidth, kWidth); });
      unroll<kUnroll>([&](auto u) { Out::store(to + u * kWidth, results[u], kWidth); });
      unroll<kInputs>([&](auto n) { from[n] += sources[n].repeated ? 0 : kStep; });
    }
    if constexpr (kStep > 1) {
      for (Index at = 0; at < left; at += kWidth) Out::store(to + at, compute(at, left - at), left - at);
    }
  }
}

// Four vectors in flight hide an in-order core's latencies. Plain C++ is kept small instead.
template <class Access>
constexpr int kUnrollOf = kIsa != Isa::scalar && Access::Value::kCount > 1 ? 4 : 1;

// `operations` is roughly how many instructions one Value takes, loads and stores included.
template <class Access, int kInputs, int kMostUnrolled = 4, class Function>
constexpr MapKernel map_row(const char* name, float operations, Function) {
  return {{MapKernel::kFamily, name, kIsa, dtype_of<typename Access::Element>()},
          run_map<Access, Access, kInputs, std::min(kMostUnrolled, kUnrollOf<Access>), Function>,
          kInputs,
          operations / Access::Value::kCount};
}

template <class In, class Out>
constexpr CastKernel cast_row() {
  constexpr const char* names[] = {"to_float32", "to_float16", "to_float64", "to_int8",  "to_uint8",  "to_int16",
                                   "to_uint16",  "to_int32",   "to_uint32",  "to_int64", "to_uint64", "to_bool"};
  constexpr DType to = dtype_of<typename Out::Element>();
  using Same = decltype([](auto&, auto x) { return x; });
  return {{CastKernel::kFamily, names[static_cast<int>(to)], kIsa, dtype_of<typename In::Element>()},
          run_map<In, Out, 1, kUnrollOf<In>, Same>,
          to,
          4.0f / In::Value::kCount};
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
