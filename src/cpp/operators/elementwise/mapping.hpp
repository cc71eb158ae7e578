// Runs an element-wise function on a block of operands of any dtypes, in as few and as long loops as it can.
#pragma once
#include <span>

#include "pineon/kernels/elementwise.hpp"

namespace pineon {

class Mapping {
 public:
  // An empty `function` only converts. Throws std::invalid_argument when there is no such kernel.
  Mapping(std::string_view function, std::span<const TensorType> inputs, DType output);

  static Index scratch_bytes();
  const std::vector<const Kernel*>& kernels() const { return kernels_; }
  double cycles_per_element() const { return cycles_; }

  void run(const MapBlock& block, std::byte* scratch) const;

 private:
  struct Stage {
    MapFunction function = nullptr;
    int inputs = 1;
    Index input_size = 0, output_size = 0;

    void run(const MapBlock& block, std::byte* scratch) const;
    bool run_joined(const MapBlock& block, std::byte* scratch) const;
  };
  // None, one or two casts.
  using Conversion = std::vector<Stage>;

  Conversion conversion(DType from, DType to);
  Stage cast(DType from, DType to);
  static void convert(const Conversion& conversion, MapBlock block, std::byte* scratch);
  void run_converting(const MapBlock& piece, std::byte* scratch) const;

  Stage main_;
  Conversion inputs_[kMostMapInputs], output_;
  Index input_sizes_[kMostMapInputs] = {}, output_size_;
  bool converts_ = false;
  std::vector<const Kernel*> kernels_;
  double cycles_ = 0;
};

}  // namespace pineon
