// What attention needs beside the GEMM, for one query at a time.
#pragma once

#include <cmath>

#include "pineon/kernel.hpp"

namespace pineon {

// Scores are held in whole groups of this many.
constexpr Index kScoreGroup = 16;

// The keys or the values of some tokens.
struct Tokens {
  const float* first;
  Index stride, count, features;  // the stride is in bytes
};

// A softmax over the scores that have been seen so far.
struct RunningSoftmax {
  float top = -INFINITY, sum = 0;
};

struct AttentionKernel {
  static constexpr char kFamily[] = "attention";
  Kernel id;
  void (*scale)(const float* x, float factor, float* y, Index count);
  void (*score)(const float* query, const Tokens& keys, float* scores);
  // Adds the mask, or puts it in the scores' place wherever it is not 0.
  void (*mask)(float* scores, const float* mask, Index count, bool fills);
  // Turns whole groups of scores into weights. Gives the factor by which the earlier weights have shrunk.
  float (*weigh)(float* scores, Index count, RunningSoftmax& softmax);
  // Adds the weighted values to `sums`.
  void (*blend)(const float* weights, const Tokens& values, float* sums);
};

}  // namespace pineon
