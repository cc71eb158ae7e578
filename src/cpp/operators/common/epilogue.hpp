// Shares out a layer's epilogue: its own kernel does what it can in registers, and an epilogue kernel the rest.
#pragma once
#include <optional>

#include "pineon/kernels/epilogue.hpp"
#include "pineon/kernels/gemm.hpp"
#include "pineon/operator.hpp"

namespace pineon {

class Epilogue {
 public:
  enum class Kernel { does_nothing, clamps, adds_and_clamps, is_gemm };

  Epilogue(const Signature& signature, const Attributes& attributes, Kernel own);

  const OutputRange& kernel_range() const { return range_; }
  bool kernel_adds_residual() const { return kernel_adds_residual_; }
  bool has_residual() const { return has_residual_; }
  const GemmActivation* activation() const { return activation_ ? &*activation_ : nullptr; }
  const float* slopes(Index channel) const { return slopes_.empty() ? nullptr : slopes_.data() + channel; }
  void add_to(Operator::Traits& traits, const TensorType& output) const;

  // Gathers runs of finished pixels that follow one another, so that the kernel is called on long ones.
  class Batch {
   public:
    Batch(const Epilogue& epilogue, const Call& call, Range channels);
    ~Batch() { flush(); }

    void add(Index row, Index x, Index pixels) {
      if (epilogue_.kernel_) append(row, x, pixels);
    }

   private:
    void append(Index row, Index x, Index pixels);
    void flush();

    const Epilogue& epilogue_;
    const Call& call_;
    EpilogueCall pending_;
    Index channel_offset_;
  };

 private:
  const EpilogueKernel* kernel_ = nullptr;
  OutputRange range_;
  EpilogueSettings settings_;
  std::optional<GemmActivation> activation_;
  std::vector<float> slopes_;
  Index element_bytes_;
  bool has_residual_, kernel_adds_residual_ = false;
};

}  // namespace pineon
