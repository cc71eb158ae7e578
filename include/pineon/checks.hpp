// Checks that stay in release builds.
#pragma once
#include <span>

#include "pineon/tensor.hpp"

namespace pineon {

// Throws std::invalid_argument: a size that Python should have refused must still never reach a kernel.
void require(bool condition, const char* what);

// For what pineon has worked out itself, so that a mistake in a schedule is an error and never an overrun.
void require_fit(bool condition, const char* what);

// With room to spare, so that operators may add and scale sizes without looking for overflow.
bool is_addressable(const TensorType& type);

// Sums and products of sizes that came from outside; they throw rather than wrap.
Index exact_sum(Index a, Index b);
Index exact_product(Index a, Index b);
// The sizes must not be negative.
Index exact_product(std::span<const Index> sizes);

}  // namespace pineon
