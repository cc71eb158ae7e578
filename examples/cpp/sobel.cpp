// Finds the vertical edge in a small picture with one convolution, without Python.
#include <cstdio>
#include <pineon/plan.hpp>

int main() {
  using namespace pineon;
  float picture[3][6] = {{0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}};
  const float weights[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  float edges[4];

  // The caller gives every size: images are (N, H, W, C), and weights are (O, kh, kw, C/G).
  const Signature signature{{{DType::f32, {1, 3, 6, 1}}}, {{DType::f32, {1, 1, 4, 1}}}};
  const auto conv = make_operator("conv2d", signature,
                                  {{"weights", ArrayRef{{DType::f32, {1, 3, 3, 1}}, weights}},
                                   {"stride", std::vector<int64_t>{1, 1}},
                                   {"dilation", std::vector<int64_t>{1, 1}},
                                   {"before", std::vector<int64_t>{0, 0}},
                                   {"groups", int64_t{1}}});

  // One step, which reads the run's first argument and writes its second.
  Storage storage;
  storage.arguments = 2;
  const Plan plan({{conv, {{.buffer = 0}}, {{.buffer = 1}}}}, storage, /*threads=*/1);
  const Buffer arguments[] = {{picture, sizeof picture, false}, {edges, sizeof edges, true}};
  plan.run(arguments);
  std::printf("%g %g %g %g\n", edges[0], edges[1], edges[2], edges[3]);
}
